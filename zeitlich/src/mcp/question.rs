//! What a server asks of a person, which the protocol calls elicitation.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::web_address;
use crate::tool::wait::Wait;
use crate::types::PendingKind;
use crate::types::Verdict;
use crate::util::text::excerpt;

pub(super) const METHOD: &str = "elicitation/create";
const MAX_MESSAGE_BYTES: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Question {
    Form { message: String, schema: String },
    Visit { message: String, url: String },
}

impl Question {
    /// The error says what the server asks for, in place of a question.
    pub(super) fn read(params: &Value) -> Result<Self, &'static str> {
        let message = params["message"].as_str().unwrap_or_default();
        let message = excerpt(message, MAX_MESSAGE_BYTES).into_owned();
        if params["mode"] == "url" {
            let url = params["url"].as_str().and_then(web_address::checked);
            let url = url.ok_or("a visit to an address that is not plain `https`")?;
            return Ok(Self::Visit { message, url: url.into() });
        }
        let schema = &params["requestedSchema"];
        let fields = schema["properties"].as_object().cloned().unwrap_or_default();
        let mut required = schema["required"].as_array().cloned().unwrap_or_default();
        required.retain(|name| name.as_str().is_some_and(|name| fields.contains_key(name)));
        let schema = json!({"type": "object", "properties": fields, "required": required});
        Ok(Self::Form { message, schema: schema.to_string() })
    }

    pub(super) fn wait(&self, server: &str) -> Wait {
        let (Self::Form { message, .. } | Self::Visit { message, .. }) = self;
        let reason = Some(format!("the MCP server `{server}` asks: {message}"));
        match self.clone() {
            Self::Form { schema, .. } => {
                Wait { form: Some(schema), ..Wait::new(PendingKind::Form, reason) }
            }
            Self::Visit { url, .. } => {
                Wait { url: Some(url), ..Wait::new(PendingKind::Visit, reason) }
            }
        }
    }

    /// The decision, as the server reads it. A field that was left out gets its default.
    pub(super) fn response(&self, decision: &Verdict) -> Value {
        match (self, decision) {
            (_, Verdict::Deny(_)) => json!({"action": "decline"}),
            (Self::Form { schema, .. }, Verdict::Answer(text)) => {
                let schema: Value = serde_json::from_str(schema).unwrap_or_default();
                let fields = schema["properties"].as_object().into_iter().flatten();
                let defaults = fields.map(|(name, field)| (name.clone(), field["default"].clone()));
                let mut content: Map<_, _> = defaults.filter(|(_, it)| !it.is_null()).collect();
                content.extend(serde_json::from_str::<Map<_, _>>(text).unwrap_or_default());
                json!({"action": "accept", "content": content})
            }
            _ => json!({"action": "accept"}),
        }
    }
}
