use serde_json::{Value, json};
use zeitlich::model::StopReason;
use zeitlich::testing::conformance::{Dialect, FakeService, Received, Refusal, Script, Trouble};

use super::claude::{self, Conversation};
use super::rules::*;

const THOUGHT: &str = "Hm, é";

pub struct Messages;

impl Dialect for Messages {
    fn stream(&self, request: &Received, script: &Script) -> Checked<Vec<u8>> {
        let has_key = has_bearer(request) || request.header("x-api-key") == Some(FakeService::KEY);
        require(has_key, "the key is missing")?;
        require(request.body.matches("\"cache_control\"").count() <= 4, "too many cache marks")?;
        let sent = request.json();
        let mut marks = nodes(&sent).into_iter().filter_map(|it| it.get("cache_control"));
        marks.try_for_each(|mark| only(mark, "type ttl").and(among(&mark["ttl"], "5m 1h")))?;
        let mut body = self.cached(sent);
        if let Some(model) = vertex_model(&request.target, "v1", "anthropic", ":streamRawPredict") {
            let version = body.as_object_mut().and_then(|it| it.remove("anthropic_version"));
            require(version.is_some() && body["model"].is_null(), "the body is not for Vertex AI")?;
            body["model"] = model.into();
        } else {
            require(request.header("anthropic-version").is_some(), "the version is missing")?;
            require(request.target == "/v1/messages", "there is no such route")?;
        }
        check(&body)?;
        Ok(server_sent(events(&body, &within(script, body["max_tokens"].as_u64()))))
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        let refusal = |status, kind, message: &str| Refusal::new(status, error(kind, message));
        match trouble {
            Trouble::RateLimit(wait) => refusal(429, "rate_limit_error", "Too many requests")
                .header("retry-after", wait.as_secs()),
            Trouble::ContextOverflow => {
                refusal(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum")
            }
            Trouble::BadKey => refusal(401, "authentication_error", "invalid x-api-key"),
            Trouble::Invalid(why) => refusal(400, "invalid_request_error", why),
            _ => refusal(529, "overloaded_error", "Overloaded"),
        }
    }

    fn cached(&self, mut body: Value) -> Value {
        fn unmark(json: &mut Value) {
            match json {
                Value::Array(items) => items.iter_mut().for_each(unmark),
                // A mark on thinking stays, and is refused.
                Value::Object(fields) if !fields.contains_key("signature") => {
                    fields.remove("cache_control");
                    fields.values_mut().for_each(unmark);
                }
                _ => {}
            }
        }
        unmark(&mut body);
        body
    }
}

fn error(kind: &str, message: &str) -> Value {
    json!({ "type": "error", "error": { "type": kind, "message": message } })
}

fn check(body: &Value) -> Checked {
    only(body, "model stream max_tokens system messages tools tool_choice thinking output_config")?;
    let model = words(body, "model")?;
    claude::check_settings(model, &body["max_tokens"], &body["output_config"]["effort"])?;
    claude::check_thinking(model, &body["thinking"])?;
    require(body["stream"] == true && body["max_tokens"].is_u64(), "`max_tokens` is required")?;
    each(&body["system"]).iter().try_for_each(check_content)?;
    if let Some(format) = body["output_config"].get("format") {
        only(format, "type schema").and(claude_output_schema(&format["schema"]))?;
        require(!searches(body), "citations and `output_config.format` do not go together")?;
    }
    for tool in each(&body["tools"]).iter().filter(|tool| **tool != web_search()) {
        only(tool, "name description input_schema")?;
        identifier(tool, "name")?;
        claude_schema(&tool["input_schema"])?;
    }
    let (messages, mut pairing) = (some(body, "messages")?, Pairing::default());
    require(messages.len() % 2 == 1 || is_paused(body), "the last turn must be the user's")?;
    for (at, message) in messages.iter().enumerate() {
        require(message["role"] == ["user", "assistant"][at % 2], "roles must alternate")?;
        let is_reply = at % 2 == 1;
        if is_reply {
            pairing.settled()?;
        }
        for block in some(message, "content")? {
            match (words(block, "type")?, is_reply) {
                ("thinking", true) => {
                    only(block, "type thinking signature")?;
                    require(block["thinking"] == THOUGHT, "thinking was changed")?;
                    conversation(body).check(at, &block["signature"])?;
                }
                ("tool_use", true) => {
                    only(block, "type id name input")?;
                    require(block["input"].is_object(), "`input` must be an object")?;
                    identifier(block, "name")?;
                    pairing.call(identifier(block, "id")?)?;
                }
                ("tool_result", false) => {
                    only(block, "type tool_use_id content is_error")?;
                    each(&block["content"]).iter().try_for_each(check_content)?;
                    pairing.result(words(block, "tool_use_id")?)?;
                }
                ("server_tool_use", true) => {
                    require(*block == search_call(), "a search was changed")?
                }
                ("web_search_tool_result", true) => {
                    require(*block == search_result(), "a search's result was changed")?;
                    require(
                        each(&message["content"]).contains(&search_call()),
                        "its search is missing",
                    )?;
                }
                (_, true) => {
                    only(block, "type text citations").and(words(block, "text"))?;
                    require(
                        each(&block["citations"]).iter().all(|it| *it == citation()),
                        "a citation was changed",
                    )?;
                }
                (_, false) => pairing.settled().and(check_content(block))?,
            }
        }
    }
    require(!pairing.has_calls() || some(body, "tools").is_ok(), "calls need `tools`")?;
    pairing.settled()
}

fn web_search() -> Value {
    json!({ "type": "web_search_20250305", "name": "web_search" })
}

fn searches(body: &Value) -> bool {
    each(&body["tools"]).contains(&web_search())
}

fn is_paused(body: &Value) -> bool {
    let last = each(&body["messages"]).last().and_then(|turn| each(&turn["content"]).last());
    last == Some(&search_call())
}

fn search_call() -> Value {
    json!({ "type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": { "query": "crabs" } })
}

fn search_result() -> Value {
    let page = json!({ "type": "web_search_result", "url": PAGE.0, "title": PAGE.1, "encrypted_content": "e" });
    json!({ "type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [page] })
}

fn citation() -> Value {
    json!({
        "type": "web_search_result_location", "url": PAGE.0, "title": PAGE.1, "cited_text": "Crabs walk.",
        "encrypted_index": "i",
    })
}

fn conversation(body: &Value) -> Conversation<'_> {
    Conversation {
        head: json!([body["model"], body["system"], body["tools"]]),
        turns: each(&body["messages"]),
        signature: "/signature",
    }
}

fn check_content(block: &Value) -> Checked {
    let source = &block["source"];
    match (words(block, "type")?, source["type"].as_str()) {
        ("text", _) => only(block, "type text").and(words(block, "text").map(drop)),
        ("image", Some("base64")) => media(words(source, "media_type")?, &source["data"], IMAGES),
        ("document", Some("base64")) => {
            media(words(source, "media_type")?, &source["data"], "application/pdf")
        }
        ("document", Some("text")) => words(source, "data").map(drop),
        _ => Err(format!("{block} is no block")),
    }
}

/// A model that may search does so, and the service pauses before the result.
fn events(body: &Value, script: &Script) -> Vec<Value> {
    let mut blocks = Vec::new();
    if let Some(token) = script.signature.as_ref().filter(|_| !is_paused(body)) {
        let signature = conversation(body).sign(token);
        let deltas = vec![
            json!({ "type": "thinking_delta", "thinking": THOUGHT }),
            json!({ "type": "signature_delta", "signature": signature }),
        ];
        blocks.push((json!({ "type": "thinking", "thinking": "", "signature": "" }), deltas));
    }
    let pauses = searches(body) && !is_paused(body);
    if pauses {
        let mut start = search_call();
        let input = std::mem::replace(&mut start["input"], json!({})).to_string();
        blocks.push((start, vec![json!({ "type": "input_json_delta", "partial_json": input })]));
    } else if searches(body) {
        blocks.push((search_result(), Vec::new()));
    }
    if !script.text.is_empty() && !pauses {
        let cited =
            searches(body).then(|| json!({ "type": "citations_delta", "citation": citation() }));
        let deltas = script.text.iter().map(|it| json!({ "type": "text_delta", "text": it }));
        let deltas = cited.into_iter().chain(deltas);
        blocks.push((json!({ "type": "text", "text": "" }), deltas.collect()));
    }
    for call in script.calls.iter().filter(|_| !pauses) {
        let delta = |json| json!({ "type": "input_json_delta", "partial_json": json });
        let start = json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": {} });
        blocks.push((start, call.arguments.iter().map(delta).collect()));
    }

    let usage = script.usage;
    let opening = json!({ "type": "message_start", "message": {
        "id": "msg_1", "type": "message", "role": "assistant", "model": served(&body["model"]), "content": [],
        "usage": {
            "input_tokens": usage.input_tokens, "output_tokens": 1,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
        },
    } });
    let mut events = vec![opening, json!({ "type": "ping" })];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
        let delta = |it| json!({ "type": "content_block_delta", "index": index, "delta": it });
        events.extend(deltas.into_iter().map(delta));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let reason = match script.stop {
        None => return [events, vec![error("overloaded_error", "Overloaded")]].concat(),
        Some(_) if pauses => "pause_turn",
        Some(StopReason::TokenLimit) => "max_tokens",
        Some(StopReason::Refused) => "refusal",
        Some(_) if script.calls.is_empty() => "end_turn",
        Some(_) => "tool_use",
    };
    events.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": {
        "input_tokens": null, "output_tokens": usage.output_tokens,
        "output_tokens_details": { "thinking_tokens": usage.reasoning_tokens },
    } }));
    events.push(json!({ "type": "message_stop" }));
    events
}
