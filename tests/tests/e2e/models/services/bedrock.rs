use std::collections::HashSet;

use serde_json::{Value, json};
use zeitlich::model::StopReason;
use zeitlich::testing::conformance::{Dialect, Received, Refusal, Script, Trouble};

use super::aws::{check_signature, frame};
use super::claude::{self, Conversation};
use super::rules::*;

const THOUGHT: &str = "Hm, é";

pub struct Converse;

impl Dialect for Converse {
    fn stream(&self, request: &Received, script: &Script) -> Checked<Vec<u8>> {
        if !has_bearer(request) {
            check_signature(request)?;
        }
        let model = request
            .target
            .strip_prefix("/model/")
            .and_then(|it| it.strip_suffix("/converse-stream"));
        let model =
            model.filter(|it| !it.contains(['/', ':'])).ok_or("there is no such operation")?;
        let marks = request.body.matches("\"cachePoint\"").count();
        require(
            marks <= if model.contains("claude") || model.contains("nova") { 4 } else { 0 },
            "too many cache points for this model",
        )?;
        let body = self.cached(request.json());
        check(&body, model)?;
        let default_limit = model.contains("claude").then_some(4096);
        let script =
            &within(script, body["inferenceConfig"]["maxTokens"].as_u64().or(default_limit));
        Ok(events(&body, model, script).iter().flat_map(|(kind, it)| frame(kind, it)).collect())
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        let refusal = |status, kind: &str, message: &str| {
            Refusal::new(status, json!({ "message": message })).header("x-amzn-errortype", kind)
        };
        match trouble {
            Trouble::RateLimit(wait) => {
                refusal(429, "ThrottlingException", "Too many tokens, please wait.")
                    .header("retry-after", wait.as_secs())
            }
            Trouble::ContextOverflow => {
                refusal(400, "ValidationException", "Input is too long for requested model.")
            }
            Trouble::BadKey => refusal(403, "AccessDeniedException", "Authentication failed."),
            Trouble::Invalid(why) => refusal(400, "ValidationException", why),
            _ => refusal(
                503,
                "ServiceUnavailableException",
                "Bedrock is unable to process your request.",
            ),
        }
    }

    fn content_type(&self) -> &'static str {
        "application/vnd.amazon.eventstream"
    }

    fn cached(&self, mut body: Value) -> Value {
        let unmark = |blocks: Option<&mut Value>| {
            if let Some(Value::Array(blocks)) = blocks {
                let marks =
                    [json!({ "type": "default" }), json!({ "type": "default", "ttl": "1h" })];
                blocks.retain(|it| !marks.contains(&it["cachePoint"]));
            }
        };
        unmark(body.get_mut("system"));
        body["messages"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .for_each(|it| unmark(it.get_mut("content")));
        body
    }
}

/// The one member of a union.
fn member(block: &Value) -> Checked<(&str, &Value)> {
    let only = block.as_object().filter(|it| it.len() == 1).and_then(|it| it.iter().next());
    only.map(|(kind, value)| (kind.as_str(), value)).ok_or_else(|| format!("{block} is no union"))
}

fn check(body: &Value, model: &str) -> Checked {
    only(
        body,
        "system messages toolConfig inferenceConfig additionalModelRequestFields outputConfig",
    )?;
    let (limit, effort) = (&body["inferenceConfig"]["maxTokens"], &body["outputConfig"]["effort"]);
    claude::check_settings(model, limit, effort)?;
    claude::check_thinking(model, &body["additionalModelRequestFields"]["thinking"])?;
    each(&body["system"]).iter().try_for_each(|block| words(block, "text").map(drop))?;
    if let Some(format) = body["outputConfig"].get("textFormat") {
        only(format, "type structure").and(among(&format["type"], "json_schema"))?;
        let schema = words(&format["structure"]["jsonSchema"], "schema")?;
        claude_output_schema(&serde_json::from_str(schema).or(Err("the schema is no JSON"))?)?;
    }
    let tools = body.get("toolConfig").map_or(Ok(&[][..]), |it| some(it, "tools"))?;
    for tool in tools.iter().filter(|tool| !(**tool == grounding() && model.contains("nova"))) {
        let spec = &tool["toolSpec"];
        only(spec, "name description inputSchema").and(identifier(spec, "name"))?;
        require(spec["description"] != "", "a description is empty")?;
        claude_schema(&spec["inputSchema"]["json"])?;
    }
    let (messages, mut pairing, mut documents) =
        (some(body, "messages")?, Pairing::default(), HashSet::new());
    require(messages.len() % 2 == 1, "the last turn must be the user's")?;
    for (at, message) in messages.iter().enumerate() {
        require(message["role"] == ["user", "assistant"][at % 2], "roles must alternate")?;
        let (is_reply, blocks) = (at % 2 == 1, some(message, "content")?);
        if is_reply {
            pairing.settled()?;
        }
        require(
            nodes(message).iter().filter(|it| it.get("image").is_some()).count() <= 20,
            "too many images",
        )?;
        let has = |kind| blocks.iter().any(|it| it.get(kind).is_some());
        let is_crowded = match model {
            _ if model.contains("nova") => false,
            _ if model.contains("claude") => has("document"),
            _ => has("text") || has("image") || has("document"),
        };
        require(
            !(has("toolResult") && is_crowded),
            "conversation blocks and tool result blocks cannot be provided in the same turn",
        )?;
        for block in blocks {
            match (member(block)?, is_reply) {
                (("reasoningContent", reasoning), true) => {
                    require(
                        reasoning["reasoningText"]["text"] == THOUGHT,
                        "reasoning was changed",
                    )?;
                    conversation(body, model)
                        .check(at, &reasoning["reasoningText"]["signature"])?;
                }
                (("toolUse", call), true) => {
                    only(call, "toolUseId name input").and(identifier(call, "name"))?;
                    require(call["input"].is_object(), "`input` must be an object")?;
                    pairing.call(identifier(call, "toolUseId")?)?;
                }
                (("toolResult", result), false) => {
                    let has_status = model.contains("claude") || model.contains("nova");
                    let takes_all = model.contains("claude") || model.contains("meta.");
                    only(
                        result,
                        if has_status { "toolUseId content status" } else { "toolUseId content" },
                    )?;
                    for block in some(result, "content")? {
                        match block.get("document") {
                            Some(document) if takes_all => {
                                check_document(document, &mut documents)?
                            }
                            _ if takes_all || has_status => check_content(block)?,
                            _ => words(block, "text").map(drop)?,
                        }
                    }
                    pairing.result(words(result, "toolUseId")?)?;
                }
                (("document", document), false) => {
                    require(
                        blocks.iter().any(|it| it.get("text").is_some()),
                        "a document needs text",
                    )?;
                    check_document(document, &mut documents).and(pairing.settled())?;
                }
                (_, true) => words(block, "text").map(drop)?,
                (_, false) => pairing.settled().and(check_content(block))?,
            }
        }
    }
    require(
        !pairing.has_calls() || body.get("toolConfig").is_some(),
        "toolConfig must be defined",
    )?;
    pairing.settled()
}

