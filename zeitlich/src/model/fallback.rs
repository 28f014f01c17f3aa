use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::cooldown::Cooldown;
use super::{AnyModel, Model, ModelError, ModelErrorKind, Reply, Request, StopReason, Tariff};
use crate::tool::ToolSpec;

/// A list of models, each of which is asked if those before it have failed or refused.
///
/// Every request starts at the top, but passes over a model whose `Retry-After` has not run out.
/// If all fail, the library retries the list as it would one model. The list has its first model's
/// name, and [`Reply::model`] tells which one answered. Clones share their models.
///
/// ```
/// use zeitlich::model::{Fallback, Model};
/// use zeitlich::testing::{Answer, ScriptedModel};
///
/// let [first, second] = ["one", "two"].map(|text| ScriptedModel::new([Answer::text(text)]));
/// assert_eq!(Fallback::new(first).or(second).name(), "scripted");
/// ```
#[derive(Clone)]
pub struct Fallback {
    first: Arc<Candidate>,
    others: Vec<Arc<Candidate>>,
    keeps_refusals: bool,
}

struct Candidate {
    model: Box<dyn AnyModel>,
    cooldown: Cooldown,
}

impl Fallback {
    /// A list that starts with this model.
    pub fn new(first: impl Model) -> Self {
        Self { first: Candidate::new(first), others: Vec::new(), keeps_refusals: false }
    }

    /// Adds a model to the end.
    #[must_use]
    pub fn or(mut self, next: impl Model) -> Self {
        self.others.push(Candidate::new(next));
        self
    }

    /// Takes a model's refusal as the list's reply. Unless set, the next model is asked.
    #[must_use]
    pub fn keep_refusals(self) -> Self {
        Self { keeps_refusals: true, ..self }
    }

    fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        [&self.first].into_iter().chain(&self.others).map(Arc::as_ref)
    }
}

impl Candidate {
    fn new(model: impl Model) -> Arc<Self> {
        Arc::new(Self { model: Box::new(model), cooldown: Cooldown::default() })
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let name = self.model.name();
        self.cooldown.check(name, Duration::ZERO)?;
        let mut reply = self.model.reply(request).await.map_err(|mut error| {
            if let Some(wait) = error.retry_after() {
                self.cooldown.extend(wait);
            }
            for paid in &mut error.attempt.wasted {
                paid.model.get_or_insert_with(|| name.to_owned());
            }
            error
        })?;
        reply.model.get_or_insert_with(|| name.to_owned());
        Ok(reply)
    }
}

impl Model for Fallback {
    fn name(&self) -> &str {
        self.first.model.name()
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        self.candidates().try_for_each(|candidate| candidate.model.check(tools))
    }

    fn context_window(&self) -> Option<u64> {
        self.first.model.context_window()
    }

    fn __tariffs(&self) -> Vec<Tariff<'_>> {
        self.candidates().flat_map(|candidate| candidate.model.tariffs()).collect()
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let (mut errors, mut refusal, mut wasted) = (Vec::new(), None::<Reply>, Vec::new());
        for candidate in self.candidates() {
            if let Some(cause) = errors.last() {
                request.start_over(cause);
            }
            let is_last = errors.len() == self.others.len();
            let mut request = request;
            request.has_fallback |= !is_last;
            match candidate.reply(request).await {
                Ok(mut reply)
                    if reply.stop == StopReason::Refused && !self.keeps_refusals && !is_last =>
                {
                    let error = ModelError::new(ModelErrorKind::Rejected, reply.why_refused());
                    errors.push(error);
                    wasted.append(&mut reply.exchange.wasted);
                    wasted.extend(refusal.replace(reply).iter().flat_map(Reply::paid));
                }
                Ok(mut reply) => {
                    wasted.extend(refusal.iter().flat_map(Reply::paid));
                    reply.exchange.wasted.extend(wasted);
                    return Ok(reply);
                }
                Err(mut error) => {
                    wasted.append(&mut error.attempt.wasted);
                    errors.push(error);
                }
            }
        }
        // To retry the list would pay for the refusal again.
        let Some(mut refusal) = refusal else { return Err(combine(&errors).after_wasting(wasted)) };
        refusal.exchange.wasted = wasted;
        Ok(refusal)
    }
}

/// One error with all the messages, of the kind that leaves the run the most hope. The first
/// error of that kind is its source.
fn combine(errors: &[ModelError]) -> ModelError {
    let kinds = errors.iter().map(ModelError::kind);
    let kind = kinds.min_by_key(|kind| match kind {
        ModelErrorKind::Transient | ModelErrorKind::ContextOverflow => 0,
        ModelErrorKind::Unreachable => 1,
        ModelErrorKind::Configuration => 2,
        ModelErrorKind::Rejected => 3,
    });
    let kind = kind.unwrap_or(ModelErrorKind::Rejected);
    let messages: Vec<_> = errors.iter().map(ToString::to_string).collect();
    let mut error = ModelError::new(kind, messages.join("; then "));
    error.attempt.idle_timeouts =
        errors.iter().map(|it| it.attempt.idle_timeouts).max().unwrap_or(0);
    error.attempt.is_from_service = errors.iter().any(|it| it.attempt.is_from_service);
    error.attempt.is_void = errors.iter().any(|it| it.attempt.is_void);
    if kind == ModelErrorKind::Rejected {
        error.attempt.complaint = errors.iter().find_map(|it| it.attempt.complaint.clone());
    }
    // A model that names no wait may be asked again first, and `None` is the least.
    let mut alike = errors.iter().filter(|error| error.kind() == kind);
    let wait = alike.clone().map(ModelError::retry_after).min().flatten();
    let error = match alike.next() {
        Some(first) => {
            error.attempt.request_id.clone_from(&first.attempt.request_id);
            error.with_source(first.clone())
        }
        None => error,
    };
    match wait {
        Some(wait) => error.with_retry_after(wait),
        None => error,
    }
}

impl fmt::Debug for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.candidates().map(|candidate| candidate.model.name()).collect();
        f.debug_tuple("Fallback").field(&names).finish()
    }
}
