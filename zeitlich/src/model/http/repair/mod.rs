//! Changing a refused request until its service takes it.
//!
//! A refusal costs nothing, and only the service knows for sure what it takes. So the repairs of
//! the [ladder] are tried one at a time. One that changes the complaint has mended something, and
//! the next builds on it. One that does not is dropped. What worked is stored with the reply, and
//! later requests to that model start from there.

mod ladder;
mod media;
mod messages;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use self::ladder::{Fix, LADDER};
use crate::model::error::Complaint;
use crate::model::{ModelError, ModelErrorKind, Reply, Request};
use crate::types::RetryPolicy;
use crate::types::message::Message;
use crate::types::message::repairs::Repairs;

/// The most requests of one attempt. The last has every repair.
const MAX_REQUESTS: usize = 16;

pub(super) struct Repairer<'a, W> {
    model: &'a str,
    request: Request<'a>,
    write: &'a W,
    /// What the thread's replies hold.
    stored: Repairs,
    /// What is being tried.
    trial: Repairs,
    /// One for each complaint so far, from the request's own to that of the latest repairs.
    stages: Vec<Stage>,
    /// The digests of the bodies that were refused.
    refused: Vec<u64>,
    /// The refusal of the request with the most repairs so far.
    deepest: Option<(usize, ModelError)>,
    waits: u32,
}

struct Stage {
    repairs: Repairs,
    error: ModelError,
    complaint: Complaint,
    /// The rungs that have not been tried, with the next one last.
    rungs: Vec<&'static [Fix]>,
}

impl<'a, W: Fn(Request<'_>) -> Result<Vec<u8>, ModelError>> Repairer<'a, W> {
    pub(super) fn new(model: &'a str, request: Request<'a>, write: &'a W) -> Self {
        let stored = stored(model, request.messages);
        let trial = stored.clone();
        Self {
            model,
            request,
            write,
            stored,
            trial,
            stages: Vec::new(),
            refused: Vec::new(),
            deepest: None,
            waits: 0,
        }
    }

    /// The body to send now, which goes on from `so_far` if the reply was paused.
    pub(super) fn body(&self, so_far: Option<&Reply>) -> Result<Vec<u8>, ModelError> {
        self.body_with(&self.trial, so_far)
    }

    fn body_with(&self, repairs: &Repairs, so_far: Option<&Reply>) -> Result<Vec<u8>, ModelError> {
        let (system, messages) = messages::repaired(self.request, repairs);
        let mut request = self.request;
        (request.system, request.messages) = (system, &messages);
        (request.repairs, request.so_far) = (repairs, so_far);
        (self.write)(request)
    }

    /// How long to wait before the same repairs are sent again. Another attempt would start over,
    /// and so might never get past a rate limit.
    pub(super) fn wait_after(&mut self, error: &ModelError) -> Option<Duration> {
        let is_free = error.attempt.idle_timeouts == 0 && !error.attempt.is_void;
        let may_wait = !self.stages.is_empty() && !self.request.has_fallback;
        if !(error.kind() == ModelErrorKind::Transient && is_free && may_wait) {
            return None;
        }
        self.waits += 1;
        let wait = RetryPolicy::new().wait(self.waits, error.retry_after(), 0.0)?;
        self.request.start_over(error);
        Some(wait)
    }

    /// Chooses the repairs to try after `error`, or gives the attempt's error.
    pub(super) fn try_another(&mut self, error: ModelError) -> Result<(), ModelError> {
        let complaint = error.attempt.complaint.clone();
        let Some(complaint) = complaint.filter(|it| !it.asks_for_responses()) else {
            return Err(error);
        };
        self.refused.push(digest(&self.body(None)?));
        match self.stages.iter().position(|stage| stage.complaint.is_like(&complaint)) {
            // What was done since then has only mended its own damage.
            Some(known) => self.stages.truncate(known + 1),
            None => {
                let (repairs, rungs) = (self.trial.clone(), ladder::order(&complaint));
                if self.deepest.as_ref().map_or(0, |(depth, _)| *depth) < self.stages.len() {
                    self.deepest = Some((self.stages.len(), error.clone()));
                }
                self.stages.push(Stage { repairs, error: error.clone(), complaint, rungs });
            }
        }
        let Some(trial) = self.next_trial()? else { return Err(self.last_word().unwrap_or(error)) };
        self.request.start_over(&error);
        self.trial = trial;
        Ok(())
    }

    fn next_trial(&mut self) -> Result<Option<Repairs>, ModelError> {
        while self.refused.len() < MAX_REQUESTS {
            // A stage that leads nowhere may itself be the fault.
            let Some(at) = self.stages.iter().rposition(|it| !it.rungs.is_empty()) else { break };
            self.stages.truncate(at + 1);
            let rung = self.stages[at].rungs.pop().unwrap_or_default();
            let stage = &self.stages[at];
            let is_last = self.refused.len() + 1 == MAX_REQUESTS;
            let mut trial = stage.repairs.clone();
            for fix in if is_last { LADDER[LADDER.len() - 1].fixes } else { rung } {
                self.apply(*fix, stage, &mut trial)?;
            }
            // Most repairs change nothing for a given client and thread.
            if !self.refused.contains(&digest(&self.body_with(&trial, None)?)) {
                return Ok(Some(trial));
            }
        }
        Ok(None)
    }

    fn apply(&self, fix: Fix, stage: &Stage, trial: &mut Repairs) -> Result<(), ModelError> {
        let messages = self.request.messages;
        match fix {
            Fix::Apply(repair) => drop(trial.applied.insert(repair)),
            Fix::DropThinking => {
                let highest = own_repairs(self.model, messages).map(|it| it.series).max();
                trial.series = highest.unwrap_or(0).wrapping_add(1);
            }
            Fix::LeaveOut(which) => trial.left_out.extend(which.marks(messages)),
            Fix::LeaveOutBlamed if stage.complaint.paths.is_empty() => {}
            Fix::LeaveOutBlamed => {
                let body = self.body_with(&stage.repairs, None)?;
                trial.left_out.extend(media::blamed(messages, &body, &stage.complaint.paths));
            }
        }
        Ok(())
    }

    /// The request's own refusal, and the one that no repair has helped with if that is another.
    fn last_word(&self) -> Option<ModelError> {
        let first = &self.stages.first()?.error;
        let Some((_, last)) = &self.deepest else { return Some(first.clone()) };
        let mut error = ModelError::new(last.kind(), format!("{first}; after a repair, {last}"));
        error.attempt.clone_from(&last.attempt);
        Some(error)
    }

    /// What to store with the reply.
    pub(super) fn finish(mut self) -> Repairs {
        self.trial.left_out.retain(|mark| !self.stored.left_out.contains(mark));
        self.trial
    }
}

