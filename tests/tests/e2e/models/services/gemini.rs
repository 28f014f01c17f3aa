use serde_json::{Value, json};
use zeitlich::model::StopReason;
use zeitlich::testing::conformance::{Dialect, FakeService, Received, Refusal, Script, Trouble};

use super::rules::*;

const MEDIA: &str = "image/png image/jpeg image/webp application/pdf";

pub struct GenerateContent;

impl Dialect for GenerateContent {
    fn stream(&self, request: &Received, script: &Script) -> Checked<Vec<u8>> {
        let method = ":streamGenerateContent?alt=sse";
        let on_vertex = vertex_model(&request.target, "v1beta1", "google", method);
        let route = request.target.strip_suffix(method).and_then(|it| it.split_once("/models/"));
        let has_key = request.header("x-goog-api-key") == Some(FakeService::KEY);
        let model = match (on_vertex, route) {
            (Some(model), _) => {
                require(has_bearer(request), "the token is missing").and(Ok(model))?
            }
            (None, Some(("/v1" | "/v1beta", model))) => {
                require(has_key, "the key is missing").and(Ok(model))?
            }
            _ => return Err("no such route".to_owned()),
        };
        let body = request.json();
        check(&body, model)?;
        let searches = each(&body["tools"]).contains(&json!({ "googleSearch": {} }));
        let is_mixed = searches && each(&body["tools"]).len() > 1 && on_vertex.is_none();
        let circulates = body["toolConfig"]["includeServerSideToolInvocations"] == true;
        require(is_mixed == circulates, "built-in tools and functions need context circulation")?;
        let lines =
            chunks(model, script, searches).into_iter().map(|it| format!("data: {it}\r\n\r\n"));
        Ok(lines.collect::<String>().into_bytes())
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        let invalid = |message: &str| Refusal::new(400, error(400, "INVALID_ARGUMENT", message));
        match trouble {
            Trouble::RateLimit(wait) => {
                let mut body = error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.");
                let (kind, delay) = ("type.googleapis.com/google.rpc.RetryInfo", wait.as_secs());
                body["error"]["details"] =
                    json!([{ "@type": kind, "retryDelay": format!("{delay}s") }]);
                Refusal::new(429, body)
            }
            Trouble::ContextOverflow => invalid(
                "The input token count (9) exceeds the maximum number of tokens allowed (8).",
            ),
            Trouble::BadKey => invalid("API key not valid. Please pass a valid API key."),
            Trouble::Invalid(why) => invalid(why),
            _ => Refusal::new(503, overloaded()),
        }
    }
}

fn error(code: u16, status: &str, message: &str) -> Value {
    json!({ "error": { "code": code, "message": message, "status": status } })
}

fn overloaded() -> Value {
    error(503, "UNAVAILABLE", "The model is overloaded.")
}

fn check(body: &Value, model: &str) -> Checked {
    only(body, "contents systemInstruction tools toolConfig generationConfig")?;
    let level = &body["generationConfig"]["thinkingConfig"]["thinkingLevel"];
    among(level, "MINIMAL LOW MEDIUM HIGH XHIGH")?;
    if let Some(schema) = body["generationConfig"].get("responseJsonSchema") {
        require(
            body["generationConfig"]["responseMimeType"] == "application/json",
            "a schema needs JSON",
        )?;
        let takes_both = !model.starts_with("gemini-2") || body["tools"].is_null();
        require(takes_both, "function calling with a JSON response is unsupported")
            .and(check_schema(schema))?;
    }
    for declaration in each(&body["tools"][0]["functionDeclarations"]) {
        // The service takes a field's name in either case, and the SDK sends this one as it is.
        only(declaration, "name description parametersJsonSchema parameters_json_schema")?;
        identifier(declaration, "name")?;
        check_schema(
            declaration
                .get("parameters_json_schema")
                .unwrap_or(&declaration["parametersJsonSchema"]),
        )?;
    }
    let (turns, mut asked) = (some(body, "contents")?, Vec::new());
    require(
        turns[0]["role"] == "user" && turns[turns.len() - 1]["role"] == "user",
        "the user starts and ends",
    )?;
    for turn in turns {
        only(turn, "role parts")?;
        let parts = some(turn, "parts")?;
        parts.iter().try_for_each(|part| check_part(part, turn["role"] == "model", model))?;
        let heads = |kind| {
            Vec::from_iter(
                parts.iter().filter_map(|it| it.get(kind)).map(|it| (&it["id"], &it["name"])),
            )
        };
        require(
            heads("functionResponse") == asked,
            "a turn must answer the calls of the one before, in order",
        )?;
        require(
            asked.is_empty() || asked.len() == parts.len(),
            "a turn of results holds nothing else",
        )?;
        asked = heads("functionCall");
        let first = parts.iter().find(|part| part.get("functionCall").is_some());
        require(
            first.is_none_or(|it| it["thoughtSignature"].is_string()),
            "a call is missing its thought_signature",
        )?;
    }
    Ok(())
}

