//! The built-in implementations of [`Model`](super::Model): one for each service's API.

#[cfg(feature = "anthropic")]
pub(super) mod anthropic;
pub(super) mod any_service;
#[cfg(feature = "bedrock")]
pub(super) mod bedrock;
#[cfg(feature = "http-model")]
pub(super) mod custom;
#[cfg(feature = "gemini")]
pub(super) mod gemini;
#[cfg(feature = "openai")]
pub(super) mod openai;
#[cfg(feature = "openai-responses")]
pub(super) mod responses;