impl Complaint {
    /// Whether OpenAI says that only its Responses API can serve the request.
    pub(crate) fn asks_for_responses(&self) -> bool {
        let phrases = [
            "use /v1/responses",
            "only supported in v1/responses",
            "'reasoning_effort' does not support 'max'",
        ];
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// Whether the two differ only in their numbers and ids.
    fn is_like(&self, other: &Self) -> bool {
        fn plain(words: &str) -> impl Iterator<Item = &str> {
            words.split_whitespace().filter(|word| !word.contains(|it: char| it.is_ascii_digit()))
        }
        plain(&self.words).eq(plain(&other.words))
    }
}

fn own_repairs<'a>(
    model: &str,
    messages: &'a [Message],
) -> impl DoubleEndedIterator<Item = &'a Repairs> {
    messages.iter().filter_map(move |message| match message {
        Message::Assistant(reply) if reply.is_by(model) => Some(&reply.receipt.as_ref()?.repairs),
        _ => None,
    })
}

/// The repairs of the model's last reply, with all that its replies have left out.
fn stored(model: &str, messages: &[Message]) -> Repairs {
    let mut repairs = own_repairs(model, messages).next_back().cloned().unwrap_or_default();
    for message in messages {
        // Few replies have left anything out, so their names are compared last.
        if let Message::Assistant(reply) = message
            && let Some(receipt) =
                reply.receipt.as_ref().filter(|it| !it.repairs.left_out.is_empty())
            && reply.is_by(model)
        {
            repairs.left_out.extend(&receipt.repairs.left_out);
        }
    }
    repairs
}

fn digest(body: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    body.hash(&mut hasher);
    hasher.finish()
}
