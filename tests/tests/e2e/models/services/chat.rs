//! Chat completions, at OpenAI and at Azure. Signatures are as OpenRouter sends them.

use serde_json::{Value, json};
use zeitlich::Usage;
use zeitlich::model::StopReason;
use zeitlich::testing::conformance::{Dialect, FakeService, Received, Refusal, Script, Trouble};

use super::rules::*;
use crate::models::wire::DONE;

pub struct Completions;

impl Dialect for Completions {
    fn stream(&self, request: &Received, script: &Script) -> Checked<Vec<u8>> {
        let body = request.json();
        let deployment = format!("/deployments/{}", words(&body, "model")?);
        check_route(request, "/chat/completions", &deployment)?;
        check(&body)?;
        let done = if script.stop.is_some() { DONE } else { "" };
        Ok([server_sent(chunks(&body, script)), done.into()].concat())
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        let invalid = |status, code, message: &str| {
            Refusal::new(status, error("invalid_request_error", code, message))
        };
        match trouble {
            Trouble::RateLimit(wait) => Refusal::new(
                429,
                error("tokens", Some("rate_limit_exceeded"), "Rate limit reached"),
            )
            .header("retry-after", wait.as_secs()),
            Trouble::ContextOverflow => invalid(400, Some("context_length_exceeded"), "Too long"),
            Trouble::BadKey => invalid(
                401,
                Some("invalid_api_key"),
                &format!("Incorrect key: {}", FakeService::KEY),
            ),
            Trouble::Invalid(why) => invalid(400, None, why),
            _ => Refusal::new(503, error("server_error", None, "Overloaded")),
        }
    }
}

pub fn error(kind: &str, code: Option<&str>, message: &str) -> Value {
    json!({ "error": { "message": message, "type": kind, "param": null, "code": code } })
}

pub fn check_route(request: &Received, path: &str, deployment: &str) -> Checked {
    let target = &request.target;
    let is_azure = *target == format!("/openai/v1{path}")
        || target.starts_with(&format!("/openai{deployment}{path}?api-version=20"));
    require(is_azure || *target == format!("/v1{path}"), format_args!("there is no {target}"))?;
    let has_key = is_azure && request.header("api-key") == Some(FakeService::KEY);
    require(has_key || has_bearer(request), "the key is missing")
}

pub fn check_function(function: &Value, is_strict: bool) -> Checked {
    identifier(function, "name")?;
    schema_with_items(&function["parameters"])?;
    if is_strict { closed(&function["parameters"]) } else { Ok(()) }
}

pub fn check_format(format: &Value) -> Checked {
    only(format, "type name strict schema").and(identifier(format, "name"))?;
    if format["strict"] == true { closed(&format["schema"]) } else { Ok(()) }
}

/// With the names of the input and the output in this API.
pub fn counts(usage: Usage, input: &str, output: &str) -> Value {
    json!({
        format!("{input}_tokens"): usage.total_tokens() - usage.output_tokens,
        format!("{output}_tokens"): usage.output_tokens,
        "total_tokens": usage.total_tokens(),
        format!("{input}_tokens_details"): {
            "cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens,
        },
        format!("{output}_tokens_details"): { "reasoning_tokens": usage.reasoning_tokens },
    })
}

fn check(body: &Value) -> Checked {
    only(
        body,
        "model stream stream_options messages tools max_completion_tokens max_tokens reasoning_effort response_format tool_choice \
         prompt_cache_key prompt_cache_retention",
    )?;
    require(
        body["max_tokens"].is_null(),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use \
         'max_completion_tokens' instead.",
    )?;
    among(&body["prompt_cache_retention"], "in_memory 24h")?;
    if let Some(format) = body["response_format"].get("json_schema") {
        check_format(format)?;
    }
    check_effort(body)?;
    require(body["stream"] == true && body["tools"] != json!([]), "`tools` is empty")?;
    for tool in each(&body["tools"]) {
        only(&tool["function"], "name description parameters strict")?;
        check_function(&tool["function"], tool["function"]["strict"] == true)?;
    }
    let mut pairing = Pairing::default();
    for message in some(body, "messages")? {
        let content = &message["content"];
        match words(message, "role")? {
            "tool" => {
                only(message, "role content tool_call_id")?;
                require(content.is_string(), "a tool message holds only text")?;
                pairing.result(words(message, "tool_call_id")?)?;
            }
            "assistant" => pairing.settled().and(check_reply(body, message, &mut pairing))?,
            "system" | "user" => {
                pairing.settled().and(only(message, "role content"))?;
                if !content.is_string() {
                    some(message, "content")?.iter().try_for_each(check_content)?;
                }
            }
            role => return Err(format!("`{role}` is no role")),
        }
    }
    pairing.settled()
}

