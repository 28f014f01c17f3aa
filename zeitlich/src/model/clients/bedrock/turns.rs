//! A thread as alternating turns, within the service's limits on images and documents.

use serde_json::Value;

use super::blocks::{Block, Role, Source, Turn};
use crate::model::http::{
    Client, EMPTY_PROMPT, EMPTY_RESULT, FILLER_REPLY, Piece, non_blank, pieces_or,
};
use crate::model::{Request, http};
use crate::types::message::{
    AssistantMessage, Content, Media, Message, Part, ToolResult, UserMessage,
};

const IMAGES_IN_A_TURN: usize = 20;
const PDFS_IN_A_REQUEST: usize = 5;
/// 4.5 MB, in base64.
const LARGEST_PDF: usize = 6_000_000;

/// Whose model it is. Each takes other things in and beside a result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Maker {
    Anthropic,
    Amazon,
    Meta,
    Other,
}

impl Maker {
    pub(super) fn of(model: &str) -> Self {
        match model {
            // An id has its maker before a dot. The ARN of a profile has neither, and is mostly Claude.
            _ if model.contains("anthropic.") || !model.contains('.') => Self::Anthropic,
            _ if model.contains("amazon.nova") => Self::Amazon,
            _ if model.contains("meta.") => Self::Meta,
            _ => Self::Other,
        }
    }

    fn takes_in_a_result(self, media: Piece<'_>) -> bool {
        match self {
            Self::Anthropic | Self::Meta => true,
            Self::Amazon => matches!(media, Piece::Image(_)),
            Self::Other => false,
        }
    }

    fn takes_beside_results(self, block: &Block<'_>) -> bool {
        match self {
            Self::Anthropic => !matches!(block, Block::Document { .. }),
            Self::Amazon => true,
            Self::Meta | Self::Other => false,
        }
    }
}

pub(super) fn turns<'a>(request: Request<'a>, client: &Client) -> Vec<Turn<'a>> {
    let maker = Maker::of(&client.settings().model);
    let mut writer = Writer {
        maker,
        pdfs: request.messages.iter().flat_map(contents).filter(|it| is_sendable_pdf(it)).count(),
        pdfs_passed: 0,
        images: 0,
    };
    let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
    let groups = request.messages.chunk_by(|a, b| is_reply(a) == is_reply(b));
    let mut turns = Vec::new();
    for group in groups {
        let mut role = Role::User;
        let mut content = Vec::new();
        let mut after_results = Vec::new();
        writer.images = 0;
        for message in group {
            match message {
                Message::User(UserMessage { content: prompt }) => {
                    for piece in pieces_or(prompt, EMPTY_PROMPT) {
                        writer.add(&mut after_results, piece);
                    }
                }
                Message::Tool(result) => content.push(writer.result(result, &mut after_results)),
                Message::Assistant(reply) => {
                    role = Role::Assistant;
                    let with_thinking = request.takes_thinking(reply, client.name());
                    content.extend(reply_blocks(reply, with_thinking && writer.is_as_it_was()));
                }
            }
        }
        if !content.is_empty() && !after_results.iter().all(|it| maker.takes_beside_results(it)) {
            turns.push(Turn { role, content: std::mem::take(&mut content) });
            turns.push(Turn {
                role: Role::Assistant,
                content: vec![Block::Text(FILLER_REPLY.into())],
            });
        }
        content.append(&mut after_results);
        turns.push(Turn { role, content });
    }
    turns
}

fn contents(message: &Message) -> &[Content] {
    match message {
        Message::User(UserMessage { content }) | Message::Tool(ToolResult { content, .. }) => {
            content
        }
        Message::Assistant(_) => &[],
    }
}

fn is_sendable_pdf(content: &Content) -> bool {
    matches!(content, Content::Document(_))
        && pieces_or(std::slice::from_ref(content), "").any(
            |piece| matches!(piece, Piece::Pdf { pdf, .. } if pdf.base64().len() <= LARGEST_PDF),
        )
}

