//! Having a person settle a call whose outcome is unknown, where the code has not.
//!
//! What the person says is appended to the thread, and takes the place of the unknown result.

use super::output::Output;
use super::waits::Sent;
use crate::agent::ledger::{Ask, read_result};
use crate::session::StepResult;
use crate::tool::{ToolError, ToolOutput};
use crate::types::Verdict;
use crate::types::{Failure, FailureKind, FlowError, PendingItem, PendingKind};
use crate::util::text::excerpt;

/// None for any other error. Otherwise it adds the decision to `output`, or gives the stall.
pub(super) fn settle(
    output: &mut Output<'_>,
    sent: &Sent,
    error: &FlowError,
) -> Option<Result<(), Box<StepResult>>> {
    let (scope, replay) = (output.scope, output.replay);
    // The code may have put it into words of its own, as with `map_err`.
    let last = replay.ledger.last_unknown().filter(|_| error.step().is_none());
    let error = last.as_ref().unwrap_or(error);
    let name = error.step().filter(|_| error.is_unknown())?;
    let (position, Ask { fits, .. }) =
        (replay.places.get(name)?.result?, replay.ledger.asked(name)?);
    let call = replay.ledger.stored(name)?;
    let (mut reason, mut tries) = (error.message().to_owned(), 0);
    let id = loop {
        let id = scope.item_id(format_args!("u{position}-{tries}"));
        match sent.decision_on(scope, &id).map(|(_, decision)| decision) {
            None | Some(Verdict::TimeUp) => break id,
            Some(Verdict::Approve) => output.begin(call),
            Some(Verdict::Deny(why)) => {
                let why = format!("a person has settled it as failed: {}", why.trim());
                output.answer(&call, Err(ToolError::new(why.trim_end_matches([':', ' ']))));
            }
            Some(Verdict::Answer(text)) => {
                let answer = ToolOutput::text(text);
                if let Err(why) = read_result(&answer.to_json(), fits) {
                    reason = format!("the last answer is not a result of `{}` ({why})", call.name);
                    tries += 1;
                    continue;
                }
                output.answer(&call, Ok(answer));
            }
        }
        return Some(Ok(()));
    };
    let cause = format_args!(
        "the outcome of the step `{name}` is unknown; find out what `{}` did, and then answer the \
         item `{id}` with its result, approve it to call again, or deny it to have the step fail",
        call.name
    );
    let cause = Failure::new(FailureKind::UnknownOutcome, cause);
    // The code may have undone the call, and nothing undoes that.
    let later = replay.effects_after(position);
    if !later.is_empty() {
        let later = excerpt(&later.join("`, `"), 1000).to_string();
        reason = format!(
            "{reason}; the code has since taken `{later}`, whose effects stay whatever you decide"
        );
    }
    let item = PendingItem {
        arguments: call.arguments().to_owned(),
        reason: Some(reason),
        call_id: Some(call.id.clone()),
        ..scope.item(id, PendingKind::Outcome, &call.name)
    };
    Some(Err(Box::new(StepResult::Stalled { cause, items: vec![item] })))
}
