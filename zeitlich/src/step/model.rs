//! Asking the model for a reply.

use std::sync::atomic::{AtomicBool, Ordering};

use super::reply::{self, Turn};
use super::{Fault, Finished, Scope};
use crate::model::{ModelError, ModelErrorKind, Request};
use crate::{EventKind, Failure, FailureKind};

/// How often to try an address that has never answered this run.
const FIRST_CONTACT_ATTEMPTS: u32 = 3;

pub(super) async fn ask(scope: &Scope, turn: Turn) -> Result<Finished, Fault> {
    let agent = scope.registry.agent(&scope.run.agent)?;
    let model = scope.registry.model(&agent.definition)?;
    let system = agent.definition.system_prompt(&scope.run);
    let transcript = scope.transcript();
    let streamed = AtomicBool::new(false);
    let on_text = |text: &str| {
        streamed.store(true, Ordering::Relaxed);
        scope.emit(|| EventKind::Text(text.to_owned()));
    };
    let request = Request::new(&system, transcript.messages(), &agent.specs).on_text(&on_text);

    let mut failed = 0;
    loop {
        let error = match model.reply(request).await {
            Ok(reply) => {
                return Ok(reply::accept(scope, agent, &transcript, model.name(), reply, turn));
            }
            Err(error) => error,
        };
        failed += 1;
        if streamed.swap(false, Ordering::Relaxed) {
            scope.emit(|| EventKind::DiscardText);
        }
        let first_contact = turn.number == 1 && scope.depth == 0;
        let transient = match error.kind() {
            ModelErrorKind::Unreachable => !first_contact || failed < FIRST_CONTACT_ATTEMPTS,
            kind => kind == ModelErrorKind::Transient,
        };
        if !(transient && scope.back_off(None, failed, &error, error.retry_after()).await) {
            return Err(error.into());
        }
    }
}

impl From<ModelError> for Fault {
    fn from(error: ModelError) -> Self {
        match error.kind() {
            ModelErrorKind::ContextOverflow => Self::fatal(FailureKind::ContextOverflow, error),
            ModelErrorKind::Rejected => Self::fatal(FailureKind::Model, error),
            _ => Failure::new(FailureKind::Model, error).into(),
        }
    }
}
