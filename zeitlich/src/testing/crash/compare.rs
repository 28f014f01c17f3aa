//! What counts as a difference between two runs, and what to do about one.

use std::collections::BTreeMap;

use super::point::{CrashPoint, StepKind};
use super::trial::Observed;
use crate::util::text::excerpt;

const MOST_LINES: usize = 20;

/// A line for each difference, if there is any.
pub(super) fn differences(undisturbed: &Observed, other: &Observed) -> Option<String> {
    let mut lines = Vec::from_iter(other.remains.leaked.iter().map(|it| format!("leaked: {it}")));
    let has_raced = undisturbed.has_raced || other.has_raced;
    let goes_same_way = other.unknown.is_empty() && !has_raced;
    let is_several = undisturbed.runs.len() > 1;
    let of_run = |at: usize| if is_several { format!(" {}", at + 1) } else { String::new() };
    let runs = || undisturbed.runs.iter().zip(&other.runs).enumerate();
    for (at, (usual, now)) in runs().map(|(at, (usual, now))| (at, (&usual.exit, &now.exit))) {
        if usual != now && (goes_same_way || now.failure().is_some()) {
            lines.push(format!("the run{} {now}, where the undisturbed one {usual}", of_run(at)));
        }
    }
    let effects = counts(&undisturbed.effects, &other.effects);
    let effects = effects
        .filter(|(_, [usual, now])| goes_same_way || *now > usize::from(has_raced).max(*usual));
    lines.extend(effects.map(|it| miscount("effect", it)));
    if goes_same_way {
        let states = [undisturbed, other].map(|it| it.state.to_string());
        let answers = runs()
            .map(|(at, (usual, now))| (format!("answer{}", of_run(at)), [&usual.text, &now.text]));
        for (what, [usual, now]) in answers.chain([("state".to_owned(), states.each_ref())]) {
            let [was, is] = [usual, now].map(|text| excerpt(text, 300));
            if usual != now {
                lines.push(format!("the {what} is `{is}`, not `{was}`"));
            }
        }
        let (usual, now) = (&undisturbed.remains, &other.remains);
        lines.extend(counts(&usual.files, &now.files).map(|it| miscount("file", it)));
        lines.extend(counts(&usual.alive, &now.alive).map(|it| miscount("alive", it)));
    }
    if lines.len() > MOST_LINES {
        let more = lines.drain(MOST_LINES..).count();
        lines.push(format!("and {more} more"));
    }
    (!lines.is_empty()).then(|| format!("\n- {}", lines.join("\n- ")))
}

/// The entries that are not as often in one list as in the other, with both numbers.
fn counts<'a>(
    usual: &'a [String],
    now: &'a [String],
) -> impl Iterator<Item = (&'a String, [usize; 2])> {
    let mut counts = BTreeMap::<_, [usize; 2]>::new();
    for (side, entries) in [usual, now].into_iter().enumerate() {
        for entry in entries {
            counts.entry(entry).or_default()[side] += 1;
        }
    }
    counts.into_iter().filter(|(_, [usual, now])| usual != now)
}

fn miscount(kind: &str, (entry, counts): (&String, [usize; 2])) -> String {
    let entry = excerpt(entry, 300);
    match counts {
        [0, _] => format!("extra {kind}: {entry}"),
        [_, 0] => format!("missing {kind}: {entry}"),
        [usual, now] => format!("{kind} {now} times, not {usual}: {entry}"),
    }
}

pub(super) fn help(point: &CrashPoint, crashed: &Observed) -> String {
    match (&point.step.kind, crashed.unknown.first()) {
        _ if !crashed.remains.leaked.is_empty() => {
            "a provider that is asked twice under one `SandboxRequest::key` must return what it made \
             the first time; `ProviderSuite` checks that"
                .to_owned()
        }
        (StepKind::Named(_) | StepKind::Code, Some(tool)) => format!(
            "the workflow was told that the outcome of `{tool}` is unknown, and must check before it \
             calls again; or mark the tool `idempotent`, and have it act once for each \
             `CallContext::idempotency_key`"
        ),
        (StepKind::Code, None) => "the code ran again; have it get effects, the time and random values only from its flow".to_owned(),
        (StepKind::Named(_), None) => "the step and the code before it ran again; have an `idempotent` tool act once for each \
             `CallContext::idempotency_key`, and keep effects out of the code".to_owned(),
        (_, Some(tool)) => format!(
            "the model was told that the outcome of `{tool}` is unknown, and must check before it \
             goes on; or mark the tool `idempotent`, and have it act once for each \
             `CallContext::idempotency_key`"
        ),
        (StepKind::Call(tool, _), None) => format!(
            "`{tool}` and the calls beside it ran again, with their hooks; have each act once for \
             each `CallContext::idempotency_key`, or remove `idempotent`"
        ),
        (StepKind::Model(_), None) => {
            "the model was asked again; a script must answer by the thread, not by counting requests"
                .to_owned()
        }
        (StepKind::Hooks | StepKind::Subagent(_) | StepKind::Rewind, None) => {
            "hooks run again after a crash; have each act once for each \
             `CallContext::idempotency_key`"
                .to_owned()
        }
        (StepKind::Sandbox(_) | StepKind::Bookkeeping, None) => {
            "the provider's operation ran again, with any `after_create` hook; make it safe to repeat"
                .to_owned()
        }
    }
}
