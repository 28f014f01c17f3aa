//! Choosing the pictures and documents to leave out.

use std::collections::HashSet;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::types::message::{Content, DocumentSource, Message};

/// A piece is new if no reply has followed it.
#[derive(Clone, Copy)]
pub(super) enum Which {
    /// Unlike what a user has attached, the model can get these again.
    OlderPicturesOfTools,
    Older,
    NewDocuments,
    NewPictures,
    All,
}

impl Which {
    pub(super) fn marks(self, messages: &[Message]) -> Vec<u32> {
        let last_reply = messages.iter().rposition(|it| matches!(it, Message::Assistant(_)));
        let (older, new) = messages.split_at(last_reply.unwrap_or(0));
        let is_picture = |piece: &Content| matches!(piece, Content::Image(_));
        match self {
            Self::OlderPicturesOfTools => {
                marks(older.iter().filter(|it| matches!(it, Message::Tool(_))), is_picture)
            }
            Self::Older => marks(older, |_| true),
            Self::NewDocuments => marks(new, |piece| !is_picture(piece)),
            Self::NewPictures => marks(new, is_picture),
            Self::All => marks(messages, |_| true),
        }
    }
}

/// The marks of the pieces that stand at `paths` in a body of Anthropic's form.
pub(super) fn blamed(messages: &[Message], body: &[u8], paths: &[String]) -> Vec<u32> {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let at = |path: &String| body.pointer(&format!("/{}/source/data", path.replace('.', "/")));
    let blamed: HashSet<_> = paths.iter().filter_map(|path| at(path)?.as_str()).collect();
    marks(messages, |piece| data(piece).is_some_and(|data| blamed.contains(data)))
}

fn marks<'a>(
    messages: impl IntoIterator<Item = &'a Message>,
    is_meant: impl Fn(&Content) -> bool,
) -> Vec<u32> {
    let pieces = messages.into_iter().flat_map(marked);
    pieces.filter(|(.., piece)| is_meant(piece)).map(|(_, mark, _)| mark).collect()
}

/// A message's pictures and documents, each after its index and its mark.
///
/// A mark is stored. It holds no position, which a summary would shift. It holds the call's id, so
/// a picture that the model reads again is sent again.
pub(super) fn marked(message: &Message) -> impl Iterator<Item = (usize, u32, &Content)> {
    let content = match message {
        Message::User(prompt) => prompt.content.as_slice(),
        Message::Tool(result) => &result.content,
        Message::Assistant(_) => &[],
    };
    content.iter().enumerate().filter_map(move |(index, piece)| {
        let data = data(piece)?.as_bytes();
        let owner = match message {
            Message::Tool(result) => result.call_id.clone(),
            prompt => prompt.text(),
        };
        let head = format!("{owner} {index} {}", data.len());
        let tail = &data[data.len().saturating_sub(256)..];
        let digest = Sha256::new().chain_update(head).chain_update(tail).finalize();
        Some((index, u32::from_be_bytes(*digest.first_chunk()?), piece))
    })
}

fn data(piece: &Content) -> Option<&str> {
    match piece {
        Content::Text(_) => None,
        Content::Image(image) => Some(image.base64()),
        Content::Document(document) => Some(match document.source() {
            DocumentSource::Pdf(pdf) => pdf.base64(),
            DocumentSource::Text(text) => text,
        }),
    }
}
