use serde_json::{Value, json};
use zeitlich::model::StopReason;
use zeitlich::testing::conformance::{Dialect, Received, Refusal, Script, Trouble};

use super::chat::{Completions, check_format, check_function, check_route, counts, error};
use super::rules::*;

/// Ends the id of an item that came straight after reasoning.
const REASONED: &str = "_reasoned";
const UNVERIFIED: &str = "The signature of the encrypted content is not valid here.";

pub struct Responses;

impl Dialect for Responses {
    fn stream(&self, request: &Received, script: &Script) -> Checked<Vec<u8>> {
        check_route(request, "/responses", "")?;
        let body = request.json();
        check(&body)?;
        let numbered = events(&body, script).into_iter().enumerate().map(|(number, mut event)| {
            event["sequence_number"] = number.into();
            event
        });
        Ok(server_sent(numbered))
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        match trouble {
            Trouble::Invalid(why) if why == UNVERIFIED => Refusal::new(
                400,
                error("invalid_request_error", Some("invalid_encrypted_content"), why),
            ),
            _ => Completions.refuse(trouble),
        }
    }
}

fn check(body: &Value) -> Checked {
    only(
        body,
        "model stream store include instructions input tools max_output_tokens reasoning text tool_choice \
         prompt_cache_key prompt_cache_options prompt_cache_retention",
    )?;
    among(&body["prompt_cache_options"]["ttl"], "30m 12h")?;
    among(&body["reasoning"]["summary"], "auto concise detailed")?;
    if body["text"]["format"]["type"] == "json_schema" {
        check_format(&body["text"]["format"])?;
    }
    among(&body["reasoning"]["effort"], "none minimal low medium high xhigh max")?;
    require(body["stream"] == true && body["store"] == false, "this service stores nothing")?;
    for tool in each(&body["tools"]).iter().filter(|tool| **tool != json!({ "type": "web_search" }))
    {
        only(tool, "type name description parameters strict")?;
        check_function(tool, tool["strict"] != false)?;
    }
    let (mut pairing, mut follows_reasoning) = (Pairing::default(), false);
    for item in some(body, "input")? {
        let was_reasoned = item["id"].as_str().is_some_and(|id| id.ends_with(REASONED));
        require(was_reasoned == follows_reasoning, "reasoning and its item must come together")?;
        follows_reasoning = item["type"] == "reasoning";
        match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
            ("reasoning", _) => {
                only(item, "type id summary encrypted_content")?;
                require(item["summary"].is_array(), "`summary` is required")?;
                check_seal(&item["encrypted_content"], ("responses", &body["model"]))
                    .or(Err(UNVERIFIED))?;
            }
            ("web_search_call", _) => only(item, "type id status action")?,
            ("message", Some("developer")) => words(item, "content").map(drop)?,
            ("function_call", _) => {
                only(item, "type id call_id name arguments status")?;
                identifier(item, "name").and(words(item, "arguments"))?;
                pairing.call(identifier(item, "call_id")?)?;
            }
            ("function_call_output", _) => {
                only(item, "type call_id output").and(check_contents(item, "output"))?;
                pairing.result(words(item, "call_id")?)?;
            }
            ("message", Some("assistant")) => {
                only(item, "type role id content status phase")?;
                require(
                    item["id"].is_null() || item["phase"].is_string(),
                    "the phase was dropped",
                )?;
                let is_output =
                    |it: &Value| it["type"] == "output_text" && it["annotations"].is_array();
                let is_list = some(item, "content").is_ok_and(|all| all.iter().all(is_output));
                require(is_list || item["content"].is_string(), "a reply holds `output_text`")?;
            }
            ("message", Some("user")) => {
                only(item, "type role content").and(check_contents(item, "content"))?;
                pairing.settled()?;
            }
            _ => return Err(format!("{item} is no item")),
        }
    }
    require(!follows_reasoning, "reasoning lacks its following item").and(pairing.settled())
}

fn check_contents(item: &Value, field: &str) -> Checked {
    if item[field].is_string() {
        return Ok(());
    }
    some(item, field)?.iter().try_for_each(|part| match words(part, "type")? {
        "input_text" => words(part, "text").map(drop),
        "input_image" => words(part, "detail").and(data_url(&part["image_url"], IMAGES)),
        "input_file" => {
            words(part, "filename").and(data_url(&part["file_data"], "application/pdf"))
        }
        other => Err(format!("`{other}` is no type of input")),
    })
}