fn check_part(part: &Value, is_reply: bool, model: &str) -> Checked {
    let signature = part.get("thoughtSignature");
    if let Some(signature) = signature.filter(|it| *it != "skip_thought_signature_validator") {
        check_seal(signature, ("gemini", model))?;
    }
    let inline = |part: &Value| {
        let data = part.get("inline_data").unwrap_or(&part["inlineData"]);
        media(words(data, "mimeType").or(words(data, "mime_type"))?, &data["data"], MEDIA)
    };
    if let Some(call) = part.get("functionCall").filter(|_| is_reply) {
        only(part, "functionCall thoughtSignature").and(only(call, "id name args"))?;
        identifier(call, "name")?;
        require(call.get("args").is_none_or(Value::is_object), "`args` must be an object")
    } else if let Some(result) = part.get("functionResponse").filter(|_| !is_reply) {
        only(part, "functionResponse").and(only(result, "id name response parts"))?;
        let takes_media = !model.starts_with("gemini-2") || result.get("parts").is_none();
        require(takes_media, "multimodal function responses are not supported for this model")?;
        each(&result["parts"]).iter().try_for_each(inline)?;
        require(result["response"].is_object(), "`response` must be an object")
    } else if part.get("inlineData").is_some() {
        only(part, "inlineData").and(inline(part))
    } else {
        only(part, "text thought thoughtSignature")?;
        let has_data =
            part["text"].as_str().is_some_and(|it| !it.is_empty() || signature.is_some());
        require(has_data, "a part has no data")
    }
}

fn check_schema(schema: &Value) -> Checked {
    schema_with_items(schema)?;
    for node in nodes(schema) {
        require(
            node.get("const").is_none() && node.get("$schema").is_none(),
            "a keyword is unknown",
        )?;
        if node.get("$ref").is_some() {
            only(node, "$ref")?;
            check_loops(schema, node, 0)?;
        }
    }
    Ok(())
}

fn check_loops(root: &Value, node: &Value, references: usize) -> Checked {
    require(references < 20, "a ref loop of required fields was found")?;
    if let Some(reference) = node["$ref"].as_str() {
        let target = reference.strip_prefix('#').and_then(|it| root.pointer(it));
        return check_loops(root, target.ok_or("a reference is undefined")?, references + 1);
    }
    let required =
        each(&node["required"]).iter().filter_map(|it| node["properties"].get(it.as_str()?));
    let members = ["anyOf", "oneOf", "prefixItems"].into_iter().flat_map(|it| each(&node[it]));
    required.chain(members).try_for_each(|inner| check_loops(root, inner, references))
}

/// The first call is always signed. Without calls, an empty text at the end bears the signature.
fn chunks(model: &str, script: &Script, searches: bool) -> Vec<Value> {
    let candidate = |parts: Value| json!({ "candidates": [{ "content": { "role": "model", "parts": parts } }] });
    let thought = script.signature.iter().map(|_| json!({ "text": "Hm, é", "thought": true }));
    let texts = thought.chain(script.text.iter().map(|text| json!({ "text": text })));
    let mut chunks: Vec<_> = texts.map(|part| candidate(json!([part]))).collect();

    let calls = script.calls.iter().map(|call| {
        let mut part = json!({ "functionCall": { "name": call.name } });
        if !call.id.is_empty() {
            part["functionCall"]["id"] = call.id.as_str().into();
        }
        if let arguments @ [_, ..] = call.arguments.concat().as_bytes() {
            part["functionCall"]["args"] =
                serde_json::from_slice(arguments).ok().filter(Value::is_object)?;
        }
        Some(part)
    });
    let calls: Option<Vec<_>> = calls.collect();
    let reason = match script.stop {
        None => return [chunks, vec![overloaded()]].concat(),
        _ if calls.is_none() => "MALFORMED_FUNCTION_CALL",
        Some(StopReason::TokenLimit) => "MAX_TOKENS",
        Some(StopReason::Refused) => "SAFETY",
        Some(_) => "STOP",
    };
    let mut parts = calls.filter(|it| !it.is_empty()).unwrap_or(vec![json!({ "text": "" })]);
    if script.signature.is_some() || !script.calls.is_empty() {
        let token = script.signature.as_deref().unwrap_or_default();
        parts[0]["thoughtSignature"] = seal(token, ("gemini", model)).into();
    }
    let usage = script.usage;
    for chunk in &mut chunks {
        chunk["usageMetadata"] = json!({ "promptTokenCount": 1 });
    }
    chunks.push(candidate(parts.into()));
    chunks.push(json!({ "candidates": [{ "content": { "role": "model" }, "finishReason": reason }], "usageMetadata": {
        "promptTokenCount": usage.total_tokens() - usage.output_tokens,
        "cachedContentTokenCount": usage.cache_read_tokens,
        "candidatesTokenCount": usage.output_tokens - usage.reasoning_tokens,
        "thoughtsTokenCount": usage.reasoning_tokens,
        "totalTokenCount": usage.total_tokens(),
    } }));
    if let Some(last) = chunks.last_mut().filter(|_| searches) {
        last["candidates"][0]["groundingMetadata"] = json!({
            "groundingChunks": [{ "web": { "uri": PAGE.0, "title": PAGE.1 } }],
            "groundingSupports": [{ "segment": { "endIndex": script.text.concat().len() }, "groundingChunkIndices": [0] }],
        });
    }
    for chunk in &mut chunks {
        (chunk["responseId"], chunk["modelVersion"]) = ("r1".into(), served(&model.into()).into());
    }
    chunks
}
