//! Deciding on what a run waits for: by a command, or in place on a terminal.

use std::io::{self, IsTerminal};

use serde_json::Value;

use super::{Problem, terminal};
use crate::hook::{Before, HookResult, Hooks, ToolUse};
use crate::letter::Decision;
use crate::tool::CallContext;
use crate::tool::builtin::Question;
use crate::{Error, PendingItem, PendingKind, RunHandle, RunId, RunInfo, Runtime};

/// What `--ask` adds to every agent.
pub(super) struct AskFirst;

impl Hooks for AskFirst {
    async fn before_tool(&self, call: &ToolUse, _: &CallContext) -> HookResult<Before<Value>> {
        let why = || Before::Ask("it may write or execute".to_owned());
        Ok(if call.changes_sandbox || call.is_unrepeatable { why() } else { Before::Run })
    }
}

/// The item that a command is meant for, if it names none.
pub(super) fn only_item(run: &RunInfo, decision: &Decision) -> Result<String, Problem> {
    let fits = |item: &&PendingItem| match decision {
        Decision::Approve => item.kind == PendingKind::Approval,
        Decision::Answer(_) => item.kind == PendingKind::Answer,
        Decision::Deny(_) => true,
    };
    match run.pending.iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok(only.id.clone()),
        [] if run.pending.is_empty() => {
            Err(Problem::NotPending(format!("the run `{}` waits for nothing", run.run_id)))
        }
        [] => Err(Problem::NotPending(format!(
            "the run waits for something else:\n{}",
            list(&run.run_id, &run.pending)
        ))),
        _ => {
            Err(Problem::Usage(format!("choose with --item:\n{}", list(&run.run_id, &run.pending))))
        }
    }
}

/// Each item with the command that decides it.
pub(super) fn list(run: &RunId, items: &[PendingItem]) -> String {
    let entry = |item: &PendingItem| {
        let command = match item.kind {
            PendingKind::Approval => format!("approve {run}"),
            PendingKind::Answer => format!("answer {run} TEXT"),
        };
        format!("{}  `{command} --item {}`, or `deny`\n", describe(item), item.id)
    };
    items.iter().map(entry).collect()
}

/// The arguments are never shortened, since an approval is for all of them.
fn describe(item: &PendingItem) -> String {
    let questions = questions(item);
    if questions.is_empty() {
        let reason = item.reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        return format!("{} wants to call {}{reason}: {}\n", item.agent, item.tool, item.arguments);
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

pub(super) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks about one item. None at the end of the input, which leaves the run waiting.
pub(super) async fn in_place(
    runtime: &Runtime,
    run: &RunId,
    item: &PendingItem,
) -> Result<Option<RunHandle>, Error> {
    let decision = match item.kind {
        PendingKind::Approval => approval(item).await,
        PendingKind::Answer => answer(item).await.map(Decision::Answer),
    };
    let Some(decision) = decision else { return Ok(None) };
    runtime.decide(run.clone(), &item.id, decision).await.map(Some)
}

async fn approval(item: &PendingItem) -> Option<Decision> {
    terminal::note(describe(item));
    loop {
        let line = ask("allow? [y, n, or why not] ").await?;
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" => return Some(Decision::Approve),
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
        terminal::note(describe(item));
        return ask(PROMPT).await;
    }
    let mut answers = Vec::new();
    for question in &questions {
        terminal::note(pose(item, question));
        answers.push(format!("{} {}", question.question, ask(PROMPT).await?));
    }
    Some(answers.join("\n"))
}

/// The first line with text that is typed after the prompt.
async fn ask(prompt: &str) -> Option<String> {
    loop {
        // What was typed earlier is no answer to what the user had not seen.
        #[cfg(unix)]
        rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush).ok()?;
        terminal::note(prompt);
        match tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok()).await {
            Ok(Some(line)) if line.trim().is_empty() => {}
            Ok(Some(line)) => return Some(line),
            _ => {
                terminal::note("\n");
                return None;
            }
        }
    }
}