/// An item when it is whole, how it begins, and the events between.
type Item = (Value, Value, Vec<Value>);

fn items(body: &Value, script: &Script) -> Vec<Item> {
    let mut items = Vec::new();
    let id = |kind: &str, index: usize| {
        let mark = if index == 1 && script.signature.is_some() { REASONED } else { "" };
        format!("{kind}_{}_{index}{mark}", each(&body["input"]).len())
    };
    if let Some(token) = &script.signature {
        let sealed = seal(token, ("responses", &body["model"]));
        let part = |text| json!({ "type": "summary_text", "text": text });
        let (mut summary, mut between) = (Vec::new(), Vec::new());
        if body["reasoning"]["summary"].is_string() {
            summary.push(part("Hm, é"));
            between = vec![
                json!({ "type": "response.reasoning_summary_part.added", "summary_index": 0, "part": part("") }),
                json!({ "type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": "Hm, é" }),
            ];
        }
        let item = json!({ "type": "reasoning", "id": id("rs", 0), "summary": summary, "encrypted_content": sealed });
        items.push((item, json!({ "encrypted_content": sealed[..4], "summary": [] }), between));
    }
    let mut annotations = Vec::new();
    if each(&body["tools"]).contains(&json!({ "type": "web_search" })) {
        let action = json!({ "type": "search", "query": "crabs" });
        let item = json!({ "type": "web_search_call", "id": id("ws", items.len()), "status": "completed", "action": action });
        items.push((item, json!({ "status": "in_progress" }), Vec::new()));
        annotations.push(json!({
            "type": "url_citation", "url": PAGE.0, "title": PAGE.1,
            "start_index": 0, "end_index": script.text.concat().chars().count(),
        }));
    }
    if !script.text.is_empty() {
        let part =
            |text: &str| json!({ "type": "output_text", "text": text, "annotations": annotations });
        let mut between = vec![
            json!({ "type": "response.content_part.added", "content_index": 0, "part": part("") }),
        ];
        between.extend(script.text.iter().map(|text| {
            json!({ "type": "response.output_text.delta", "content_index": 0, "delta": text, "logprobs": [] })
        }));
        let item = json!({
            "type": "message", "id": id("msg", items.len()), "role": "assistant", "status": "completed",
            "phase": if script.calls.is_empty() { "final_answer" } else { "commentary" },
            "content": [part(&script.text.concat())],
        });
        items.push((item, json!({ "status": "in_progress", "content": [] }), between));
    }
    for call in &script.calls {
        let item = json!({
            "type": "function_call", "id": id("fc", items.len()), "status": "completed",
            "call_id": call.id, "name": call.name, "arguments": call.arguments.concat(),
        });
        let delta = |it| json!({ "type": "response.function_call_arguments.delta", "delta": it });
        let start = json!({ "status": "in_progress", "arguments": "" });
        items.push((item, start, call.arguments.iter().map(delta).collect()));
    }
    items
}

fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn events(body: &Value, script: &Script) -> Vec<Value> {
    let response = json!({
        "id": "resp_1", "object": "response", "created_at": 1, "model": served(&body["model"]), "output": [],
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [], "error": null,
    });
    let (mut events, mut output) =
        (vec![json!({ "type": "response.created", "response": response })], Vec::new());
    for (index, (item, start, between)) in items(body, script).into_iter().enumerate() {
        let start = with(item.clone(), start);
        events.push(
            json!({ "type": "response.output_item.added", "output_index": index, "item": start }),
        );
        let place = json!({ "output_index": index, "item_id": item["id"] });
        events.extend(between.into_iter().map(|event| with(event, place.clone())));
        events.push(
            json!({ "type": "response.output_item.done", "output_index": index, "item": item }),
        );
        output.push(item);
    }
    let incomplete = |reason| ("incomplete", json!({ "incomplete_details": { "reason": reason } }));
    let (status, details) = match script.stop {
        None => ("failed", json!({ "error": { "code": "server_error", "message": "Overloaded" } })),
        Some(StopReason::TokenLimit) => incomplete("max_output_tokens"),
        Some(StopReason::Refused) => incomplete("content_filter"),
        Some(_) => ("completed", json!({})),
    };
    let end = json!({ "status": status, "output": output, "usage": counts(script.usage, "input", "output") });
    let response = with(with(response, end), details);
    events.push(json!({ "type": format!("response.{status}"), "response": response }));
    events
}
