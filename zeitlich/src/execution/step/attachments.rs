//! The pictures and documents of prompts, which go on beside a summary that cannot hold them.

use crate::types::message::{Content, Message};

/// How many stay at most, unless the last prompt with any has more.
const MAX_KEPT: usize = 20;

/// Those of the prompts that a summary stands for, oldest first.
pub(super) struct Attachments<'a> {
    all: Vec<&'a Content>,
    left_out: usize,
}

impl<'a> Attachments<'a> {
    /// The model has had no room for the first `dropped`.
    pub(super) fn of(summarised: &'a [Message], dropped: usize) -> Self {
        let (mut all, mut of_last_prompt) = (Vec::new(), 0);
        for message in summarised {
            let Message::User(prompt) = message else { continue };
            let before = all.len();
            all.extend(prompt.content.iter().filter(|it| !matches!(it, Content::Text(_))));
            if all.len() > before {
                of_last_prompt = all.len() - before;
            }
        }
        let left_out = all.len().saturating_sub(MAX_KEPT.max(of_last_prompt)).max(dropped);
        Self { left_out: left_out.min(all.len()), all }
    }

    /// What follows the summary's text.
    pub(super) fn content(&self) -> Vec<Content> {
        let (left_out, kept) = self.all.split_at(self.left_out);
        let mut content = Vec::new();
        if !left_out.is_empty() {
            let newest = left_out.iter().rev().take(MAX_KEPT).copied();
            content.push(Content::Text(format!(
                "[{} of the user's attachments are left out for lack of room, among them: {}. Ask \
                 for one again if you need it.]",
                left_out.len(),
                names(newest)
            )));
        }
        if !kept.is_empty() {
            content.push(Content::Text("[The user attached these earlier]".to_owned()));
            content.extend(kept.iter().copied().cloned());
        }
        content
    }

    /// How many are dropped once the older half of the rest has gone. None if there is no rest.
    pub(super) fn dropping_half(&self) -> Option<usize> {
        (self.kept() > 0).then(|| self.left_out + self.kept().div_ceil(2))
    }

    pub(super) fn kept(&self) -> usize {
        self.all.len() - self.left_out
    }
}

/// What stands for the pictures and documents of a message in the text that is summarised.
pub(super) fn mention(content: &[Content]) -> String {
    match names(content.iter()) {
        names if names.is_empty() => names,
        names => format!(" [attached: {names}]"),
    }
}

fn names<'a>(content: impl Iterator<Item = &'a Content>) -> String {
    let name = |piece: &Content| match piece {
        Content::Text(_) => None,
        Content::Image(_) => Some("a picture".to_owned()),
        Content::Document(document) => Some(format!("the document {:?}", document.name())),
    };
    Vec::from_iter(content.filter_map(name)).join(", ")
}
