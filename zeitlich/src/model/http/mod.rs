//! What the clients of all model services share: settings, HTTP, event streams and errors.
//!
//! A client adds its [`Service`], a request body and an [`Assembler`].

mod advice;
mod attempt_error;
mod client;
mod connection;
mod ending;
mod entries;
mod env;
mod family;
mod fields;
#[cfg(feature = "bedrock")]
mod frames;
#[cfg(any(feature = "openai", feature = "openai-responses"))]
pub(super) mod openai;
mod outgoing;
mod repair;
pub(super) mod schema;
mod service_error;
mod setters;
mod settings;
mod stream;
pub(super) mod token;
#[cfg(any(feature = "anthropic", feature = "gemini"))]
pub(super) mod vertex;

pub(super) use attempt_error::AttemptError;
pub(super) use client::Client;
pub(super) use ending::Ending;
pub(super) use entries::Entries;
pub(super) use env::{missing_key, variable};
pub(super) use family::Family;
pub(super) use fields::{Fields, ask_claude_for_thinking};
pub(super) use outgoing::{
    EMPTY_PROMPT, EMPTY_RESULT, ERROR_MARK, FILLER_REPLY, Piece, arguments, call_name, data_url,
    json_text, marked_text, non_blank, pdf_name, pieces_or, placeholder_tool, text_of,
};
pub(super) use service_error::ServiceError;
pub(super) use setters::shared_setters;
pub(super) use settings::{CloudAccount, Framing, Service, Settings, segment};
pub(super) use stream::{Assembler, PART_SIZE, Progress};

use super::{ModelError, ModelErrorKind};

pub(super) fn misconfigured(message: String) -> ModelError {
    ModelError::new(ModelErrorKind::Configuration, message)
}