struct Writer {
    maker: Maker,
    /// How many the thread has that are small enough. The newest are sent.
    pdfs: usize,
    pdfs_passed: usize,
    /// In this turn.
    images: usize,
}

impl Writer {
    /// Whether a reply here saw the same documents before it. Thinking is tied to those.
    fn is_as_it_was(&self) -> bool {
        self.pdfs <= PDFS_IN_A_REQUEST || self.pdfs_passed == self.pdfs
    }

    fn add<'a>(&mut self, blocks: &mut Vec<Block<'a>>, piece: Piece<'a>) {
        match piece {
            Piece::Image(image) => blocks.push(self.image(image)),
            Piece::Pdf { name, pdf } => self.add_pdf(blocks, &Value::from(name), pdf),
            text => blocks.push(Block::Text(text.as_text())),
        }
    }

    fn image<'a>(&mut self, image: &'a Media) -> Block<'a> {
        self.images += 1;
        if self.images > IMAGES_IN_A_TURN {
            return Block::Text("(an image that cannot be shown: there are too many)".into());
        }
        let format = image.media_type().trim_start_matches("image/");
        Block::Image { format, source: Source::Bytes(image.base64()) }
    }

    /// The service wants text beside a document, and a unique name of few characters.
    fn add_pdf<'a>(&mut self, blocks: &mut Vec<Block<'a>>, name: &Value, pdf: &'a Media) {
        let left_out =
            |why| Block::Text(format!("(the document {name} cannot be shown: {why})").into());
        if pdf.base64().len() > LARGEST_PDF {
            blocks.push(left_out("it is over 4.5 MB"));
            return;
        }
        self.pdfs_passed += 1;
        if self.pdfs_passed + PDFS_IN_A_REQUEST <= self.pdfs {
            blocks.push(left_out("newer ones have taken its place"));
            return;
        }
        let number = self.pdfs_passed;
        let source = Source::Bytes(pdf.base64());
        blocks.push(Block::Text(format!("Document {number} is {name}:").into()));
        blocks.push(Block::Document { format: "pdf", name: format!("Document {number}"), source });
    }

    fn result<'a>(&mut self, result: &'a ToolResult, following: &mut Vec<Block<'a>>) -> Block<'a> {
        let has_status = matches!(self.maker, Maker::Anthropic | Maker::Amazon);
        let mut content = Vec::new();
        for piece in pieces_or(&result.content, EMPTY_RESULT) {
            if piece.is_media() && !self.maker.takes_in_a_result(piece) {
                following.push(Block::Text(piece.label(result).into()));
                self.add(following, piece);
                content.push(Block::Text(piece.as_text()));
            } else {
                self.add(&mut content, piece);
            }
        }
        if !has_status
            && !pieces_or(&result.content, "")
                .any(|it| it.is_media() && self.maker.takes_in_a_result(it))
        {
            content = vec![Block::Text(http::marked_text(result))];
        } else if !has_status && result.is_error {
            content.insert(0, Block::Text(http::ERROR_MARK.into()));
        }
        let status = (result.is_error && has_status).then_some("error");
        Block::ToolResult { tool_use_id: &result.call_id, content, status }
    }
}

fn reply_blocks(reply: &AssistantMessage, with_thinking: bool) -> impl Iterator<Item = Block<'_>> {
    reply.parts.iter().filter_map(move |part| match part {
        Part::Text(text) => non_blank(text).map(|text| Block::Text(text.into())),
        Part::Call(call) => Some(Block::ToolUse {
            tool_use_id: &call.id,
            name: http::call_name(call),
            input: http::arguments(call),
        }),
        Part::Native(native) => {
            let reasoning = native.get("reasoningContent").filter(|_| with_thinking)?;
            // Models that do not sign their reasoning refuse it, or have no use for it.
            let is_sealed = reasoning["reasoningText"]["signature"].is_string()
                || reasoning["redactedContent"].is_string();
            is_sealed.then_some(Block::ReasoningContent(reasoning))
        }
    })
}
