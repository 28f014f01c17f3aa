//! The messages of the adapter `anthropic`.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::content::{self, Block, Omissions, string};
use super::turns::{Call, Imported};
use super::{Reason, json};
use crate::types::message::{AssistantMessage, Part, ToolResult};

/// The package does not store which of Anthropic's models wrote a reply.
pub(super) const MODEL: &str = "anthropic:*";

#[derive(Deserialize)]
#[serde(expecting = "an object with a role and content")]
pub(super) struct Turn {
    role: Role,
    content: Box<RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

#[derive(Deserialize)]
struct Returned {
    tool_use_id: String,
    content: Option<Box<RawValue>>,
    #[serde(default)]
    is_error: bool,
}

impl Turn {
    pub(super) fn entries(self, omitted: &mut Omissions) -> Result<Vec<Imported>, Reason> {
        let blocks = content::blocks(&self.content)?.into_iter();
        if let Role::Assistant = self.role {
            let parts = blocks.filter_map(|block| part(block).transpose());
            let parts = parts.collect::<Result<_, _>>()?;
            return Ok(vec![Imported::Reply(AssistantMessage::new(MODEL, parts))]);
        }
        let mut entries = Vec::new();
        let mut said = Vec::new();
        for Block { raw, value } in blocks {
            if value["type"] == "tool_result" {
                let Returned { tool_use_id, content, is_error } = json::parse(raw.get())?;
                let content = content::result(content.as_deref(), omitted)?;
                let result = ToolResult { is_error, ..ToolResult::new(tool_use_id, content) };
                entries.push(Imported::Result { result, tool: None });
            } else {
                said.push(content::convert(&value, omitted)?);
            }
        }
        entries.push(Imported::User(said));
        Ok(entries)
    }
}

fn part(Block { raw, value }: Block) -> Result<Option<Part>, Reason> {
    Ok(match string(&value, "type")? {
        "text" => Some(Part::Text(string(&value, "text")?.to_owned())),
        "tool_use" => Some(Part::Call(json::parse::<Call>(raw.get())?.into())),
        // The service refuses thinking that it has not signed.
        "thinking" if !is_signed(&value) => None,
        _ => Some(Part::Native(json::storable("a block", value)?)),
    })
}

pub(super) fn is_signed(block: &Value) -> bool {
    block["signature"].as_str().is_some_and(|signature| !signature.is_empty())
}