fn grounding() -> Value {
    json!({ "systemTool": { "name": "nova_grounding" } })
}

fn conversation<'a>(body: &'a Value, model: &str) -> Conversation<'a> {
    Conversation {
        head: json!([model, body["system"], body["toolConfig"]]),
        turns: each(&body["messages"]),
        signature: "/reasoningContent/reasoningText/signature",
    }
}

fn check_content(block: &Value) -> Checked {
    match member(block)? {
        ("image", image) => {
            media(words(image, "format")?, &image["source"]["bytes"], "png jpeg gif webp")
        }
        _ => words(block, "text").map(drop),
    }
}

fn check_document<'a>(document: &'a Value, names: &mut HashSet<&'a str>) -> Checked {
    let (name, source) = (words(document, "name")?, &document["source"]);
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || " -()[]".contains(it));
    require(is_plain && names.insert(name), "a document's name is not valid, or is repeated")?;
    require(
        names.len() <= 5 && words(source, "bytes")?.len() <= 6_000_000,
        "too much of documents",
    )?;
    media(words(document, "format")?, &source["bytes"], "pdf txt")
}

fn events(body: &Value, model: &str, script: &Script) -> Vec<(&'static str, Value)> {
    let mut blocks = Vec::new();
    if let Some(token) = &script.signature {
        let signature = conversation(body, model).sign(token);
        let deltas = [json!({ "text": THOUGHT }), json!({ "signature": signature })];
        blocks.push((None, deltas.map(|it| json!({ "reasoningContent": it })).to_vec()));
    }
    let searches = each(&body["toolConfig"]["tools"]).contains(&grounding());
    if searches {
        let call = json!({ "toolUseId": "s", "name": "nova_grounding", "type": "server_tool_use" });
        blocks.push((
            Some(json!({ "toolUse": call })),
            vec![json!({ "toolUse": { "input": "{}" } })],
        ));
        blocks.push((
            Some(json!({ "toolResult": { "toolUseId": "s" } })),
            vec![json!({ "toolResult": [{ "text": "" }] })],
        ));
    }
    if !script.text.is_empty() {
        let cited =
            json!({ "citation": { "title": PAGE.1, "location": { "web": { "url": PAGE.0 } } } });
        let deltas = script.text.iter().map(|text| json!({ "text": text }));
        blocks.push((None, deltas.chain(searches.then_some(cited)).collect()));
    }
    for call in &script.calls {
        let start = json!({ "toolUse": { "toolUseId": call.id, "name": call.name } });
        let deltas = call.arguments.iter().map(|it| json!({ "toolUse": { "input": it } }));
        blocks.push((Some(start), deltas.collect()));
    }
    // The service pads its events with a field `p`.
    let mut events = vec![("messageStart", json!({ "role": "assistant", "p": "abc" }))];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        events.extend(
            start.map(|it| {
                ("contentBlockStart", json!({ "contentBlockIndex": index, "start": it }))
            }),
        );
        let delta = |it| ("contentBlockDelta", json!({ "contentBlockIndex": index, "delta": it }));
        events.extend(deltas.into_iter().map(delta));
        events.push(("contentBlockStop", json!({ "contentBlockIndex": index })));
    }
    let reason = match script.stop {
        None => {
            return [
                events,
                vec![("serviceUnavailableException", json!({ "message": "Overloaded" }))],
            ]
            .concat();
        }
        Some(StopReason::TokenLimit) => "max_tokens",
        Some(StopReason::Refused) => "content_filtered",
        Some(_) if script.calls.is_empty() => "end_turn",
        Some(_) => "tool_use",
    };
    let usage = json!({
        "inputTokens": script.usage.input_tokens, "outputTokens": script.usage.output_tokens,
        "cacheReadInputTokens": script.usage.cache_read_tokens,
        "cacheWriteInputTokens": script.usage.cache_write_tokens,
        "totalTokens": script.usage.total_tokens(),
    });
    events.push(("messageStop", json!({ "stopReason": reason })));
    events.push(("metadata", json!({ "usage": usage, "metrics": { "latencyMs": 1 } })));
    events
}
