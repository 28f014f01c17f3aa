//! A request's body, which borrows from the thread.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::http::{
    Client, EMPTY_PROMPT, EMPTY_RESULT, Family, Fields, Piece, Settings, non_blank, pieces_or,
    vertex,
};
use crate::model::{ModelError, Request, http};
use crate::types::message::repairs::Repair;
use crate::types::message::{
    AssistantMessage, IMPORTED_GEMINI, Media, Message, Part, ToolCall, ToolResult, UserMessage,
};

/// What the service takes in place of a signature on a call that it did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";
const GIF: &str = "(an image that cannot be shown: this model reads no GIF)";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Body<'a> {
    #[serde(flatten)]
    extra: Fields,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tools<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Instruction<'a>>,
    contents: Vec<Turn<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(client: &'a Client, request: Request<'a>) -> Result<Self, ModelError> {
        let settings = client.settings();
        let declarations = request.tools.iter().map(|tool| {
            let (name, description) = (tool.name(), tool.description());
            Ok(Declaration { name, description, parameters_json_schema: settings.schema(tool)? })
        });
        let functions = declarations.collect::<Result<Vec<_>, ModelError>>()?;
        let functions = (!functions.is_empty()).then_some(Tools::FunctionDeclarations(functions));
        let search = settings.searches(request).then_some(Tools::GoogleSearch {});
        Ok(Self {
            extra: fields(settings, request),
            tools: functions.into_iter().chain(search).collect(),
            system_instruction: non_blank(request.system)
                .map(|text| Instruction { parts: [Data::Text(text.into())] }),
            contents: turns(request, client),
        })
    }
}

fn fields(settings: &Settings, request: Request<'_>) -> Fields {
    let has_tools = !request.tools.is_empty();
    let mut fields = settings.extra_fields(has_tools);
    let thinks = matches!(settings.family(), Family::Gemini(2, 5..) | Family::Gemini(3.., _));
    if thinks && !request.has(Repair::NoThinkingText) {
        fields.suggest("generationConfig.thinkingConfig.includeThoughts", true);
    }
    if has_tools && settings.searches(request) && settings.service.name != vertex::NAME {
        fields.suggest("toolConfig.includeServerSideToolInvocations", true);
    }
    let is_open = fields.get("generationConfig.responseMimeType").is_none();
    if let Some(schema) = settings.output_schema(request).filter(|_| is_open) {
        fields.suggest("generationConfig.responseMimeType", "application/json");
        fields.suggest("generationConfig.responseJsonSchema", schema);
    }
    if let Some(token) = request.so_far.and_then(|reply| reply.exchange.pause.clone()) {
        fields.set("continuationToken", token);
    }
    fields
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Tools<'a> {
    FunctionDeclarations(Vec<Declaration<'a>>),
    GoogleSearch {},
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: Cow<'a, Value>,
}

#[derive(Serialize)]
struct Instruction<'a> {
    parts: [Data<'a>; 1],
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    parts: Vec<Signed<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Signed<'a> {
    #[serde(flatten)]
    data: Data<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Data<'a> {
    Text(Cow<'a, str>),
    #[serde(rename = "inlineData")]
    Inline {
        mime_type: &'a str,
        data: &'a str,
    },
    FunctionCall(Call<'a>),
    FunctionResponse(Response<'a>),
    #[serde(untagged)]
    Native(&'a Value),
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    name: Cow<'a, str>,
    args: Cow<'a, RawValue>,
}

#[derive(Serialize)]
struct Response<'a> {
    id: &'a str,
    name: Cow<'a, str>,
    response: Outcome<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Data<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome<'a> {
    Output(Cow<'a, str>),
    Error(Cow<'a, str>),
}

impl<'a> From<Data<'a>> for Signed<'a> {
    fn from(data: Data<'a>) -> Self {
        Self { data, thought_signature: None }
    }
}

impl<'a> From<Piece<'a>> for Data<'a> {
    fn from(piece: Piece<'a>) -> Self {
        let inline = |it: &'a Media| Self::Inline { mime_type: it.media_type(), data: it.base64() };
        match piece {
            Piece::Image(media) | Piece::Pdf { pdf: media, .. } => inline(media),
            text => Self::Text(text.as_text()),
        }
    }
}

fn readable(piece: Piece<'_>) -> Piece<'_> {
    match piece {
        Piece::Image(image) if image.media_type() == "image/gif" => Piece::Text(GIF),
        piece => piece,
    }
}

/// The results of a reply make one turn, which holds nothing else.
fn turns<'a>(request: Request<'a>, client: &Client) -> Vec<Turn<'a>> {
    let messages = request.messages;
    // Models before Gemini 3 refuse media within a result.
    let media_follows = client.settings().model.contains("gemini-2");
    let mut turns = Vec::with_capacity(messages.len());
    let mut calls = Vec::new();
    for group in messages.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
        let mut role = "user";
        let mut parts = Vec::new();
        let mut media = Vec::new();
        for (position, message) in group.iter().enumerate() {
            match message {
                Message::User(UserMessage { content }) => {
                    let pieces = pieces_or(content, EMPTY_PROMPT).map(readable);
                    parts.extend(pieces.map(|piece| Signed::from(Data::from(piece))));
                }
                Message::Assistant(reply) => {
                    role = "model";
                    calls = reply.calls().collect();
                    add_reply(&mut parts, reply, request, client.name());
                }
                Message::Tool(result) => {
                    let mut response =
                        response(result, calls.get(position).copied(), media_follows);
                    for piece in pieces(result).filter(|piece| piece.is_media()) {
                        if media_follows {
                            media.extend([Data::Text(piece.label(result).into()), piece.into()]);
                        } else {
                            response.parts.push(piece.into());
                        }
                    }
                    parts.push(Data::FunctionResponse(response).into());
                }
            }
        }
        let media = Turn { role, parts: media.into_iter().map(Signed::from).collect() };
        turns.extend([Turn { role, parts }, media].into_iter().filter(|it| !it.parts.is_empty()));
    }
    turns
}

fn pieces(result: &ToolResult) -> impl Iterator<Item = Piece<'_>> {
    pieces_or(&result.content, EMPTY_RESULT).map(readable)
}

fn response<'a>(
    result: &'a ToolResult,
    call: Option<&'a ToolCall>,
    media_follows: bool,
) -> Response<'a> {
    let text = http::text_of(pieces(result).map(|piece| match piece {
        Piece::Image(_) if !media_follows => Piece::Text("(an image)"),
        Piece::Pdf { .. } if !media_follows => Piece::Text("(a document)"),
        piece => piece,
    }));
    Response {
        id: &result.call_id,
        name: call.map_or("_".into(), http::call_name),
        response: if result.is_error { Outcome::Error(text) } else { Outcome::Output(text) },
        parts: Vec::new(),
    }
}

