//! What a client posts. Of its history, only the user's newest messages and the results of its own
//! tools are read.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::super::error::ApiError;
use super::super::prompt::{Attachment, decode, prompt};
use crate::{Decision, PendingItem, RunRequest};

/// The start of the id of each message that the server names.
pub(super) const OWN_ID: &str = "zeitlich-";

/// The protocol's `RunAgentInput`. Its `state`, `context` and `forwardedProps` are not read.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgUiInput")]
pub(in super::super) struct Input {
    pub(super) thread_id: String,
    pub(super) run_id: String,
    pub(super) messages: Vec<Message>,
    tools: Option<Vec<Tool>>,
    resume: Option<Vec<Answer>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgUiMessage")]
pub(super) struct Message {
    pub(super) id: String,
    pub(super) role: String,
    #[serde(default)]
    pub(super) content: Value,
    pub(super) subagent_run_id: Option<String>,
    tool_call_id: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "AgUiTool")]
struct Tool {
    name: String,
    #[serde(default)]
    description: String,
    parameters: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgUiResumeEntry")]
pub(super) struct Answer {
    interrupt_id: String,
    status: Status,
    #[serde(default)]
    pub(super) payload: Value,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Status {
    Resolved,
    Cancelled,
}

impl Answer {
    pub(super) fn is_cancelled(&self) -> bool {
        self.status == Status::Cancelled
    }
}

impl Input {
    /// The user's messages since the last reply. The thread may have some of them already.
    pub(super) fn newest(&self) -> impl Iterator<Item = &Message> {
        let start =
            self.messages.iter().rposition(|it| it.role == "assistant").map_or(0, |at| at + 1);
        self.messages[start..].iter().filter(|it| it.role == "user" && !it.id.starts_with(OWN_ID))
    }

    pub(super) fn has_new_messages(&self) -> bool {
        self.newest().next().is_some()
    }

    pub(super) fn new_messages(&self) -> Result<Vec<RunRequest>, ApiError> {
        self.newest().map(Message::request).collect()
    }

    pub(super) fn with_tools(&self, request: RunRequest) -> RunRequest {
        self.tools.iter().flatten().fold(
            request,
            |request, Tool { name, description, parameters }| {
                let schema = parameters.clone().filter(|it| *it != json!({}));
                request.caller_tool(
                    name,
                    description,
                    schema.unwrap_or_else(|| json!({"type": "object", "properties": {}})),
                )
            },
        )
    }

    pub(super) fn answer_to(&self, item: &str) -> Option<&Answer> {
        self.resume.iter().flatten().find(|it| it.interrupt_id == item)
    }

    pub(super) fn result_of(&self, item: &PendingItem) -> Option<Decision> {
        let is_its = |it: &&Message| {
            it.role == "tool" && it.tool_call_id.is_some() && it.tool_call_id == item.call_id
        };
        let result = self.messages.iter().rfind(is_its)?;
        Some(result.error.as_ref().map_or_else(|| Decision::answer(result.text()), Decision::deny))
    }
}

impl Message {
    fn parts(&self) -> &[Value] {
        self.content.as_array().map(Vec::as_slice).unwrap_or_default()
    }

    pub(super) fn text(&self) -> String {
        let parts =
            self.parts().iter().filter(|part| part["type"] == "text").map(|part| &part["text"]);
        Vec::from_iter(parts.chain([&self.content]).filter_map(Value::as_str)).join("\n")
    }

    fn request(&self) -> Result<RunRequest, ApiError> {
        let files = self.parts().iter().filter(|part| part["type"] != "text");
        Ok(prompt(self.text(), files.map(attachment).collect::<Result<_, _>>()?)?
            .message_id(&self.id))
    }
}

/// The server fetches no address that a client names.
fn attachment(part: &Value) -> Result<Attachment, ApiError> {
    let source = &part["source"];
    let name = part["metadata"]["filename"].as_str().unwrap_or("attachment").to_owned();
    let data = source["value"].as_str().filter(|_| source["type"] == "data");
    match (source["mimeType"].as_str().unwrap_or_default(), data) {
        (media_type, Some(data)) if media_type.starts_with("image/") => {
            Ok(Attachment::Image { media_type: media_type.to_owned(), data: data.to_owned() })
        }
        ("application/pdf", Some(data)) => Ok(Attachment::Pdf { name, data: data.to_owned() }),
        (media_type, Some(data)) if media_type.starts_with("text/") => Ok(Attachment::Text {
            name,
            text: String::from_utf8_lossy(&decode(data)?).into_owned(),
        }),
        _ => Err(ApiError::invalid(
            "a message can hold text, and an image, a PDF or a text file whose source has the type `data`",
        )),
    }
}
