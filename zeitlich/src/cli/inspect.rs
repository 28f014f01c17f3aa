//! The commands that read runs.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use serde_json::Value;

use super::places::{self, Places};
use super::progress::describe;
use super::settings::Settings;
use super::terminal::{self, one_line};
use super::{CliError, Program, report};
use crate::message::{Message, ToolCall, ToolResult};
use crate::util::text::keep_ends;
use crate::{DecisionInfo, Error, RunFilter, RunInfo, RunStatus, Verdict};

/// How much of a result `show` prints. `--json` has all of it.
const RESULT_BYTES: usize = 1000;

pub(super) async fn runs(program: &Program, limit: u32, json: bool) -> Result<u8, CliError> {
    let runtime = program.open().await?;
    let runs = runtime.runs(RunFilter::new().limit(limit)).await?;
    if json {
        terminal::print_json(&runs.iter().map(|run| to_json(program, run)).collect())?;
    } else if runs.is_empty() {
        terminal::note("there are no runs yet\n");
    } else {
        terminal::print(&table(&runs))?;
    }
    Ok(0)
}

pub(super) async fn show(program: &Program, run: &str, json: bool) -> Result<u8, CliError> {
    let runtime = program.open().await?;
    let run = runtime.run_info(run).await?;
    let thread = match runtime.thread(&run.thread_id).await {
        Err(Error::UnknownThread(_)) => Vec::new(),
        thread => thread?.messages,
    };
    let own = thread.iter().skip(run.messages.start as usize).take(run.messages.len());
    let children = runtime.runs(RunFilter::new().children_of(&run.run_id).limit(u32::MAX)).await?;
    let places = Places::of(program, &run);
    let decisions =
        if run.parent.is_none() { runtime.decisions(&run.run_id).await? } else { Vec::new() };
    if json {
        let mut shown = to_json(program, &run);
        let messages = run.messages.clone().zip(own);
        shown["messages"] = messages.map(|(at, it)| crate::server::json::message(at, it)).collect();
        shown["subagents"] = children.iter().map(|child| to_json(program, child)).collect();
        shown["decisions"] = decisions.iter().map(crate::server::json::decision).collect();
        shown["scratch_files"] = places.scratch_json();
        terminal::print_json(&shown)?;
    } else {
        let subagents =
            if children.is_empty() { String::new() } else { format!("\n{}", table(&children)) };
        let root = run.parent.is_none();
        let pending = if root { &run.pending[..] } else { &[] };
        let pending = super::decide::list(&run.run_id, pending, places.files.as_deref());
        let decided: String = decisions.iter().filter_map(decision).collect();
        let sent: String = run
            .sent
            .iter()
            .map(|it| format!("sent meanwhile: {}\n", one_line(&it.text, 400)))
            .collect();
        let turns = match runtime.journal(&run.root).await {
            Ok(journal) => journal.turns(&run.run_id).await?,
            // On Redis, a subagent's run can outlast its root.
            Err(Error::UnknownRun(_)) => BTreeMap::new(),
            Err(error) => return Err(error.into()),
        };
        terminal::print(&format!(
            "{}{}{}{subagents}{decided}{sent}{pending}",
            facts(program, &run),
            places.scratch_text(),
            if run.is_workflow {
                steps(own)
            } else {
                transcript(run.messages.clone().zip(own), &turns)
            }
        ))?;
    }
    Ok(0)
}

fn decision(decision: &DecisionInfo) -> Option<String> {
    let verdict = match decision.verdict {
        Verdict::Approve => "approved",
        Verdict::Deny(_) => "denied",
        Verdict::Answer(_) => "answered",
        _ => return None,
    };
    let at = decision.at.map(|at| humantime::format_rfc3339_seconds(at).to_string());
    let parts = [
        (" ", &decision.tool),
        (" with ", &decision.arguments),
        (" by ", &decision.by),
        (" at ", &at),
        (": ", &decision.note),
    ];
    let parts = parts
        .iter()
        .filter_map(|(word, part)| Some(format!("{word}{}", one_line(part.as_ref()?, 400))));
    Some(format!("{verdict}{}\n", parts.collect::<String>()))
}

fn failure(run: &RunInfo) -> Option<String> {
    match &run.status {
        RunStatus::Stopped(exit) => exit.failure().map(ToString::to_string),
        RunStatus::WaitingForStore(why) => Some(why.to_string()),
        _ => None,
    }
}

fn started(run: &RunInfo) -> String {
    humantime::format_rfc3339_seconds(run.started_at).to_string()
}