fn add_reply<'a>(
    parts: &mut Vec<Signed<'a>>,
    reply: &'a AssistantMessage,
    request: Request<'_>,
    model: &str,
) {
    let is_own = request.is_in_series(reply, model);
    let gets_natives = is_own || (reply.model == IMPORTED_GEMINI && request.repairs.series == 0);
    // Of parallel calls, only the first is signed.
    let mut stand_in = (!is_own).then_some(UNSIGNED);
    let mut rest = reply.parts.iter().peekable();
    while let Some(part) = rest.next() {
        match part {
            Part::Text(text) => {
                let signature = rest.next_if(|it| bare_signature(it).is_some());
                let thought_signature = signature.and_then(bare_signature).filter(|_| gets_natives);
                if thought_signature.is_some() || non_blank(text).is_some() {
                    parts.push(Signed { data: Data::Text(text.into()), thought_signature });
                }
            }
            Part::Call(call) => {
                let signature = call.native.as_ref().filter(|_| gets_natives).and_then(|native| {
                    let imported = &native["extra_content"]["google"]["thought_signature"];
                    native["thoughtSignature"].as_str().or(imported.as_str())
                });
                let name = http::call_name(call);
                let args = http::arguments(call);
                let data = Data::FunctionCall(Call { id: &call.id, name, args });
                parts.push(Signed { data, thought_signature: signature.or(stand_in.take()) });
            }
            Part::Native(native) if gets_natives && native.is_object() => {
                parts.push(Data::Native(native).into());
            }
            Part::Native(_) => {}
        }
    }
}

/// A signature that is stored alone belongs to the text before it.
fn bare_signature(part: &Part) -> Option<&str> {
    let Part::Native(Value::Object(fields)) = part else { return None };
    fields.get("thoughtSignature").filter(|_| fields.len() == 1)?.as_str()
}
