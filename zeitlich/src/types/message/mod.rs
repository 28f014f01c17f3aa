//! The messages of a thread, in a form that belongs to no model service.
//!
//! These types are a storage format. They keep what a service needs back ([`Part::Native`]), so a
//! thread can move between models.

mod citation;
mod document;
mod receipt;
pub(crate) mod repairs;
mod thinking;
pub(crate) mod valid;

use base64::Engine as _;
pub use citation::Citation;
pub use document::{Document, DocumentSource};
pub use receipt::Receipt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::types::seen::Seen;
use crate::types::{FlowErrorKind, RunId, ThreadId};
use crate::util::json::is_default;

/// Bedrock's limit. In base64 it is 5 MB, which is within Anthropic's.
pub(crate) const MAX_IMAGE_BYTES: usize = 3_750_000;
/// Those that model services take.
pub(crate) const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// One entry of a thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// A prompt, or a note from the library to the model.
    User(UserMessage),
    /// A reply of the model. One result for each of its calls follows it, in the calls' order.
    ///
    /// In a workflow's thread it holds the steps that began together, and their results follow in
    /// the order in which they came.
    Assistant(AssistantMessage),
    /// The result of one call.
    Tool(ToolResult),
}

impl Message {
    /// A user message that is plain text.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User(UserMessage::new(vec![Content::Text(text.into())]))
    }

    /// The message's text, without images, documents, thinking or calls.
    pub fn text(&self) -> String {
        match self {
            Self::User(prompt) => text_of(&prompt.content),
            Self::Assistant(reply) => reply.text(),
            Self::Tool(result) => result.text(),
        }
    }
}

/// What a user, or the library, said to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UserMessage {
    /// What the model reads.
    pub content: Vec<Content>,
}

impl UserMessage {
    /// A message of these pieces.
    pub fn new(content: Vec<Content>) -> Self {
        Self { content }
    }
}

impl From<Vec<Content>> for Message {
    /// A user message of these pieces.
    fn from(content: Vec<Content>) -> Self {
        Self::User(UserMessage::new(content))
    }
}

/// A piece of a prompt or of a tool's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// Text.
    Text(String),
    /// A picture.
    Image(Media),
    /// A PDF or a text file.
    Document(Document),
}

impl Content {
    /// What the model reads in place of a piece that it cannot be sent.
    pub(crate) fn left_out(why: &str) -> Self {
        Self::Text(format!("[left out, since {why}]"))
    }

    /// How many bytes it takes in a request.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Image(image) => image.base64.len(),
            Self::Document(document) => document.size(),
        }
    }

    /// Why model services would refuse it, and with it every later request on its thread.
    pub(crate) fn problem(&self) -> Option<String> {
        let image = match self {
            Self::Text(_) => return None,
            Self::Document(document) => return document.problem(),
            Self::Image(image) => image,
        };
        if !IMAGE_TYPES.contains(&image.media_type()) {
            return Some(format!("an image's type must be one of {}", IMAGE_TYPES.join(", ")));
        }
        (image.base64.is_empty() || self.is_too_large()).then(|| {
            format!("an image must be neither empty nor over {} MB", MAX_IMAGE_BYTES as f64 / 1e6)
        })
    }

    /// Whether an image or a document is over the limit for its type.
    pub(crate) fn is_too_large(&self) -> bool {
        match self {
            Self::Text(_) => false,
            Self::Image(image) => image.base64.len() > MAX_IMAGE_BYTES / 3 * 4,
            Self::Document(document) => document.is_too_large(),
        }
    }
}

pub(crate) fn text_of(content: &[Content]) -> String {
    let texts = content.iter().filter_map(|content| match content {
        Content::Text(text) => Some(text.as_str()),
        Content::Image(_) | Content::Document(_) => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// Bytes with a media type.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Media {
    media_type: String,
    base64: String,
}

impl Media {
    /// Wraps `bytes` of a type such as `image/png`.
    pub fn new(media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        let base64 = base64::engine::general_purpose::STANDARD.encode(bytes);
        Self { media_type: media_type.into(), base64 }
    }

    /// The media type.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The bytes, in standard base64.
    pub fn base64(&self) -> &str {
        &self.base64
    }
}

impl std::fmt::Debug for Media {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Media").field("media_type", &self.media_type).finish_non_exhaustive()
    }
}

/// What a model said in one turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AssistantMessage {
    /// The [name](crate::model::Model::name) of the model that wrote it. Where only its
    /// start is known, as in an imported thread, `*` follows that: `anthropic:*`.
    pub model: String,
    /// Its parts, in the order they were written.
    pub parts: Vec<Part>,
    /// Tells the summary that the model saw in place of the thread's start, if it saw one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) summary: Option<u32>,
    /// The web pages that its text rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
    /// What its service said of it. An imported reply has none, and nor has one from 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Box<Receipt>>,
}

