//! Deciding on what a run waits for: by a command, or in place on a terminal.

use std::path::Path;

use serde_json::Value;

use super::approval::{Alike, Always};
use super::{CliError, keyboard, preview, terminal};
use crate::tool::builtin::Question;
use crate::{
    Error, Outcome, PendingItem, PendingKind, RequestErrorKind, RunHandle, RunId, RunInfo, Runtime,
    ThreadId,
};

pub(super) enum Decision {
    Approve,
    /// With the reason, which may be empty.
    Deny(String),
    Answer(String),
}

impl Decision {
    pub(super) async fn send(
        &self,
        runtime: &Runtime,
        run: &RunId,
        item: &str,
    ) -> Result<RunHandle, Error> {
        match self {
            Self::Approve => runtime.approve(run, item).await,
            Self::Deny(reason) => runtime.deny(run, item, reason).await,
            Self::Answer(text) => runtime.answer(run, item, text).await,
        }
    }
}

/// The item that a command is meant for, if it names none.
pub(super) fn only_item(run: &RunInfo, decision: &Decision) -> Result<String, CliError> {
    let fits = |item: &&PendingItem| match decision {
        Decision::Approve => item.kind == PendingKind::Approval,
        Decision::Answer(_) => item.kind == PendingKind::Answer,
        Decision::Deny(_) => true,
    };
    match run.pending.iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok(only.id.clone()),
        [] if run.pending.is_empty() => Err(CliError::request(
            RequestErrorKind::NotPending,
            format!("the run `{}` waits for nothing", run.run_id),
        )),
        [] => Err(CliError::request(
            RequestErrorKind::WrongDecision,
            format!("the run waits for something else:\n{}", list(&run.run_id, &run.pending, None)),
        )),
        _ => Err(CliError::Usage(format!(
            "choose with --item:\n{}",
            list(&run.run_id, &run.pending, None)
        ))),
    }
}

/// Each item with the command that decides it.
pub(super) fn list(run: &RunId, items: &[PendingItem], files: Option<&Path>) -> String {
    let entry = |item: &PendingItem| {
        let command = match item.kind {
            PendingKind::Approval => format!("approve {run}"),
            PendingKind::Answer => format!("answer {run} TEXT"),
            #[expect(unreachable_patterns)]
            _ => return describe(item, files),
        };
        format!("{}  `{command} --item {}`, or `deny`\n", describe(item, files), item.id)
    };
    items.iter().map(entry).collect()
}

fn describe(item: &PendingItem, files: Option<&Path>) -> String {
    let questions = questions(item);
    if questions.is_empty() {
        return preview::describe(item, files);
    }
    questions.iter().map(|question| pose(item, question)).collect()
}

fn pose(item: &PendingItem, question: &Question) -> String {
    let several = if question.multi_select == Some(true) { " (one or more)" } else { "" };
    let options = question.options.iter().flatten();
    let options: String =
        options.map(|it| format!("  - {}: {}\n", it.label, it.description)).collect();
    format!("{} asks: {}{several}\n{options}", item.agent, question.question)
}

fn questions(item: &PendingItem) -> Vec<Question> {
    let arguments = serde_json::from_str::<Value>(&item.arguments).ok();
    let arguments =
        arguments.filter(|_| item.tool == "AskUserQuestion" && item.kind == PendingKind::Answer);
    arguments
        .and_then(|mut it| serde_json::from_value(it["questions"].take()).ok())
        .unwrap_or_default()
}

/// Asks about one item of `outcome`. None at the end of the input, which leaves the run waiting.
pub(super) async fn in_place(
    outcome: &Outcome,
    item: &PendingItem,
    files: Option<&Path>,
    always: &Always,
) -> Option<Decision> {
    match item.kind {
        PendingKind::Approval => approval(item, files, &outcome.thread_id, always).await,
        PendingKind::Answer => answer(item).await.map(Decision::Answer),
        #[expect(unreachable_patterns)]
        _ => None,
    }
}

async fn approval(
    item: &PendingItem,
    files: Option<&Path>,
    thread: &ThreadId,
    always: &Always,
) -> Option<Decision> {
    let alike = Alike::to(&item.tool, &serde_json::from_str(&item.arguments).unwrap_or_default());
    if always.covers(thread, &alike) {
        return Some(Decision::Approve);
    }
    terminal::note_diff(&describe(item, files));
    let prompt = format!("allow? [y, n, a = always allow {}, or why not] ", alike.name());
    loop {
        let line = keyboard::answer(&prompt).await?;
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" => return Some(Decision::Approve),
            "a" | "always" => {
                always.add(thread, alike);
                return Some(Decision::Approve);
            }
            "n" | "no" => return Some(Decision::Deny(String::new())),
            // "Yes, but ..." is neither.
            unclear if unclear.starts_with("yes") => {}
            _ => return Some(Decision::Deny(line)),
        }
    }
}

async fn answer(item: &PendingItem) -> Option<String> {
    const PROMPT: &str = "answer: ";
    let questions = questions(item);
    if questions.len() < 2 {
        terminal::note(describe(item, None));
        return keyboard::answer(PROMPT).await;
    }
    let mut answers = Vec::new();
    for question in &questions {
        terminal::note(pose(item, question));
        answers.push(format!("{} {}", question.question, keyboard::answer(PROMPT).await?));
    }
    Some(answers.join("\n"))
}
