//! A request's body, which borrows from the thread.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::http::{
    Client, EMPTY_PROMPT, EMPTY_RESULT, Entries, Piece, Settings, non_blank, pieces_or,
};
use crate::model::{ModelError, Request, SchemaStyle, http};
use crate::tool::ToolSpec;
use crate::types::message::{
    AssistantMessage, Content, Media, Message, Part, ToolCall, ToolResult, UserMessage,
};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    extra: BTreeMap<&'a str, &'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Entries<ChatMessage<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(client: &'a Client, request: Request<'a>) -> Result<Self, ModelError> {
        Ok(Self {
            model: &client.settings().model,
            stream: true,
            extra: client.settings().extra_fields(!request.tools.is_empty()),
            tools: request
                .tools
                .iter()
                .map(|tool| Tool::new(tool, client.settings()))
                .collect::<Result<_, _>>()?,
            messages: Entries::new(client, request, |part| entries(part, client.name()))
                .led_by(non_blank(request.system).map(|content| ChatMessage::System { content })),
        })
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Declaration<'a>,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
}

impl<'a> Tool<'a> {
    fn new(tool: &'a ToolSpec, settings: &Settings) -> Result<Self, ModelError> {
        let (name, description) = (tool.name(), tool.description());
        let strict = settings.schema_style == SchemaStyle::Closed;
        Ok(Self {
            function: Declaration { name, description, parameters: settings.schema(tool)?, strict },
        })
    }
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum ChatMessage<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Prompt<'a>,
    },
    Assistant {
        content: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_details: Option<&'a Value>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: Cow<'a, str>,
    },
}

/// A plain string where that will do, since not every compatible server takes a list.
#[derive(Serialize)]
#[serde(untagged)]
enum Prompt<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: Image<'a> },
    File { file: File<'a> },
}

#[derive(Serialize)]
struct File<'a> {
    filename: Cow<'a, str>,
    #[serde(serialize_with = "http::data_url")]
    file_data: &'a Media,
}

#[derive(Serialize)]
struct Image<'a> {
    #[serde(serialize_with = "http::data_url")]
    url: &'a Media,
}

impl<'a> From<Piece<'a>> for Block<'a> {
    fn from(piece: Piece<'a>) -> Self {
        match piece {
            Piece::Text(_) | Piece::TextFile { .. } => Self::Text { text: piece.as_text() },
            Piece::Pdf { name, pdf } => {
                Self::File { file: File { filename: http::pdf_name(name), file_data: pdf } }
            }
            Piece::Image(url) => Self::ImageUrl { image_url: Image { url } },
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    #[serde(serialize_with = "http::json_text")]
    arguments: Cow<'a, RawValue>,
}

fn entries<'a>(messages: &'a [Message], model: &str) -> Vec<ChatMessage<'a>> {
    let mut entries = Vec::with_capacity(messages.len());
    // A tool message holds only text, and nothing may stand between those of one reply.
    let mut media = Vec::new();
    let mut messages = messages.iter().peekable();
    while let Some(message) = messages.next() {
        match message {
            Message::User(UserMessage { content }) => {
                entries.push(ChatMessage::User { content: prompt(content) })
            }
            Message::Assistant(reply) => entries.extend(assistant(reply, model)),
            Message::Tool(result) => {
                let content = http::marked_text(result);
                entries.push(ChatMessage::Tool { tool_call_id: &result.call_id, content });
                media.extend(labelled_media(result));
            }
        }
        if !media.is_empty() && !matches!(messages.peek(), Some(Message::Tool(_))) {
            entries.push(ChatMessage::User { content: Prompt::Blocks(std::mem::take(&mut media)) });
        }
    }
    entries
}

fn prompt(content: &[Content]) -> Prompt<'_> {
    if pieces_or(content, EMPTY_PROMPT).any(Piece::is_media) {
        Prompt::Blocks(pieces_or(content, EMPTY_PROMPT).map(Block::from).collect())
    } else {
        Prompt::Text(http::text_of(pieces_or(content, EMPTY_PROMPT)))
    }
}

fn assistant<'a>(reply: &'a AssistantMessage, model: &str) -> Option<ChatMessage<'a>> {
    let own = |native: &'a Value, field| native.get(field).filter(|_| reply.is_by(model));
    let call = |call: &'a ToolCall| Call {
        id: &call.id,
        function: Invocation { name: http::call_name(call), arguments: http::arguments(call) },
        extra_content: call.native.as_ref().and_then(|native| own(native, "extra_content")),
    };
    let mut text = Cow::Borrowed("");
    let mut tool_calls = Vec::new();
    let mut reasoning_content = None;
    let mut reasoning_details = None;
    for part in &reply.parts {
        match part {
            Part::Text(more) => text += more.as_str(),
            Part::Call(each) => tool_calls.push(call(each)),
            Part::Native(native) => {
                reasoning_content = reasoning_content.or(own(native, "reasoning_content"));
                reasoning_details = reasoning_details.or(own(native, "reasoning_details"));
            }
        }
    }
    let content = non_blank(&text).is_some().then_some(text);
    let says_something = content.is_some() || !tool_calls.is_empty();
    says_something.then_some(ChatMessage::Assistant {
        content,
        reasoning_content,
        reasoning_details,
        tool_calls,
    })
}

fn labelled_media(result: &ToolResult) -> impl Iterator<Item = Block<'_>> {
    let media = pieces_or(&result.content, EMPTY_RESULT).filter(|piece| piece.is_media());
    media.flat_map(|piece| [Block::Text { text: piece.label(result).into() }, piece.into()])
}
