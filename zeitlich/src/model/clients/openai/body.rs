//! A request's body, which borrows from the thread.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::think_tags;
use crate::model::http::{
    Client, EMPTY_PROMPT, EMPTY_RESULT, Entries, Family, Fields, Piece, Settings, non_blank,
    pieces_or,
};
use crate::model::{ModelError, Request, SchemaStyle, http};
use crate::tool::ToolSpec;
use crate::types::message::repairs::Repair;
use crate::types::message::{
    AssistantMessage, Content, Media, Message, Part, ToolCall, ToolResult, UserMessage,
};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    extra: Fields,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Entries<ChatMessage<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(client: &'a Client, mut request: Request<'a>) -> Result<Self, ModelError> {
        let settings = client.settings();
        // Without its tools, any model can be bound to the schema.
        let mut toolless = request;
        toolless.tools = &[];
        if request.is_correction
            && settings.output_schema(request).is_none()
            && settings.output_schema(toolless).is_some()
        {
            request = toolless;
        }
        let tools = request.tools.iter().map(|tool| Tool::new(tool, settings));
        Ok(Self {
            model: &settings.model,
            stream: true,
            extra: fields(settings, request),
            tools: tools.collect::<Result<_, _>>()?,
            messages: Entries::new(client, request, |part| entries(part, request, client.name()))
                .led_by(non_blank(request.system).map(|content| ChatMessage::System { content })),
        })
    }
}

fn fields(settings: &Settings, request: Request<'_>) -> Fields {
    let mut fields = settings.extra_fields(!request.tools.is_empty());
    if !request.has(Repair::NoStreamOptions) {
        fields.suggest("stream_options", json!({ "include_usage": true }));
    }
    if let Some(limit) = fields.get("max_completion_tokens").cloned() {
        if request.has(Repair::OnlyMaxTokens) {
            fields.values.remove("max_completion_tokens");
            fields.suggest("max_tokens", limit);
        } else if !(settings.is_openais()
            || settings.is_on_azure()
            || request.has(Repair::OnlyMaxCompletionTokens))
        {
            fields.suggest("max_tokens", limit);
        }
    }
    if !matches!(settings.family(), Family::Claude(..)) {
        settings.ask_openai_for_caching(&mut fields, request, false);
    } else if settings.caches(request, true) {
        // Claude caches nothing unasked, also behind OpenRouter.
        fields.suggest("cache_control.type", "ephemeral");
        if settings.long_caching {
            fields.suggest("cache_control.ttl", "1h");
        }
    }
    if let Some(schema) = settings.output_schema(request) {
        let schema = json!({ "name": "answer", "strict": true, "schema": schema });
        fields.suggest("response_format", json!({ "type": "json_schema", "json_schema": schema }));
    }
    fields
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
        content: Contents<'a>,
    },
    Assistant {
        content: Option<Contents<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning: Option<&'a str>,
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
enum Contents<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: Cow<'a, str>,
    },
    ImageUrl {
        image_url: Image<'a>,
    },
    File {
        file: File<'a>,
    },
    /// Mistral's.
    Thinking {
        thinking: Vec<Block<'a>>,
    },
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

fn entries<'a>(messages: &'a [Message], request: Request<'_>, model: &str) -> Vec<ChatMessage<'a>> {
    let mut entries = Vec::with_capacity(messages.len());
    // A tool message holds only text, and nothing may stand between those of one reply.
    let mut media = Vec::new();
    let mut ids = Vec::new().into_iter();
    let mut messages = messages.iter().peekable();
    while let Some(message) = messages.next() {
        match message {
            Message::User(UserMessage { content }) => {
                entries.push(ChatMessage::User { content: prompt(content) })
            }
            Message::Assistant(reply) => {
                let is_own = request.is_in_series(reply, model);
                let calls = Vec::from_iter(reply.calls().map(|it| call(it, is_own, request)));
                ids = Vec::from_iter(calls.iter().map(|call| call.id)).into_iter();
                entries.extend(assistant(reply, calls, is_own, request));
            }
            Message::Tool(result) => {
                let content = http::marked_text(result);
                let tool_call_id = ids.next().unwrap_or(&result.call_id);
                entries.push(ChatMessage::Tool { tool_call_id, content });
                media.extend(labelled_media(result));
            }
        }
        if !media.is_empty() && !matches!(messages.peek(), Some(Message::Tool(_))) {
            entries
                .push(ChatMessage::User { content: Contents::Blocks(std::mem::take(&mut media)) });
        }
    }
    entries
}

fn prompt(content: &[Content]) -> Contents<'_> {
    if pieces_or(content, EMPTY_PROMPT).any(Piece::is_media) {
        Contents::Blocks(pieces_or(content, EMPTY_PROMPT).map(Block::from).collect())
    } else {
        Contents::Text(http::text_of(pieces_or(content, EMPTY_PROMPT)))
    }
}

fn call<'a>(call: &'a ToolCall, is_own: bool, request: Request<'_>) -> Call<'a> {
    let native = |field| call.native.as_ref().filter(|_| is_own)?.get(field);
    let own_id = native("id").and_then(Value::as_str).filter(|_| !request.has(Repair::ShortIds));
    Call {
        id: own_id.unwrap_or(&call.id),
        function: Invocation { name: http::call_name(call), arguments: http::arguments(call) },
        extra_content: native("extra_content"),
    }
}

/// Thinking goes back in the form in which it came.
fn assistant<'a>(
    reply: &'a AssistantMessage,
    tool_calls: Vec<Call<'a>>,
    is_own: bool,
    request: Request<'_>,
) -> Option<ChatMessage<'a>> {
    let native = |field: &str| {
        reply.parts.iter().filter(|_| is_own).find_map(|part| match part {
            Part::Native(native) => native.get(field),
            _ => None,
        })
    };
    let thinking = |form| native(form).and_then(Value::as_str);
    let mut text = Cow::Borrowed("");
    for part in &reply.parts {
        if let Part::Text(more) = part {
            text += more.as_str();
        }
    }
    let text = non_blank(&text).is_some().then_some(text);
    if text.is_none() && tool_calls.is_empty() {
        return None;
    }
    let content = match (thinking("think"), thinking("thinking")) {
        (Some(thinking), _) => {
            Some(Contents::Text((think_tags::around(thinking) + &text.unwrap_or_default()).into()))
        }
        (None, Some(thinking)) => {
            let thinking =
                Block::Thinking { thinking: vec![Block::Text { text: thinking.into() }] };
            Some(Contents::Blocks(
                [thinking].into_iter().chain(text.map(|text| Block::Text { text })).collect(),
            ))
        }
        (None, None) => text.map(Contents::Text),
    };
    // Kimi takes an empty one for none.
    let blank = (request.has(Repair::BlankReasoning) && !tool_calls.is_empty()).then_some(" ");
    Some(ChatMessage::Assistant {
        content,
        reasoning_content: thinking("reasoning_content").or(blank),
        reasoning: thinking("reasoning"),
        reasoning_details: native("reasoning_details"),
        tool_calls,
    })
}

fn labelled_media(result: &ToolResult) -> impl Iterator<Item = Block<'_>> {
    let media = pieces_or(&result.content, EMPTY_RESULT).filter(|piece| piece.is_media());
    media.flat_map(|piece| [Block::Text { text: piece.label(result).into() }, piece.into()])
}
