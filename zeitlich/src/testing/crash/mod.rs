//! Crashing a user's agent at every step, and comparing each run with an undisturbed one.

mod compare;
mod conversation;
mod injector;
mod inventory;
mod order;
mod point;
mod trial;

use std::collections::BTreeSet;
use std::fmt;

use injector::Disturbance;
use order::Order;
pub use trial::Trial;

use crate::agent::Agent;
use crate::types::Exit;

/// All orders of four steps.
const MOST_ORDERS: usize = 24;

/// Runs an agent or a workflow undisturbed, then once for each point at which it can crash, and compares.
///
/// `setup` makes a fresh world for each of those runs. The run is crashed and resumed after the
/// commit that begins each step, at the first eight awaits at which the step really waits, and
/// between its work and the commit of its result. It must then have the same exit, answer, state,
/// [effects](Trial::effects), files and live sandboxes.
///
/// A [`Trial`] can be a whole conversation, with further messages, waits and redeploys. Every step of
/// each of its runs is crashed then.
///
/// A crash in a call that is not `idempotent` leaves its outcome unknown, and the model may then
/// rightly go another way. Such a run must still end, leak nothing, and have no effect more often
/// than the undisturbed one. The same holds for a workflow that has a race.
///
/// A workflow's parallel steps are also made to finish in up to 24 other orders, and in reverse.
///
/// ```
/// use zeitlich::prelude::*;
/// use zeitlich::serde_json::json;
/// use zeitlich::testing::{Answer, ScriptedModel, Trial, crash_test};
///
/// agent! { Scribe { system: "You write.", tools: [FileWrite], sandbox: InMemory } }
///
/// # #[tokio::main] async fn main() {
/// let report = crash_test::<Scribe>(async || {
///     let write = Answer::call("FileWrite", json!({"path": "a.txt", "content": "Hello"}));
///     let model = ScriptedModel::new([write, Answer::text("Written.")]);
///     Trial::new(Runtime::builder().model(model).provider(InMemory::new()), "Write a.txt.")
/// })
/// .await
/// .unwrap();
/// assert!(report.crashes >= 10);
/// # }
/// ```
///
/// # Errors
///
/// At the first crash that makes a difference. Also if the undisturbed run fails, stalls or differs
/// from a second one, since there is then nothing to compare with.
pub async fn crash_test<A: Agent>(
    mut setup: impl AsyncFnMut() -> Trial,
) -> Result<CrashReport, CrashFailure> {
    let undisturbed =
        setup().await.run::<A>(Disturbance::None).await.map_err(CrashFailure::undisturbed)?;
    if let Some(run) = undisturbed.runs.iter().find(|run| run.exit.failure().is_some()) {
        return Err(CrashFailure::undisturbed(format!("it {}", run.exit)));
    }
    let again =
        setup().await.run::<A>(Disturbance::None).await.map_err(CrashFailure::undisturbed)?;
    if let Some(differences) = compare::differences(&undisturbed, &again) {
        return Err(CrashFailure(format!(
            "two runs without a crash differ:{differences}\nhelp: make all that a run changes anew \
             in each `setup`, and keep times and random ids out of what is compared"
        )));
    }

    let exit = undisturbed.runs.last().map_or(Exit::Completed, |last| last.exit.clone());
    let mut report = CrashReport { exit, crashes: 0, orders: 0, unknown: BTreeSet::new() };
    for point in &undisturbed.points {
        let crashed =
            setup().await.run::<A>(Disturbance::Crash(point.clone())).await.map_err(|why| {
                CrashFailure(format!("the run that was to crash {point} cannot be finished: {why}"))
            })?;
        if let Some(differences) = compare::differences(&undisturbed, &crashed) {
            let help = compare::help(point, &crashed);
            return Err(CrashFailure(format!(
                "a crash {point} makes a difference:{differences}\nhelp: {help}"
            )));
        }
        report.crashes += usize::from(crashed.has_crashed);
        report.unknown.extend(crashed.unknown);
    }
    let has_workflow =
        undisturbed.points.iter().any(|point| point.step.kind == point::StepKind::Code);
    let orders = [Order::Reversed].into_iter().chain((0..MOST_ORDERS).map(Order::Numbered));
    for order in orders.filter(|_| has_workflow) {
        let mut found = None;
        // Too few steps may have been side by side only because some began late.
        for rest in order::RESTS {
            let tried =
                setup().await.run::<A>(Disturbance::Order(order, rest)).await.map_err(|why| {
                    CrashFailure(format!(
                        "with its steps in another order, the run cannot be finished: {why}"
                    ))
                })?;
            found = tried.order.clone().map(|first| (first, tried));
            if found.is_some() {
                break;
            }
        }
        let Some((first, reordered)) = found else { break };
        if let Some(differences) = compare::differences(&undisturbed, &reordered) {
            return Err(CrashFailure(format!(
                "it makes a difference when these steps finish before those beside them: {}{differences}\n\
                 help: take the values of parallel steps from `flow.all`, which keeps their order",
                first.join(", ")
            )));
        }
        report.orders += 1;
    }
    Ok(report)
}

/// What a [`crash_test`] that passed has seen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrashReport {
    /// How the undisturbed run ended. Of a conversation, that is the last.
    pub exit: Exit,
    /// How many runs were crashed and resumed.
    pub crashes: usize,
    /// How many runs had a workflow's parallel steps finish in a chosen order.
    pub orders: usize,
    /// The tools whose outcome a crash left unknown, so that their effect may be missing.
    pub unknown: BTreeSet<String>,
}

/// Why a [`crash_test`] failed: where the run crashed, what differed, and what to do about it.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct CrashFailure(String);

impl CrashFailure {
    fn undisturbed(why: impl fmt::Display) -> Self {
        Self(format!("the run does not work even without a crash: {why}"))
    }
}

/// The same as `Display`, since this is what `unwrap` and a test's `?` print.
impl fmt::Debug for CrashFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
