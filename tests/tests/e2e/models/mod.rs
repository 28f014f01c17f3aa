//! The model clients.

mod anthropic_requests;
#[cfg(feature = "bedrock")]
mod bedrock;
mod client;
mod compatible;
mod conformance;
mod documents;
mod environment;
mod errors;
mod fake;
mod features;
mod fuzz;
mod gemini;
mod in_runs;
mod keep_alives;
mod openai_calls;
mod openai_requests;
mod responses;
mod schemas;
mod sdks;
mod secrets;
pub mod services;
mod settings;
mod stand_in;
mod streams;
mod tokens;
mod transport;
mod wire;
