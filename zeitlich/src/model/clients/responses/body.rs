//! A request's body, which borrows from the thread.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::model::http::{
    Client, EMPTY_PROMPT, EMPTY_RESULT, Entries, Family, Fields, Piece, Settings, non_blank,
    pieces_or,
};
use crate::model::{ModelError, Request, SchemaStyle, http};
use crate::types::message::repairs::Repair;
use crate::types::message::{AssistantMessage, Media, Message, Part, ToolResult, UserMessage};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    extra: Fields,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Entries<Item<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(client: &'a Client, request: Request<'a>) -> Result<Self, ModelError> {
        let settings = client.settings();
        let strict = settings.schema_style == SchemaStyle::Closed;
        let tools = request.tools.iter().map(|tool| {
            let (name, description) = (tool.name(), tool.description());
            Ok(Tool::Function { name, description, parameters: settings.schema(tool)?, strict })
        });
        let search = settings.searches(request).then_some(Tool::WebSearch);
        // From 6.2 on, GPT reads `instructions` after the input, and so never from its cache.
        let system_leads = match settings.family() {
            Family::Gpt(major, minor) => (major, minor) >= (6, 2),
            _ => settings.is_on_azure(),
        };
        let system = non_blank(request.system);
        let developer = |text: &'a str| Item::message("developer", Contents::Text(text.into()));
        Ok(Self {
            model: &settings.model,
            stream: true,
            extra: fields(settings, request),
            tools: tools.chain(search.map(Ok)).collect::<Result<_, ModelError>>()?,
            instructions: system.filter(|_| !system_leads),
            input: Entries::new(client, request, |part| items(part, request, client.name()))
                .led_by(system.filter(|_| system_leads).map(developer)),
        })
    }
}

fn fields(settings: &Settings, request: Request<'_>) -> Fields {
    let mut fields = settings.extra_fields(!request.tools.is_empty());
    settings.ask_openai_for_caching(&mut fields, request, true);
    let reasons =
        matches!(settings.family(), Family::Gpt(5.., _)) || fields.get("reasoning").is_some();
    if reasons && !request.has(Repair::NoThinkingText) {
        fields.suggest("reasoning.summary", "auto");
    }
    if let Some(schema) = settings.output_schema(request) {
        let format =
            json!({ "type": "json_schema", "name": "answer", "strict": true, "schema": schema });
        fields.suggest("text.format", format);
    }
    fields
}

fn items<'a>(messages: &'a [Message], request: Request<'_>, model: &str) -> Vec<Item<'a>> {
    let mut input = Vec::with_capacity(messages.len());
    for message in messages {
        match message {
            Message::User(UserMessage { content }) => {
                let content = pieces_or(content, EMPTY_PROMPT).map(Block::from).collect();
                input.push(Item::message("user", Contents::Blocks(content)));
            }
            Message::Assistant(reply) => {
                add_reply(&mut input, reply, request.is_in_series(reply, model))
            }
            Message::Tool(result) => input.push(output(result)),
        }
    }
    input
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function {
        name: &'a str,
        description: &'a str,
        parameters: Cow<'a, Value>,
        /// Always sent, since the service takes its absence for `true`.
        strict: bool,
    },
    WebSearch,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Contents<'a>,
        #[serde(flatten)]
        native: Option<&'a Value>,
    },
    FunctionCall {
        call_id: &'a str,
        name: Cow<'a, str>,
        #[serde(serialize_with = "http::json_text")]
        arguments: Cow<'a, RawValue>,
        #[serde(flatten)]
        native: Option<&'a Value>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Contents<'a>,
    },
    #[serde(untagged)]
    Native(&'a Value),
}

impl<'a> Item<'a> {
    fn message(role: &'static str, content: Contents<'a>) -> Self {
        Self::Message { role, content, native: None }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Contents<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    InputText {
        text: Cow<'a, str>,
    },
    InputImage {
        #[serde(serialize_with = "http::data_url")]
        image_url: &'a Media,
        detail: &'static str,
    },
    InputFile {
        filename: Cow<'a, str>,
        #[serde(serialize_with = "http::data_url")]
        file_data: &'a Media,
    },
    OutputText {
        text: &'a str,
        annotations: [(); 0],
    },
}

impl<'a> From<Piece<'a>> for Block<'a> {
    fn from(piece: Piece<'a>) -> Self {
        match piece {
            Piece::Image(image_url) => Self::InputImage { image_url, detail: "auto" },
            Piece::Pdf { name, pdf } => {
                Self::InputFile { filename: http::pdf_name(name), file_data: pdf }
            }
            text => Self::InputText { text: text.as_text() },
        }
    }
}

fn output(result: &ToolResult) -> Item<'_> {
    let pieces = || pieces_or(&result.content, EMPTY_RESULT);
    let output = if pieces().any(Piece::is_media) {
        let flag = result.is_error.then_some(Piece::Text(http::ERROR_MARK));
        Contents::Blocks(flag.into_iter().chain(pieces()).map(Block::from).collect())
    } else {
        Contents::Text(http::marked_text(result))
    };
    Item::FunctionCallOutput { call_id: &result.call_id, output }
}

/// The service refuses reasoning without the item that followed it, and that item's id without the
/// reasoning. Where the reasoning cannot go back, the reply is sent like another model's.
fn add_reply<'a>(input: &mut Vec<Item<'a>>, reply: &'a AssistantMessage, is_in_series: bool) {
    let is_own = is_in_series && !reply.parts.iter().any(is_hollow_reasoning);
    let mut rest = reply.parts.iter().peekable();
    while let Some(part) = rest.next() {
        match part {
            Part::Text(text) => {
                let envelope = rest.next_if(|it| envelope(it).is_some()).and_then(envelope);
                if let native @ Some(_) = envelope.filter(|_| is_own) {
                    let content =
                        Contents::Blocks(vec![Block::OutputText { text, annotations: [] }]);
                    input.push(Item::Message { role: "assistant", content, native });
                } else if non_blank(text).is_some() {
                    input.push(Item::message("assistant", Contents::Text(text.into())));
                }
            }
            Part::Call(call) => input.push(Item::FunctionCall {
                call_id: &call.id,
                name: http::call_name(call),
                arguments: http::arguments(call),
                native: call.native.as_ref().filter(|native| is_own && native.is_object()),
            }),
            Part::Native(item) if is_own && item["type"].is_string() => {
                input.push(Item::Native(item))
            }
            Part::Native(_) => {}
        }
    }
    while input.pop_if(|it| matches!(it, Item::Native(it) if it["type"] == "reasoning")).is_some() {
    }
}

/// What the message whose text is the part before had besides, such as its id and its phase.
fn envelope(part: &Part) -> Option<&Value> {
    let Part::Native(native) = part else { return None };
    native.get("message").filter(|it| it.is_object())
}

/// Reasoning that is only an id, under which the service has stored nothing.
fn is_hollow_reasoning(part: &Part) -> bool {
    let Part::Native(item) = part else { return false };
    item["type"] == "reasoning"
        && item["encrypted_content"].is_null()
        && item["content"][0].is_null()
}