fn to_json(program: &Program, run: &RunInfo) -> Value {
    let mut shown = crate::server::json::run(run);
    shown["files"] = places::files(program, run).map(|path| path.display().to_string()).into();
    shown
}

fn table(runs: &[RunInfo]) -> String {
    let row = |run: &RunInfo| {
        let (id, status, turns) =
            (run.run_id.to_string(), run.status.name(), run.turns.to_string());
        let (thread, title) = (run.thread_id.to_string(), one_line(&run.title, 60));
        [id, status.to_owned(), started(run), thread, run.agent.clone(), turns, title]
    };
    terminal::table(
        ["RUN", "STATUS", "STARTED", "THREAD", "AGENT", "TURNS", "PROMPT"],
        runs.iter().map(row),
    )
}

pub(super) async fn record(program: &Program, run: &str) -> Result<u8, CliError> {
    let recording = program.open().await?.recording(run).await?;
    terminal::print_json_text(&recording.to_json()).map(|()| 0)
}

fn facts(program: &Program, run: &RunInfo) -> String {
    let files = places::files(program, run).map(|path| path.display().to_string());
    let sandbox = run.sandbox_id.as_ref().filter(|_| files.is_none());
    let facts = [
        ("run", Some(run.run_id.to_string())),
        ("parent", run.parent.as_ref().map(ToString::to_string)),
        ("thread", Some(run.thread_id.to_string())),
        (
            "fork of",
            run.forked_from.as_ref().map(|it| format!("{}, after turn {}", it.run_id, it.turn)),
        ),
        ("agent", Some(run.agent.clone())),
        ("now with", run.handed_to.clone()),
        ("model", Settings::of(&run.metadata).model.map(|model| model.to_string())),
        ("status", Some(run.status.name().to_owned())),
        ("error", failure(run)),
        ("started", Some(started(run))),
        ("turns", Some(run.turns.to_string())),
        ("tokens", Some(report::tokens(&run.usage))),
        ("cost", Some(super::money::cost(&run.usage))),
        ("sandbox", sandbox.map(ToString::to_string)),
        ("files", files),
    ];
    facts.into_iter().filter_map(|(name, fact)| Some(format!("{name:9}{}\n", fact?))).collect()
}

fn transcript<'a>(
    messages: impl Iterator<Item = (u32, &'a Message)>,
    turns: &BTreeMap<u32, u32>,
) -> String {
    let mut shown = String::new();
    let mut turn = 0;
    let mut calls = Vec::new();
    for (position, message) in messages {
        match message {
            Message::User(_) => {
                let _ = write!(shown, "\nuser\n{}", indented(&message.text(), "  "));
            }
            Message::Assistant(reply) => {
                turn = turns.get(&position).copied().unwrap_or(turn + 1);
                calls = reply.calls().collect();
                let _ = write!(shown, "\nturn {turn}\n{}", indented(&reply.text(), "  "));
            }
            Message::Tool(result) => {
                let call = calls.extract_if(.., |call| call.id == result.call_id).next();
                shown += &call_line(&call.map(describe).unwrap_or_default(), Some(result));
            }
            #[expect(unreachable_patterns)]
            _ => {}
        }
    }
    shown.extend(calls.into_iter().map(|call| call_line(&describe(call), None)));
    shown
}

/// A workflow's steps in the order in which they began, each with its last result.
fn steps<'a>(messages: impl Iterator<Item = &'a Message> + Clone) -> String {
    let results = messages.clone().filter_map(|message| match message {
        Message::Tool(result) => Some((&result.call_id, result)),
        _ => None,
    });
    let results = BTreeMap::from_iter(results);
    let step = |call: &ToolCall| {
        call_line(
            &format!("{}: {}", one_line(&call.id, 100), describe(call)),
            results.get(&call.id).copied(),
        )
    };
    let parts = messages.map(|message| match message {
        Message::User(_) => format!("\ninput\n{}\nsteps\n", indented(&message.text(), "  ")),
        Message::Assistant(reply) if reply.calls().next().is_some() => {
            reply.calls().map(step).collect()
        }
        Message::Assistant(reply) => format!("\noutput\n{}", indented(&reply.text(), "  ")),
        _ => String::new(),
    });
    parts.collect()
}

fn call_line(call: &str, result: Option<&ToolResult>) -> String {
    let Some(result) = result else { return format!("  > {call} (no result yet)\n") };
    let failed = if result.is_error { " (failed)" } else { "" };
    format!("  > {call}{failed}\n{}", indented(&keep_ends(&result.text(), RESULT_BYTES), "      "))
}

fn indented(text: &str, by: &str) -> String {
    text.lines().map(|line| format!("{by}{line}\n")).collect()
}
