//! The messages of the adapter `googleGenAI`.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::Reason;
use super::content::{self, Omissions};
use super::json::{parse, storable};
use super::turns::{Call, Imported};
use crate::types::message::{
    AssistantMessage, Content, IMPORTED_GEMINI, Part, ToolCall, ToolResult,
};

#[derive(Deserialize)]
#[serde(expecting = "an object with a role and parts")]
pub(super) struct Turn {
    role: Role,
    #[serde(default)]
    parts: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    System,
    User,
    Model,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a part")]
struct Piece {
    text: Option<String>,
    #[serde(default)]
    thought: bool,
    thought_signature: Option<String>,
    function_call: Option<Call>,
    function_response: Option<Response>,
    inline_data: Option<Inline>,
}

#[derive(Deserialize)]
struct Response {
    id: Option<String>,
    name: Option<String>,
    response: Option<Box<RawValue>>,
    #[serde(default)]
    parts: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Inline {
    mime_type: String,
    data: String,
}

impl Turn {
    pub(super) fn entries(self, omitted: &mut Omissions) -> Result<Vec<Imported>, Reason> {
        match self.role {
            Role::System => Ok(Vec::new()),
            Role::Model => Ok(vec![Imported::Reply(reply(&self.parts)?)]),
            Role::User => prompt_or_results(&self.parts, omitted),
        }
    }
}

fn reply(stored: &[Box<RawValue>]) -> Result<AssistantMessage, Reason> {
    let mut parts = Vec::new();
    for raw in stored {
        match parse(raw.get())? {
            Piece { function_call: Some(call), thought_signature, .. } => {
                let mut call = ToolCall::from(call);
                call.native = thought_signature.map(
                    |it| json!({ "extra_content": { "google": { "thought_signature": it } } }),
                );
                parts.push(Part::Call(call));
            }
            Piece { text: Some(text), thought: false, thought_signature, .. } => {
                parts.push(Part::Text(text));
                let native = |it| Part::Native(json!({ "thoughtSignature": it }));
                parts.extend(thought_signature.map(native));
            }
            _ => parts.push(Part::Native(storable("a part", parse(raw.get())?)?)),
        }
    }
    Ok(AssistantMessage::new(IMPORTED_GEMINI, parts))
}

/// What follows a result in its message is part of it.
fn prompt_or_results(
    parts: &[Box<RawValue>],
    omitted: &mut Omissions,
) -> Result<Vec<Imported>, Reason> {
    let mut entries = vec![Imported::User(Vec::new())];
    for raw in parts {
        if let Piece { function_response: Some(response), .. } = parse(raw.get())? {
            entries.push(response.imported(omitted)?);
        } else if let Some(
            Imported::User(content) | Imported::Result { result: ToolResult { content, .. }, .. },
        ) = entries.last_mut()
        {
            content.push(convert(raw, omitted)?);
        }
    }
    Ok(entries)
}

fn convert(part: &RawValue, omitted: &mut Omissions) -> Result<Content, Reason> {
    match parse(part.get())? {
        Piece { text: Some(text), .. } => Ok(Content::Text(text)),
        Piece { inline_data: Some(it), .. } => content::media(&it.mime_type, &it.data, omitted),
        _ => Ok(omitted.add(&format!("the part {part}"))),
    }
}

impl Response {
    fn imported(self, omitted: &mut Omissions) -> Result<Imported, Reason> {
        let json = self.response.as_deref().map_or("", RawValue::get);
        // The package wraps whatever is not an object.
        let wrapper = parse::<Map<String, Value>>(json).ok().filter(|it| it.len() == 1);
        let text =
            wrapper.as_ref().and_then(|wrapper| wrapper.get("result")?.as_str()).unwrap_or(json);
        let mut content = vec![Content::Text(text.to_owned())];
        for part in &self.parts {
            content.push(convert(part, omitted)?);
        }
        let result = ToolResult::new(self.id.unwrap_or_default(), content);
        Ok(Imported::Result { result, tool: self.name })
    }
}
