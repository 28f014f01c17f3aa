//! The messages of the adapter `langChain`.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::Reason;
use super::anthropic::{self, is_signed};
use super::content::{self, Block, Omissions, string};
use super::turns::{Call, Imported};
use crate::types::message::{AssistantMessage, Part, ToolResult};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    System,
    Human,
    Ai,
    Tool,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with content")]
pub(super) struct Data {
    content: Box<RawValue>,
    #[serde(default)]
    tool_calls: Vec<Call>,
    #[serde(default)]
    invalid_tool_calls: Vec<Call>,
    tool_call_id: Option<String>,
    name: Option<String>,
    status: Option<String>,
}

impl Data {
    pub(super) fn entries(
        self,
        kind: Kind,
        omitted: &mut Omissions,
    ) -> Result<Vec<Imported>, Reason> {
        let imported = match kind {
            Kind::System => return Ok(Vec::new()),
            Kind::Human => {
                let blocks = content::blocks(&self.content)?;
                let said = blocks.iter().map(|block| content::convert(&block.value, omitted));
                Imported::User(said.collect::<Result<_, _>>()?)
            }
            Kind::Ai => Imported::Reply(self.reply(omitted)?),
            Kind::Tool => {
                let content = content::result(Some(&self.content), omitted)?;
                let mut result = ToolResult::new(self.tool_call_id.unwrap_or_default(), content);
                result.is_error = self.status.as_deref() == Some("error");
                Imported::Result { result, tool: self.name }
            }
        };
        Ok(vec![imported])
    }

    /// Only its kind of thinking tells whose reply it is.
    fn reply(self, omitted: &mut Omissions) -> Result<AssistantMessage, Reason> {
        let mut parts = Vec::new();
        for Block { value, .. } in content::blocks(&self.content)? {
            // LangChain adds fields to blocks, which Anthropic refuses.
            parts.push(match string(&value, "type")? {
                "text" => Part::Text(string(&value, "text")?.to_owned()),
                "thinking" if is_signed(&value) => {
                    let thinking = string(&value, "thinking")?;
                    let signature = &value["signature"];
                    Part::Native(
                        json!({ "type": "thinking", "thinking": thinking, "signature": signature }),
                    )
                }
                kind @ "redacted_thinking" => {
                    Part::Native(json!({ "type": kind, "data": string(&value, "data")? }))
                }
                // These repeat `tool_calls`.
                "tool_use" | "tool_call" | "functionCall" | "input_json_delta" => continue,
                kind => {
                    omitted.add(&format!("a block of the type `{kind}`"));
                    continue;
                }
            });
        }
        let thinks = parts.iter().any(|part| matches!(part, Part::Native(_)));
        let calls = self.tool_calls.into_iter().chain(self.invalid_tool_calls);
        parts.extend(calls.map(|call| Part::Call(call.into())));
        Ok(AssistantMessage::new(if thinks { anthropic::MODEL } else { "unknown" }, parts))
    }
}
