//! What the clients of all model services share: settings, HTTP, event streams and errors.
//!
//! A client adds its [`Service`], a request body and an [`Assembler`].

mod client;
mod complaint;
mod connection;
mod env;
mod failure;
mod outgoing;
mod retry;
mod setters;
mod settings;
mod stream;

pub(super) use client::Client;
pub(super) use complaint::Complaint;
pub(super) use env::{missing_key, variable};
pub(super) use failure::Failure;
pub(super) use outgoing::{
    EMPTY_PROMPT, EMPTY_RESULT, Piece, arguments, call_name, non_blank, pieces_or, schema,
};
pub(super) use setters::shared_setters;
pub(super) use settings::{Service, Settings};
pub(super) use stream::{Assembler, PART_SIZE, Progress};

use super::{ModelError, ModelErrorKind};

fn misconfigured(message: String) -> ModelError {
    ModelError::new(ModelErrorKind::Configuration, message)
}