/// The author of an imported Gemini reply. Its signatures are stored as chat completions has them,
/// and the Gemini client reads that form too.
#[cfg(any(feature = "gemini", feature = "import"))]
pub(crate) const IMPORTED_GEMINI: &str = "openai:gemini*";

/// The author of a workflow's steps, in place of a model.
pub(crate) const WORKFLOW: &str = "workflow";

/// The tool whose calls start child runs.
pub(crate) const SUBAGENT_TOOL: &str = "Subagent";

impl AssistantMessage {
    /// A reply by the model of this name.
    pub fn new(model: impl Into<String>, parts: Vec<Part>) -> Self {
        Self { model: model.into(), parts, summary: None, citations: Vec::new(), receipt: None }
    }

    /// Whether the model of this name gets the reply's [`Part::Native`] back.
    pub fn is_by(&self, model: &str) -> bool {
        self.model.strip_suffix('*').map_or(self.model == model, |start| model.starts_with(start))
    }

    /// The reply's text.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// The reply's tool calls.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            _ => None,
        })
    }
}

/// A piece of a model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Text.
    Text(String),
    /// A request to run a tool.
    Call(ToolCall),
    /// The service's own JSON for something that only it understands, such as a signed thinking
    /// block. It goes back untouched to the model that wrote it, and never to another.
    Native(Value),
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// In a stored thread: unique, and valid for every service, whatever the model sent.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The service's own additions to the call, such as a signature. See [`Part::Native`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Value>,
    arguments: Arguments,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Arguments {
    Object(Box<RawValue>),
    Malformed(String),
}

impl ToolCall {
    /// A call with the `arguments` exactly as the model sent them. Blank text means none, and an
    /// object inside a JSON string is taken out of it.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: &str) -> Self {
        let json = Some(arguments.trim()).filter(|json| !json.is_empty()).unwrap_or("{}");
        let inner = json.starts_with('"').then(|| serde_json::from_str::<String>(json).ok());
        let json = inner.as_ref().and_then(Option::as_deref).map_or(json, str::trim);
        // `RawValue` alone lets through what no service takes back, such as half a surrogate pair.
        let object = serde_json::from_str::<serde_json::Map<String, Value>>(json)
            .and_then(|_| RawValue::from_string(json.to_owned()));
        let arguments =
            object.map_or_else(|_| Arguments::Malformed(arguments.to_owned()), Arguments::Object);
        Self { id: id.into(), name: name.into(), native: None, arguments }
    }

    /// The arguments as the model sent them, which may not be JSON.
    pub fn arguments(&self) -> &str {
        match &self.arguments {
            Arguments::Object(json) => json.get(),
            Arguments::Malformed(text) => text,
        }
    }

    /// The arguments, if they are a JSON object.
    pub fn arguments_json(&self) -> Option<&RawValue> {
        match &self.arguments {
            Arguments::Object(json) => Some(json),
            Arguments::Malformed(_) => None,
        }
    }
}

impl PartialEq for ToolCall {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, &self.name, &self.native, self.arguments())
            == (&other.id, &other.name, &other.native, other.arguments())
    }
}

/// What came of a [`ToolCall`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    pub call_id: String,
    /// What the model reads.
    pub content: Vec<Content>,
    /// Whether the call failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// The run that answered, if the call went to a subagent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<Box<SubagentRun>>,
    #[serde(default, skip_serializing_if = "Seen::is_empty")]
    pub(crate) seen: Box<Seen>,
    /// In a workflow, the kind of its error, unless that is the default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) error_kind: FlowErrorKind,
    /// In a workflow, the number of the inbox entry whose signal it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) signal: Option<u32>,
}

impl ToolResult {
    /// The result of a call that succeeded.
    pub fn new(call_id: impl Into<String>, content: Vec<Content>) -> Self {
        Self {
            call_id: call_id.into(),
            content,
            is_error: false,
            subagent: None,
            seen: Box::default(),
            error_kind: FlowErrorKind::Failed,
            signal: None,
        }
    }

    /// The result of a call that failed.
    pub fn error(call_id: impl Into<String>, message: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new(call_id, vec![Content::Text(message.into())]) }
    }

    /// The result's text, without images and documents.
    pub fn text(&self) -> String {
        text_of(&self.content)
    }
}

/// The child run behind a subagent's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubagentRun {
    /// The subagent's name.
    pub agent: String,
    /// The child run.
    pub run_id: RunId,
    /// The thread that it worked on.
    pub thread_id: ThreadId,
}
