use crate::types::Usage;
use crate::types::message::Part;

/// A model's whole answer to one [`Request`](super::Request).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// What it wrote, in order.
    pub parts: Vec<Part>,
    /// Why it stopped.
    pub stop: StopReason,
    /// What it cost.
    pub usage: Usage,
    /// The [name](super::Model::name) of the model that wrote it, if the one that was asked passed
    /// the request on, as a [`Fallback`](super::Fallback) does.
    pub model: Option<String>,
    /// The series of its thinking, which is stored with it.
    pub(crate) series: u32,
}

impl Reply {
    /// Puts a reply together.
    pub fn new(parts: Vec<Part>, stop: StopReason, usage: Usage) -> Self {
        Self { parts, stop, usage, model: None, series: 0 }
    }
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// It was done, with or without calls.
    Finished,
    /// It ran out of tokens. None of its calls is run, and the model is asked to go on.
    TokenLimit,
    /// It refused, or a filter stopped it. None of its calls is run.
    Refused,
}
