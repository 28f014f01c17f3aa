//! A request's body, which borrows from the thread.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::model::http::{
    Client, EMPTY_PROMPT, EMPTY_RESULT, Entries, Fields, Piece, Settings, non_blank, pieces_or,
    vertex,
};
use crate::model::{ModelError, Request, http};
use crate::tool::ToolSpec;
use crate::types::message::repairs::Repair;
use crate::types::message::{Content, Media, Message, Part, UserMessage};

/// For a model whose limit is not known, such as a compatible server's.
const ANSWER_TOKENS: u64 = 16_384;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    /// Vertex AI has it in the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    stream: bool,
    #[serde(flatten)]
    extra: Fields,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Cacheable<Tool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Cacheable<Block<'a>>>,
    messages: Entries<Turn<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(client: &'a Client, request: Request<'a>) -> Result<Self, ModelError> {
        let settings = client.settings();
        let search = settings.searches(request).then_some(WEB_SEARCH);
        let placeholder = http::placeholder_tool(request).filter(|_| search.is_none());
        let tools = request.tools.iter().chain(placeholder).map(|tool| Tool::new(tool, settings));
        let tools = search.map(Ok).into_iter().chain(tools);
        let mut extra = fields(settings, request);
        if placeholder.is_some() {
            extra.set("tool_choice", json!({ "type": "none" }));
        }
        let is_on_vertex = settings.service.name == vertex::NAME;
        if let Some(version) =
            settings.protocol_headers.get("anthropic-version").filter(|_| is_on_vertex)
        {
            extra.suggest("anthropic_version", version.as_str());
        }
        let mut body = Self {
            model: (!is_on_vertex).then_some(&settings.model),
            stream: true,
            extra,
            tools: tools.map(|tool| tool.map(Cacheable::new)).collect::<Result<_, _>>()?,
            system: Vec::from_iter(non_blank(request.system).map(Block::text).map(Cacheable::new)),
            messages: Entries::new(client, request, |part| turns(part, request, client.name())),
        };
        if settings.caches(request, true) {
            body.mark_for_caching(CacheControl::Ephemeral {
                ttl: settings.long_caching.then_some("1h"),
            });
        }
        if let Some(paused) = request.so_far {
            let content = reply_blocks(&paused.parts, true, true).map(Cacheable::new).collect();
            body.messages.recent.push(Turn { role: Role::Assistant, content });
        }
        Ok(body)
    }

    /// Spends the four marks that a request may have.
    ///
    /// The last but one user turn is where the previous request ended. It needs a mark of its own
    /// because the service looks only 20 blocks back from a mark. User turns hold no thinking.
    fn mark_for_caching(&mut self, mark: CacheControl) {
        mark_last(&mut self.tools, mark);
        mark_last(&mut self.system, mark);
        let recent = self.messages.recent.iter_mut().rev();
        for turn in recent.filter(|turn| turn.role == Role::User).take(2) {
            mark_last(&mut turn.content, mark);
        }
    }
}

/// The service demands a limit.
pub(super) fn max_tokens(settings: &Settings) -> Option<u64> {
    let budget = settings.number("thinking.budget_tokens").unwrap_or(0);
    let limit = settings.number("max_tokens").or(settings.family().output_limit());
    limit.or(Some(ANSWER_TOKENS.saturating_add(budget)))
}

fn fields(settings: &Settings, request: Request<'_>) -> Fields {
    let mut fields = settings.extra_fields(!request.tools.is_empty());
    if fields.get("max_tokens").is_none() {
        fields.set("max_tokens", settings.max_tokens().into());
    }
    http::ask_claude_for_thinking(&mut fields, "thinking", settings.family(), request);
    if let Some(schema) = settings.output_schema(request) {
        fields.suggest("output_config.format", json!({ "type": "json_schema", "schema": schema }));
    }
    fields
}

#[derive(Serialize)]
struct Cacheable<T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CacheControl {
    Ephemeral {
        #[serde(skip_serializing_if = "Option::is_none")]
        ttl: Option<&'static str>,
    },
}

impl<T> Cacheable<T> {
    fn new(item: T) -> Self {
        Self { item, cache_control: None }
    }
}

fn mark_last<T>(items: &mut [Cacheable<T>], mark: CacheControl) {
    if let Some(last) = items.last_mut() {
        last.cache_control = Some(mark);
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Tool<'a> {
    Own {
        name: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        description: Option<&'a str>,
        input_schema: Cow<'a, Value>,
    },
    OfTheService {
        r#type: &'static str,
        name: &'static str,
    },
}

/// The version that every model has, also on Vertex AI, and whose results are always cited.
const WEB_SEARCH: Tool<'static> =
    Tool::OfTheService { r#type: "web_search_20250305", name: "web_search" };

impl<'a> Tool<'a> {
    fn new(tool: &'a ToolSpec, settings: &Settings) -> Result<Self, ModelError> {
        let description = non_blank(tool.description());
        Ok(Self::Own { name: tool.name(), description, input_schema: settings.schema(tool)? })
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
        #[serde(skip_serializing_if = "Option::is_none")]
        citations: Option<&'a Value>,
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

impl<'a> Block<'a> {
    fn text(text: &'a str) -> Self {
        Self::Text { text, citations: None }
    }
}

impl<'a> From<Piece<'a>> for Block<'a> {
    fn from(piece: Piece<'a>) -> Self {
        match piece {
            Piece::Text(text) => Self::text(text),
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
                let with_thinking = request.takes_thinking(reply, model);
                let with_searches = reply.is_by(model) && !request.has(Repair::NoSearches);
                for block in reply_blocks(&reply.parts, with_thinking, with_searches) {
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

fn reply_blocks(
    parts: &[Part],
    with_thinking: bool,
    with_searches: bool,
) -> impl Iterator<Item = Block<'_>> {
    parts.iter().enumerate().filter_map(move |(at, part)| match part {
        Part::Text(text) => {
            // A text's citations are stored in the part after it.
            let citations = match parts.get(at + 1) {
                Some(Part::Native(next)) if with_searches && next["type"].is_null() => {
                    next.get("citations")
                }
                _ => None,
            };
            non_blank(text).map(|text| Block::Text { text, citations })
        }
        Part::Call(call) => Some(Block::ToolUse {
            id: &call.id,
            name: http::call_name(call),
            input: http::arguments(call),
        }),
        Part::Native(block) => {
            let is_search =
                matches!(block["type"].as_str()?, "server_tool_use" | "web_search_tool_result");
            let goes_back = if is_search { with_searches } else { with_thinking };
            block.as_object().filter(|_| goes_back).map(Block::Native)
        }
    })
}
