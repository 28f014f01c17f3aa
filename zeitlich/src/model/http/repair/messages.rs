//! The repairs that change messages, and so work for any client.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::media::marked;
use crate::model::Request;
use crate::model::http::{FILLER_REPLY, Piece, non_blank, pieces_or};
use crate::types::message::repairs::{Repair, Repairs};
use crate::types::message::{AssistantMessage, Content, Message, Part, UserMessage};
use crate::util::text::hex;

/// The system prompt and the messages. With no such repair, nothing is copied.
pub(super) fn repaired<'a>(
    request: Request<'a>,
    repairs: &Repairs,
) -> (&'a str, Cow<'a, [Message]>) {
    let (mut system, mut messages) = (request.system, Cow::Borrowed(request.messages));
    let has = |repair| repairs.applied.contains(&repair);
    if !repairs.left_out.is_empty() {
        messages.to_mut().iter_mut().for_each(|message| leave_out(message, repairs));
    }
    if has(Repair::ShortIds) {
        messages.to_mut().iter_mut().for_each(shorten_ids);
    }
    if has(Repair::AlternatingRoles) {
        messages = alternating(messages.into_owned()).into();
    }
    if has(Repair::NoSystemRole)
        && let (Some(text), [Message::User(first), ..]) =
            (non_blank(system), &mut messages.to_mut()[..])
    {
        first.content.insert(0, Content::Text(text.to_owned()));
        system = "";
    }
    (system, messages)
}

fn leave_out(message: &mut Message, repairs: &Repairs) {
    let refused = marked(message).filter(|(_, mark, _)| repairs.left_out.contains(mark));
    let notes = Vec::from_iter(refused.map(|(index, _, piece)| {
        let what = match piece {
            Content::Document(document) => format!("the document {:?}", document.name()),
            _ => "this picture".to_owned(),
        };
        (index, Content::left_out(&format!("the model's service refused a request with {what}")))
    }));
    let content = match message {
        Message::User(prompt) => &mut prompt.content,
        Message::Tool(result) => &mut result.content,
        Message::Assistant(_) => return,
    };
    for (index, note) in notes {
        content[index] = note;
    }
}

/// As the chat templates of Mistral's models demand.
fn shorten_ids(message: &mut Message) {
    let shorten = |id: &mut String| {
        if id.len() != 9 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            *id = hex(&Sha256::digest(&*id));
            id.truncate(9);
        }
    };
    match message {
        Message::User(_) => {}
        Message::Tool(result) => shorten(&mut result.call_id),
        Message::Assistant(reply) => {
            for part in &mut reply.parts {
                if let Part::Call(call) = part {
                    shorten(&mut call.id);
                }
            }
        }
    }
}

/// Joins prompts that follow each other, and puts a short reply between results and a prompt. The
/// results' media become such a prompt, since a client may send them as one.
fn alternating(messages: Vec<Message>) -> Vec<Message> {
    let (mut done, mut prompt) = (Vec::new(), Vec::new());
    let end_prompt = |done: &mut Vec<Message>, prompt: &mut Vec<Content>| {
        if prompt.is_empty() {
            return;
        }
        if matches!(done.last(), Some(Message::Tool(_))) {
            let filler = AssistantMessage::new("", vec![Part::Text(FILLER_REPLY.to_owned())]);
            done.push(Message::Assistant(filler));
        }
        done.push(std::mem::take(prompt).into());
    };
    for message in messages {
        match message {
            Message::User(UserMessage { content }) if content.is_empty() => {
                prompt.push(Content::Text(String::new()));
            }
            Message::User(UserMessage { content }) => prompt.extend(content),
            Message::Tool(mut result) => {
                for index in 0..result.content.len() {
                    let media =
                        pieces_or(&result.content[index..=index], "").find(|it| it.is_media());
                    let Some(media) = media else { continue };
                    let (label, note) = (media.label(&result), Piece::as_text(media).into_owned());
                    let media = std::mem::replace(&mut result.content[index], Content::Text(note));
                    prompt.extend([Content::Text(label), media]);
                }
                done.push(Message::Tool(result));
            }
            reply @ Message::Assistant(_) => {
                end_prompt(&mut done, &mut prompt);
                done.push(reply);
            }
        }
    }
    end_prompt(&mut done, &mut prompt);
    done
}
