//! Asking the model for a reply.

use std::borrow::Cow;

use tokio_util::sync::CancellationToken;

use super::compaction::Window;
use super::model_request::{Occasion, request};
use super::reply::{self, OfferedTools, Turn};
use super::{Fault, Finished, Scope, hooks};
use crate::hook::Draft;
use crate::model::{ModelErrorKind, Request};
use crate::session::{StepId, StepResult};

pub(super) async fn ask(
    scope: &Scope,
    step: StepId,
    turn: Turn,
    cancel: &CancellationToken,
) -> Result<Finished, Fault> {
    if scope.is_over_budget().await? {
        return Ok(StepResult::OverBudget.into());
    }
    let agent = scope.registry.agent(&scope.run.agent)?;
    let (model, policy) =
        (scope.registry.model(&agent.definition, &scope.run)?, &agent.definition.compaction);
    let transcript = scope.transcript();
    let (window, context) = (Window::of(&transcript), scope.context(step, "", None, cancel));
    if let Some(cut) = window.due_cut(policy) {
        return Box::pin(window.compact(scope, agent, &context, cut)).await;
    }

    let disabled = hooks::disabled(agent, &context).await?;
    let specs = agent.specs_without(&disabled);
    let mut draft =
        Draft { system: agent.definition.system_prompt(&scope.run), messages: window.messages() };
    hooks::shape(agent, &mut draft, &context).await?;
    let is_first = turn.number == 1 && scope.depth == 0;
    let occasion = if is_first { Occasion::FirstReply } else { Occasion::Reply };
    let asked = Request::new(&draft.system, &draft.messages, &specs)
        .after_summary(window.summary_mark())
        .with_memo(&transcript.memo, transcript.messages());
    match request(scope, model, asked, occasion).await {
        Ok(reply) => {
            let offer = OfferedTools { agent, specs: Cow::as_ref(&specs), disabled: &disabled };
            Ok(reply::accept(scope, offer, &transcript, model.name(), reply, turn))
        }
        Err(error) if error.kind() == ModelErrorKind::ContextOverflow => {
            match window.cut(policy.keep).or_else(|| window.cut(1)) {
                Some(cut) => Box::pin(window.compact(scope, agent, &context, cut)).await,
                None => window.drop_attachments().ok_or_else(|| error.into()),
            }
        }
        Err(error) => Err(error.into()),
    }
}
