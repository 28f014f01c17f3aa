//! The model clients.

mod anthropic_requests;
mod client;
mod documents;
mod environment;
mod errors;
mod fake;
mod openai_calls;
mod openai_requests;
mod schemas;
mod secrets;
mod stand_in;
mod streams;
mod transport;
mod wire;
