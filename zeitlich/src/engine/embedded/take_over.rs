//! Taking a root that no live driver has, if this process may work on it.

use std::sync::Arc;
use std::time::Duration;

use super::place::Place;
use super::slots::Slot;
use super::work::work;
use super::{Driver, RunGuard};
use crate::engine::Turn;
use crate::error::Error;
use crate::execution::registry::Registry;
use crate::session::{Input, MOST_CRASHES};
use crate::store::{Inherited, Intent, Loss, Need, RunRecord, StoreRetry, TakeOver};
use crate::types::{Exit, Failure, FailureKind, StoreError};

/// How much earlier a run goes on than one with a crash less.
const HEAD_START: Duration = Duration::from_millis(500);

const MAY_BE_LOST: &str = "the database has failed over and the process that had this run is gone, \
    so its newest steps may be lost; check what its calls have done";

pub(super) enum Attempt {
    /// This process has worked on the run.
    Worked,
    /// The run has changed since it was read.
    Outdated,
    NoRoom,
    /// Its files are on another machine.
    Elsewhere(Error),
}

/// `slot` is one that the run has waited for. `tell` hears of waits for the store.
pub(super) async fn attempt(
    guard: RunGuard,
    run: &RunRecord,
    (need, intent): (&Need, Intent),
    (slot, turn): (Option<Slot>, Option<Turn>),
    tell: impl Fn(&StoreError, Duration),
) -> Result<Attempt, Error> {
    let (driver, cancel) = (Arc::clone(&guard.driver), &guard.active.signals.cancel);
    let retry = StoreRetry {
        waits: Arc::clone(&driver.store_waits),
        give_up: guard.active.give_up.clone(),
    };
    // After a cancel the run is read again, and gets a registry that only cleans up.
    let Some(registry) = cancel.run_until_cancelled(driver.registries.for_run(run)).await else {
        return Ok(Attempt::Outdated);
    };
    let registry = registry?;
    registry.check_run(&run.session)?;
    let mut inputs = first_inputs(&driver, run, need, intent);
    let retries = inputs.iter().any(|input| matches!(input, Input::Retry));
    let expires = !retries && run.session.is_stall_overdue(registry.limits.clock.now());
    // Without its model this process would only stall the run, which another can work on.
    if !(expires || run.only_cleans_up()) {
        registry.check_models(run.session.agent())?;
    }
    if let Some(inherited) = retry.run(|| driver.store.inherited(&run.input.nonce), &tell).await? {
        check_shares_no_sandbox(&registry, run, &inherited)?;
    }
    let means = match retry.run(|| driver.place(&registry, run), &tell).await? {
        Place::Here => (registry, driver.settings.machine.clone()),
        Place::Elsewhere(cause) => return Ok(Attempt::Elsewhere(cause)),
        // No provider here is asked about the run's files.
        Place::OutOfReach(cause) => {
            inputs.push(Input::Stall(Failure::new(FailureKind::Sandbox, &cause)));
            (driver.registries.stand_in(cause), None)
        }
    };

    // An end frees more than it takes.
    let needs_slot = !(run.only_cleans_up() || only_meets_deadline(need, intent));
    if let Some(turn) = &turn {
        turn.come().await;
    }
    let slot = slot.or_else(|| needs_slot.then(|| driver.slots.try_take(run)).flatten());
    drop(turn);
    if needs_slot && slot.is_none() {
        return Ok(Attempt::NoRoom);
    }
    let has_crashed = inputs.iter().any(|input| matches!(input, Input::Crashed));
    if has_crashed {
        wait_behind_likelier_causes(run.session.crashes_with_this()).await;
    }
    let (fence, most) = (run.fence(), driver.slots.limits.in_namespace.filter(|_| needs_slot));
    let (run, loss) = match retry.run(|| driver.store.take_over(&fence, most), &tell).await? {
        TakeOver::Taken(run, loss) => (run, loss),
        TakeOver::TooLate => return Ok(Attempt::Outdated),
        TakeOver::NamespaceFull => {
            slot.into_iter().for_each(Slot::namespace_is_full);
            return Ok(Attempt::NoRoom);
        }
    };
    if has_crashed {
        tracing::warn!(
            "taking over the run `{}` from a process that is dead or frozen",
            run.key.id
        );
    }
    inputs.extend(match loss {
        Loss::None => None,
        Loss::Possible => Some(Input::Stall(Failure::new(FailureKind::StoreWentBack, MAY_BE_LOST))),
        Loss::Certain => Some(Input::WentBack),
    });
    work(guard, means, run, inputs).await?;
    Ok(Attempt::Worked)
}

/// A stalled run whose deadline has come is not tried again, as it would be from the queue.
pub(super) fn only_meets_deadline(need: &Need, intent: Intent) -> bool {
    intent != Intent::Resume && matches!(need, Need::Timer(Exit::Stalled(_)))
}

fn first_inputs(driver: &Driver, run: &RunRecord, need: &Need, intent: Intent) -> Vec<Input> {
    let has_crashed = run.driver.as_ref().is_some_and(|last| last != driver.store.driver_id());
    let cause = match intent {
        Intent::Resume => Some(Input::Resumed),
        Intent::Recover | Intent::Watch => has_crashed.then_some(Input::Crashed),
    };
    // A deadline alone does not try the root's stalled steps again.
    let retry = (intent == Intent::Resume || *need == Need::Driver).then_some(Input::Retry);
    [Some(Input::Interrupted), retry, cause].into_iter().flatten().collect()
}

/// All runs of a process die with the one that kills it. Those with the most crashes go first, and
/// chance parts the rest. So the culprit soon kills a process before the others are in it.
async fn wait_behind_likelier_causes(crashes: u32) {
    if (2..MOST_CRASHES).contains(&crashes) {
        let rank = f64::from(MOST_CRASHES - 1 - crashes) + fastrand::f64();
        tokio::time::sleep(HEAD_START.mul_f64(rank)).await;
    }
}

/// The run would work in its original's sandboxes, find what that has made under the same keys, and
/// remove it all at its end.
fn check_shares_no_sandbox(
    registry: &Registry,
    run: &RunRecord,
    inherited: &Inherited,
) -> Result<(), Error> {
    for agent in registry.tree_of(run.session.agent()) {
        let named = agent.definition.outline.provider();
        let provider = named.and_then(|named| registry.providers.get(named.info.id));
        if provider.is_some_and(|it| inherited.shares_files_at(it.manager.as_ref())) {
            let problem = format_args!("the run `{}` has the original's sandboxes", run.key.id);
            return Err(Error::Setup(Inherited::refusal(problem)));
        }
    }
    Ok(())
}
