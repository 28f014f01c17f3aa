//! A request's body, which borrows from the thread.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::model::http::{
    Client, EMPTY_PROMPT, EMPTY_RESULT, Entries, Piece, Settings, non_blank, pieces_or,
};
use crate::model::{ModelError, Request, http};
use crate::tool::ToolSpec;
use crate::types::message::{AssistantMessage, Content, Media, Message, Part, UserMessage};

/// For a model whose limit is not known, such as a compatible server's.
const ANSWER_TOKENS: u64 = 16_384;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    /// The default, if the user's is not among the extra fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(flatten)]
    extra: BTreeMap<&'a str, &'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Cacheable<Tool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Cacheable<Block<'a>>>,
    messages: Entries<Turn<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(client: &'a Client, request: Request<'a>) -> Result<Self, ModelError> {
        let settings = client.settings();
        let extra = settings.extra_fields(!request.tools.is_empty());
        let budget = extra.get("thinking").and_then(|thinking| thinking["budget_tokens"].as_u64());
        let max_tokens = http::claude::output_limit(&settings.model)
            .unwrap_or(ANSWER_TOKENS.saturating_add(budget.unwrap_or(0)));
        let placeholder = http::placeholder_tool(request);
        let tools = request.tools.iter().chain(placeholder);
        let tools = tools.map(|tool| Tool::new(tool, settings).map(Cacheable::new));
        let system = non_blank(request.system).map(|text| Cacheable::new(Block::Text { text }));
        Ok(Self {
            model: &settings.model,
            stream: true,
            max_tokens: (!extra.contains_key("max_tokens")).then_some(max_tokens),
            extra,
            tool_choice: placeholder.map(|_| json!({ "type": "none" })),
            tools: tools.collect::<Result<_, _>>()?,
            system: system.into_iter().collect(),
            messages: Entries::new(client, request, |part| turns(part, request, client.name())),
        })
    }

    /// Spends the four marks that a request may have.
    ///
    /// The last but one user turn is where the previous request ended. It needs a mark of its own
    /// because the service looks only 20 blocks back from a mark. User turns hold no thinking.
    pub(super) fn mark_for_caching(&mut self) {
        mark_last(&mut self.tools);
        mark_last(&mut self.system);
        let recent = self.messages.recent.iter_mut().rev();
        for turn in recent.filter(|turn| turn.role == Role::User).take(2) {
            mark_last(&mut turn.content);
        }
    }
}

#[derive(Serialize)]
struct Cacheable<T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CacheControl {
    Ephemeral,
}

impl<T> Cacheable<T> {
    fn new(item: T) -> Self {
        Self { item, cache_control: None }
    }
}

fn mark_last<T>(items: &mut [Cacheable<T>]) {
    if let Some(last) = items.last_mut() {
        last.cache_control = Some(CacheControl::Ephemeral);
    }
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    input_schema: Cow<'a, Value>,
}

impl<'a> Tool<'a> {
    fn new(tool: &'a ToolSpec, settings: &Settings) -> Result<Self, ModelError> {
        let description = non_blank(tool.description());
        Ok(Self { name: tool.name(), description, input_schema: settings.schema(tool)? })
    }
}

#[derive(Serialize)]
struct Turn<'a> {
    role: Role,
    content: Vec<Cacheable<Block<'a>>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        title: &'a str,
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: Cow<'a, str>,
        input: Cow<'a, RawValue>,
    },
    ToolResult {
        tool_use_id: &'a str,
        #[serde(serialize_with = "result_blocks")]
        content: &'a [Content],
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Native(&'a Map<String, Value>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Text { media_type: &'a str, data: &'a str },
}

impl<'a> From<&'a Media> for Source<'a> {
    fn from(media: &'a Media) -> Self {
        Self::Base64 { media_type: media.media_type(), data: media.base64() }
    }
}

impl<'a> From<Piece<'a>> for Block<'a> {
    fn from(piece: Piece<'a>) -> Self {
        match piece {
            Piece::Text(text) => Self::Text { text },
            Piece::Image(image) => Self::Image { source: image.into() },
            Piece::Pdf { name, pdf } => Self::Document { title: name, source: pdf.into() },
            Piece::TextFile { name, text } => Self::Document {
                title: name,
                source: Source::Text { media_type: "text/plain", data: text },
            },
        }
    }
}

fn result_blocks<S: Serializer>(content: &[Content], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(pieces_or(content, EMPTY_RESULT).map(Block::from))
}

/// The thread as alternating turns: all results of a reply must stand in the one turn after it.
fn turns<'a>(messages: &'a [Message], request: Request<'_>, model: &str) -> Vec<Turn<'a>> {
    let mut turns = Vec::<Turn<'a>>::with_capacity(messages.len());
    let mut push = |role, block| match turns.last_mut() {
        Some(turn) if turn.role == role => turn.content.push(Cacheable::new(block)),
        _ => turns.push(Turn { role, content: vec![Cacheable::new(block)] }),
    };
    for message in messages {
        match message {
            Message::User(UserMessage { content }) => {
                for piece in pieces_or(content, EMPTY_PROMPT) {
                    push(Role::User, piece.into());
                }
            }
            Message::Assistant(reply) => {
                let blocks = reply_blocks(reply, request.takes_thinking(reply, model));
                for block in blocks {
                    push(Role::Assistant, block);
                }
            }
            Message::Tool(result) => {
                let block = Block::ToolResult {
                    tool_use_id: &result.call_id,
                    content: &result.content,
                    is_error: result.is_error,
                };
                push(Role::User, block);
            }
        }
    }
    turns
}

fn reply_blocks(reply: &AssistantMessage, with_thinking: bool) -> impl Iterator<Item = Block<'_>> {
    reply.parts.iter().filter_map(move |part| match part {
        Part::Text(text) => non_blank(text).map(|text| Block::Text { text }),
        Part::Call(call) => Some(Block::ToolUse {
            id: &call.id,
            name: http::call_name(call),
            input: http::arguments(call),
        }),
        Part::Native(block) => block.as_object().filter(|_| with_thinking).map(Block::Native),
    })
}
