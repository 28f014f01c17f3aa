//! The routes that change nothing.

use axum::Json;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{CallerRuntime, lacks};
use super::caller::Right;
use super::error::ApiError;
use super::extract::{Options, Run};
use super::{json, markdown, shapes};
use crate::util::text::keep_ends;
use crate::util::time;
use crate::{FileChange, RunFilter, RunId, ThreadId};

type Answer = Result<Json<Value>, ApiError>;

/// The sizes of a page.
struct Paging {
    usual: u32,
    most: u32,
}

const RUNS: Paging = Paging { usual: 50, most: 1000 };
const MESSAGES: Paging = Paging { usual: 200, most: 1000 };
const ENTRIES: Paging = Paging { usual: 10_000, most: 10_000 };

impl Paging {
    fn limit(&self, asked: Option<u32>) -> Result<u32, ApiError> {
        let Self { usual, most } = *self;
        let limit = Some(asked.unwrap_or(usual)).filter(|limit| (1..=most).contains(limit));
        limit.ok_or_else(|| ApiError::invalid(format_args!("`limit` must be from 1 to {most}")))
    }
}

pub(super) async fn agents(access: CallerRuntime) -> Json<Value> {
    let agents = access.rules.agents.iter().map(|name| shapes::Agent { name: name.clone() });
    Json(json!(shapes::Agents { agents: agents.collect() }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WhichRuns {
    #[schemars(range(min = 1, max = RUNS.most))]
    limit: Option<u32>,
    /// The `next` of the page before.
    #[schemars(with = "Option<String>")]
    before: Option<RunId>,
    #[schemars(with = "Option<String>")]
    thread_id: Option<ThreadId>,
    /// Lists the runs of this one's subagents.
    #[schemars(with = "Option<String>")]
    parent: Option<RunId>,
    /// Lists only those that have not ended.
    #[serde(default)]
    open: bool,
}

pub(super) async fn runs(access: CallerRuntime, Options(which): Options<WhichRuns>) -> Answer {
    let limit = RUNS.limit(which.limit)?;
    // An unknown one would look like the end of the list.
    for run in which.before.iter().chain(&which.parent) {
        access.read(run).await?;
    }
    let reads_all = access.caller.has(Right::ReadAll)
        || match &which.thread_id {
            Some(thread) => access.has_thread(thread).await?,
            None => which.parent.is_some(),
        };
    let mut filter = RunFilter::new().limit(limit + 1);
    if let Some(run) = which.before {
        filter = filter.before(run);
    }
    if let Some(thread) = which.thread_id {
        filter = filter.on_thread(thread);
    }
    if let Some(parent) = which.parent {
        filter = filter.children_of(parent);
    }
    if which.open {
        filter = filter.open();
    }
    let mut runs = if reads_all {
        access.runtime.runs(filter).await?
    } else {
        access.own_runs(filter, limit as usize + 1).await?
    };
    let has_more = runs.len() > limit as usize;
    runs.truncate(limit as usize);
    let next = runs.last().filter(|_| has_more).map(|run| run.run_id.to_string());
    Ok(Json(json!(shapes::Runs {
        runs: runs.iter().map(|run| access.run_json(run)).collect(),
        next
    })))
}

pub(super) async fn run(access: CallerRuntime, Run(run): Run) -> Answer {
    Ok(Json(access.run_json(&run)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WhichMessages {
    from: Option<u32>,
    #[schemars(range(min = 1, max = MESSAGES.most))]
    limit: Option<u32>,
    #[serde(default)]
    markdown: bool,
}

pub(super) async fn messages(
    access: CallerRuntime,
    Run(run): Run,
    Options(which): Options<WhichMessages>,
) -> Answer {
    let limit = MESSAGES.limit(which.limit)?;
    let from = which.from.unwrap_or(run.messages.start).min(run.messages.end);
    let to = from.saturating_add(limit).min(run.messages.end);
    let messages = access.runtime.messages(&run.thread_id, from..to).await?;
    let messages = messages.iter().map(|(position, message)| json::message(*position, message));
    let messages = messages.map(|message| access.causes.hide_in_message(message));
    let messages = messages.map(|mut message| {
        if which.markdown {
            markdown::add_tree(&mut message);
        }
        message
    });
    let next = (to < run.messages.end).then_some(to);
    Ok(Json(json!(shapes::Messages { messages: messages.collect(), next })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WhichEntries {
    #[serde(default)]
    after: u32,
    #[schemars(range(min = 1, max = ENTRIES.most))]
    limit: Option<u32>,
}

pub(super) async fn timeline(
    access: CallerRuntime,
    Run(root): Run,
    Options(WhichEntries { after, limit }): Options<WhichEntries>,
) -> Answer {
    let limit = ENTRIES.limit(limit)?;
    let mut journal = access.runtime.journal(root.run_id).await?;
    journal.seek_after(after);
    let entries = journal.read(limit + 1).await?;
    let next = (entries.len() > limit as usize).then(|| after + limit);
    let events = entries.iter().take(limit as usize).map(json::entry);
    let events = events.map(|event| access.causes.hide_in_event(event));
    Ok(Json(json!(shapes::Events { events: events.collect(), next })))
}

pub(super) async fn decisions(access: CallerRuntime, Run(root): Run) -> Answer {
    let mut decisions = access.runtime.decisions(root.run_id).await?;
    // Names and notes are the staff's own.
    if !(access.caller.has(Right::ReadAll) || access.caller.has(Right::Approve)) {
        for decision in decisions
            .iter_mut()
            .filter(|it| it.by.is_none() || it.by.as_deref() != access.caller.user_id())
        {
            (decision.by, decision.note) = (None, None);
        }
    }
    Ok(Json(json!(shapes::Decisions { decisions: decisions.iter().map(json::decision).collect() })))
}

pub(super) async fn jobs(access: CallerRuntime, Run(run): Run) -> Answer {
    let jobs = access.runtime.thread(run.thread_id).await?.jobs.into_iter();
    Ok(Json(json!(shapes::Jobs {
        jobs: jobs.map(|it| shapes::Job { id: it.id, command: it.command }).collect()
    })))
}

/// A command may have changed files that the run's user has never been shown.
pub(super) async fn diff(access: CallerRuntime, Run(run): Run) -> Answer {
    if !access.caller.has(Right::ReadAll) {
        return Err(lacks(Right::ReadAll, "read a run's files"));
    }
    let file = |file: FileChange| shapes::ChangedFile {
        path: file.path.display().to_string(),
        kind: file.kind.name(),
        patch: keep_ends(&String::from_utf8_lossy(&file.patch), 1_000_000).into_owned(),
        turns: file.turns,
    };
    let files = access.runtime.diff(run.run_id).await?.files;
    Ok(Json(json!(shapes::Diff { files: files.into_iter().map(file).collect() })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Period {
    /// The first day, in UTC.
    #[schemars(extend("format" = "date"))]
    from: Option<String>,
    /// The last day.
    #[schemars(extend("format" = "date"))]
    to: Option<String>,
}

pub(super) async fn usage(
    access: CallerRuntime,
    Options(Period { from, to }): Options<Period>,
) -> Answer {
    if !access.caller.has(Right::ReadAll) {
        return Err(lacks(Right::ReadAll, "read its tenant's usage"));
    }
    let day = |name, day: Option<String>| {
        let day = day.as_deref().map(time::parse_day).transpose();
        day.map_err(|why| ApiError::invalid(format!("for `{name}`, {why}")))
    };
    let period = time::days(day("from", from)?, day("to", to)?).map_err(ApiError::invalid)?;
    Ok(Json(json::spending(&access.runtime.spending(period).await?)))
}
