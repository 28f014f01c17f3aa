//! What a server has asked during one call, and what it has been told. It is stored with each wait.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::question::{self, Question};
use crate::tool::wait::Wait;
use crate::tool::{Effect, ToolError};
use crate::util::secrets::Secrets;

/// With a deadline, nobody has to be there for a server to ask for ever.
const MAX_WAITS: u32 = 32;
/// The session holds it, once for each wait.
const MAX_BYTES: usize = 256 << 10;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Dialogue {
    /// Without a decision yet. The call waits for the first.
    pub(super) open: VecDeque<(Occasion, Question)>,
    /// For the next request, by the server's keys.
    pub(super) responses: Map<String, Value>,
    request_state: Option<String>,
    /// All that was asked, with the responses. A repeat of the call gets them again.
    pub(super) answered: Vec<(Question, Value)>,
    /// Those of them that `input_required` results have not asked for again yet.
    to_repeat: Vec<(Question, Value)>,
    waits: u32,
    /// Whether the server has begun the call, in any attempt.
    pub(super) was_begun: bool,
}

/// How a server has asked.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Occasion {
    /// Under this key of an `input_required` result. Any process can send the response.
    Result(String),
    /// In an error, as a condition for the request.
    Error,
    /// Within a request, which stays open for the response.
    Request,
}

impl Dialogue {
    /// That of a call which begins again, and has these responses from before.
    pub(super) fn repeating(answered: Vec<(Question, Value)>) -> Self {
        Self { to_repeat: answered.clone(), answered, ..Self::default() }
    }

    pub(super) fn start_over(&mut self) {
        *self = Self { waits: self.waits, ..Self::repeating(std::mem::take(&mut self.answered)) };
    }

    pub(super) fn has_request_state(&self) -> bool {
        self.request_state.is_some()
    }

    /// Takes in an `input_required` result. The error says what cannot be given.
    pub(super) fn read_result(&mut self, result: &Value) -> Result<(), &'static str> {
        self.was_begun = true;
        self.responses.clear();
        self.request_state = result["requestState"].as_str().map(str::to_owned);
        for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
            if request["method"] != question::METHOD {
                return Err("a model's reply or a list of roots");
            }
            let question = Question::read(&request["params"])?;
            let earlier = self.to_repeat.extract_if(.., |(it, _)| *it == question).next();
            match earlier {
                Some((_, response)) => drop(self.responses.insert(key.clone(), response)),
                None => self.open.push_back((Occasion::Result(key.clone()), question)),
            }
        }
        if self.open.is_empty() && self.responses.is_empty() && self.request_state.is_none() {
            return Err("input that it does not name");
        }
        Ok(())
    }

    /// The same for the data of an error that asks for visits.
    pub(super) fn read_error(&mut self, data: &Value) -> Result<(), &'static str> {
        for params in data["elicitations"].as_array().into_iter().flatten() {
            self.open.push_back((Occasion::Error, Question::read(params)?));
        }
        if self.open.is_empty() { Err("a visit that it does not name") } else { Ok(()) }
    }

    /// `params`, with what the server needs to go on.
    pub(super) fn added_to(&self, mut params: Value) -> Value {
        if !self.responses.is_empty() {
            params["inputResponses"] = json!(self.responses);
        }
        if let Some(state) = &self.request_state {
            params["requestState"] = json!(state);
        }
        params
    }

    /// The error that makes the call wait, and come back with this dialogue.
    pub(super) fn wait(mut self, wait: Wait, keys: &Secrets) -> ToolError {
        self.waits += 1;
        let progress = json!(self).to_string();
        if keys.redact(&progress) != progress {
            return ToolError::new(
                "the call was given up, since its server's question holds the caller's key, which is \
                 never stored",
            );
        }
        if self.waits > MAX_WAITS || progress.len() > MAX_BYTES {
            return ToolError::new(format_args!(
                "the call was given up, since its server asks more than {MAX_WAITS} times or in more \
                 than {} KiB",
                MAX_BYTES >> 10
            ));
        }
        let wait = Wait { progress: Some(progress), ..wait };
        ToolError::with_effect(Effect::Wait(Box::new(wait)), "the call waits for a person")
    }
}