fn check_effort(body: &Value) -> Checked {
    let (model, effort) = (words(body, "model")?, &body["reasoning_effort"]);
    require(
        effort != "max",
        "Unsupported value: 'reasoning_effort' does not support 'max' with this model.",
    )?;
    let reasons = (model.starts_with("gpt-5.6") && effort != "none") || model.starts_with("gpt-6");
    require(
        !reasons || body["tools"].is_null(),
        format_args!(
            "Function tools with reasoning_effort are not supported for {model} in \
             /v1/chat/completions. To use function tools, use /v1/responses or set \
             reasoning_effort to 'none'."
        ),
    )?;
    among(effort, "none minimal low medium high xhigh")
}

fn check_reply<'a>(body: &Value, reply: &'a Value, pairing: &mut Pairing<'a>) -> Checked {
    only(reply, "role content tool_calls reasoning_details")?;
    require(reply["content"].is_string() || some(reply, "tool_calls").is_ok(), "a reply is empty")?;
    for detail in each(&reply["reasoning_details"]) {
        require(detail["text"] == "Hm, é", "reasoning was changed")?;
        check_seal(&detail["signature"], ("chat", &body["model"]))?;
    }
    each(&reply["tool_calls"]).iter().try_for_each(|call| {
        only(call, "id type function")?;
        identifier(&call["function"], "name")?;
        let arguments = serde_json::from_str::<Value>(words(&call["function"], "arguments")?);
        require(arguments.is_ok_and(|it| it.is_object()), "`arguments` is no object")?;
        let id = words(call, "id")?;
        require(id.len() <= 40, "an id is too long").and(pairing.call(id))
    })
}

fn check_content(part: &Value) -> Checked {
    match words(part, "type")? {
        "text" => words(part, "text").map(drop),
        "image_url" => data_url(&part["image_url"]["url"], IMAGES),
        "file" => data_url(&part["file"]["file_data"], "application/pdf"),
        other => Err(format!("`{other}` is no type of content")),
    }
}

fn chunks(body: &Value, script: &Script) -> Vec<Value> {
    let mut deltas = vec![json!({ "role": "assistant", "content": null })];
    if let Some(token) = &script.signature {
        let signature = seal(token, ("chat", &body["model"]));
        for (field, piece) in [("text", "Hm, "), ("text", "é"), ("signature", &signature)] {
            deltas.push(json!({ "reasoning_details": [{ "type": "reasoning.text", "index": 0, field: piece }] }));
        }
    }
    deltas.extend(script.text.iter().map(|text| json!({ "content": text })));
    for (index, call) in script.calls.iter().enumerate() {
        let function = json!({ "name": call.name, "arguments": "" });
        let start =
            json!({ "index": index, "id": call.id, "type": "function", "function": function });
        let rest = call
            .arguments
            .iter()
            .map(|it| json!({ "index": index, "function": { "arguments": it } }));
        deltas.extend([start].into_iter().chain(rest).map(|it| json!({ "tool_calls": [it] })));
    }
    let chunk = |choices: Value, usage: Value| {
        json!({
            "id": "c", "object": "chat.completion.chunk", "created": 1, "model": served(&body["model"]),
            "choices": choices, "usage": usage,
        })
    };
    let choice = |delta, reason: Option<&str>| {
        chunk(json!([{ "index": 0, "delta": delta, "finish_reason": reason }]), Value::Null)
    };
    let mut chunks: Vec<_> = deltas.into_iter().map(|delta| choice(delta, None)).collect();
    let reason = match script.stop {
        None => return [chunks, vec![error("server_error", None, "Overloaded")]].concat(),
        Some(StopReason::TokenLimit) => "length",
        Some(StopReason::Refused) => "content_filter",
        Some(_) if script.calls.is_empty() => "stop",
        Some(_) => "tool_calls",
    };
    chunks.push(choice(json!({}), Some(reason)));
    if body["stream_options"]["include_usage"] == true {
        chunks.push(chunk(json!([]), counts(script.usage, "prompt", "completion")));
    }
    chunks
}
