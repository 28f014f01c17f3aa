//! Deciding on what a run waits for: by a command, or in place on a terminal.

use std::path::Path;

use serde_json::Value;

use super::approval::{Alike, Always};
use super::settings::Settings;
use super::setup::Setup;
use super::{CliError, form, keyboard, mcp, preview, terminal};
use crate::tool::builtin::Question;
use crate::util::sync::lock;
use crate::{
    Decision, Outcome, PendingItem, PendingKind, RequestErrorKind, RunId, RunInfo, ThreadId,
    Verdict,
};

/// In the name of whoever has typed the command.
pub(super) fn by_user(decision: Decision) -> Decision {
    match std::env::var("USER").ok().filter(|user| !user.is_empty()) {
        Some(user) => decision.by(user),
        None => decision,
    }
}

/// The item that a command is meant for, if it names none.
pub(super) fn only_item(run: &RunInfo, decision: &Decision) -> Result<String, CliError> {
    let fits = |item: &&PendingItem| match decision.verdict() {
        Verdict::Approve => {
            matches!(
                item.kind,
                PendingKind::Approval
                    | PendingKind::SignIn
                    | PendingKind::Visit
                    | PendingKind::Outcome
            )
        }
        Verdict::Answer(_) => {
            matches!(item.kind, PendingKind::Answer | PendingKind::Form | PendingKind::Outcome)
        }
        _ => item.kind != PendingKind::Sleep,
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
            PendingKind::Approval | PendingKind::Visit => format!("approve {run}"),
            PendingKind::Form => format!("answer {run} JSON"),
            PendingKind::SignIn => {
                return format!("{}  `sign-in {run}`, or `deny`\n", describe(item, files));
            }
            PendingKind::Answer => format!("answer {run} TEXT"),
            PendingKind::Sleep => {
                return format!("{} sleeps at `{}`{}\n", item.agent, item.tool, until(item));
            }
            PendingKind::Signal => {
                let PendingItem { agent, run_id, tool, .. } = item;
                return format!(
                    "{agent} waits for a signal{}\n  `signal {run_id} {tool} JSON`\n",
                    until(item)
                );
            }
            PendingKind::Outcome => {
                let PendingItem { id, tool, arguments, reason, .. } = item;
                return format!(
                    "{tool} {}: {}\n  `answer {run} RESULT --item {id}` if it worked, `approve` to call again, or `deny`\n",
                    terminal::one_line(arguments, 400),
                    reason.as_deref().unwrap_or_default()
                );
            }
            #[expect(unreachable_patterns)]
            _ => return describe(item, files),
        };
        format!("{}  `{command} --item {}`, or `deny`\n", describe(item, files), item.id)
    };
    items.iter().map(entry).collect()
}

fn until(item: &PendingItem) -> String {
    item.deadline
        .map(|time| format!(" until {}", crate::util::time::instant(time)))
        .unwrap_or_default()
}

fn describe(item: &PendingItem, files: Option<&Path>) -> String {
    if item.url.is_some() || item.form.is_some() {
        let url = item.url.iter().filter(|_| item.kind == PendingKind::Visit);
        let url: String = url.map(|url| format!("  open {url}\n")).collect();
        return format!("{}{url}{}", request(item), form::describe(item));
    }
    let questions = questions(item);
    if questions.is_empty() {
        return preview::describe(item, files);
    }
    questions.iter().map(|question| pose(item, question)).collect()
}

/// What an MCP server asks for.
fn request(item: &PendingItem) -> String {
    format!("for {}, {}\n", item.tool, item.reason.as_deref().unwrap_or_default())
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
    setup: &Setup,
    settings: &Settings,
) -> Option<Decision> {
    match item.kind {
        PendingKind::Approval => approval(item, files, &outcome.thread_id, &setup.always).await,
        PendingKind::SignIn => sign_in(item, setup, settings).await,
        PendingKind::Visit => {
            terminal::note(describe(item, None));
            Some(refusal("done? [y, n, or why not] ").await?.unwrap_or(Decision::approve()))
        }
        PendingKind::Form => {
            terminal::note(describe(item, None));
            match refusal("fill it in? `-` skips a field [y, n, or why not] ").await? {
                Some(denial) => Some(denial),
                None => form::fill_in(item).await.map(Decision::answer),
            }
        }
        PendingKind::Answer => answer(item).await.map(Decision::answer),
        PendingKind::Signal | PendingKind::Sleep | PendingKind::Outcome => None,
        #[expect(unreachable_patterns)]
        _ => None,
    }
}

async fn sign_in(item: &PendingItem, setup: &Setup, settings: &Settings) -> Option<Decision> {
    let url = item.url.as_ref()?;
    if lock(&setup.signed_in).contains(url) {
        return Some(Decision::approve());
    }
    terminal::note(request(item));
    if let Some(file) = &settings.mcp {
        let signed_in = mcp::sign_in_at(file, &setup.namespace, url, None).await;
        if signed_in.inspect_err(|error| terminal::note(format_args!("error: {error}\n"))).ok()? {
            lock(&setup.signed_in).push(url.clone());
            return Some(Decision::approve());
        }
    }
    // It was finished elsewhere, or is for a server that the program adds itself.
    terminal::note(format_args!("  open {url}\n"));
    Some(refusal("signed in? [y, n, or why not] ").await?.unwrap_or(Decision::approve()))
}

async fn approval(
    item: &PendingItem,
    files: Option<&Path>,
    thread: &ThreadId,
    always: &Always,
) -> Option<Decision> {
    let alike = Alike::to(&item.tool, &serde_json::from_str(&item.arguments).unwrap_or_default());
    if always.covers(thread, &alike) && !item.is_repeat() {
        return Some(Decision::approve());
    }
    terminal::note_diff(&describe(item, files));
    let prompt = format!("allow? [y, n, a = always allow {}, or why not] ", alike.name());
    loop {
        let line = keyboard::answer(&prompt).await?;
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" => return Some(Decision::approve()),
            "a" | "always" => {
                always.add(thread, alike);
                return Some(Decision::approve());
            }
            "n" | "no" => return Some(Decision::deny("")),
            // "Yes, but ..." is neither.
            unclear if unclear.starts_with("yes") => {}
            _ => return Some(Decision::deny(line)),
        }
    }
}

/// A denial, or no decision for a yes.
async fn refusal(prompt: &str) -> Option<Option<Decision>> {
    let line = keyboard::answer(prompt).await?;
    Some(match line.trim().to_lowercase().as_str() {
        "y" | "yes" => None,
        "n" | "no" => Some(Decision::deny("")),
        _ => Some(Decision::deny(line)),
    })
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
