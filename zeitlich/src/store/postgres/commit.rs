//! The request of a commit.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::PostgresStore;
use super::known::KnownRun;
use super::pool::{Parameters, Work};
use super::values::{damaged, json};
use crate::agent::Spent;
use crate::store::{Commit, Parked, Result, Write};
use crate::types::message::{Message, ToolResult};
use crate::types::state_history::StateChange;
use crate::types::{Day, ThreadId};
use crate::util::time::timestamp;

pub(super) fn parked_name(parked: Parked) -> &'static str {
    match parked {
        Parked::WaitingForInput => "waiting",
        Parked::Stalled => "stalled",
    }
}

/// The subagent's thread that a message names.
pub(super) fn named_thread(message: &Message) -> Option<&ThreadId> {
    match message {
        Message::Tool(ToolResult { subagent: Some(run), .. }) => Some(&run.thread_id),
        _ => None,
    }
}

/// The text of a `bigint[]`.
fn array(counts: &[u64]) -> String {
    format!("{{{}}}", Vec::from_iter(counts.iter().map(u64::to_string)).join(","))
}

/// A commit's writes, as `zeitlich.write` takes them.
#[derive(Default)]
struct Writes {
    kinds: Vec<&'static str>,
    names: Vec<Option<String>>,
    numbers: Vec<i64>,
    bodies: Vec<Option<String>>,
    journal: Vec<String>,
}

impl Writes {
    fn of(commit: &Commit) -> Result<Self> {
        let mut all = Self::default();
        let mut writes = Vec::from_iter(&commit.writes);
        // Other trees lock these rows too, so they come last and in one order.
        writes.sort_by_key(
            |write| if let Write::Bill(model, _) = write { Some(model) } else { None },
        );
        for write in writes {
            let (kind, name, number, body) = match write {
                Write::Journal(entry) => {
                    all.journal.push(json(entry)?);
                    continue;
                }
                Write::Message(at, it) => (
                    "message",
                    named_thread(it).map(ToString::to_string),
                    i64::from(*at),
                    Some(json(it)?),
                ),
                Write::Truncate(length) => {
                    ("truncate", None, i64::from(*length), Some(json(&StateChange::none(*length))?))
                }
                Write::State(state) => ("state", None, 0, Some(json(state)?)),
                Write::StateChange(change) => ("state_change", None, 0, Some(json(change)?)),
                Write::Spend(run, Spent { tokens, millis, nano_usd }) => {
                    ("spend", Some(run.to_string()), 0, Some(array(&[*tokens, *millis, *nano_usd])))
                }
                Write::Bill(model, usage) => (
                    "bill",
                    Some(model.clone()),
                    Day::of(commit.at).0,
                    Some(array(&usage.counts())),
                ),
                Write::ForgetPrompt => ("forget_prompt", None, 0, None),
                Write::Checkpoint { position, taken } => (
                    "checkpoint",
                    None,
                    i64::from(*position),
                    taken.as_ref().map(json).transpose()?,
                ),
                Write::Keep(record) => ("keep", Some(record.item.id().0), 0, Some(json(record)?)),
                Write::Unkeep(id) => ("unkeep", Some(id.0.clone()), 0, None),
                Write::End { text, left } => (
                    "end",
                    left.as_ref().map(json).transpose()?,
                    timestamp(commit.at),
                    Some(text.clone()),
                ),
            };
            all.kinds.push(kind);
            all.names.push(name);
            all.numbers.push(number);
            all.bodies.push(body);
        }
        Ok(all)
    }
}

enum Answer {
    Stored {
        key: i64,
        commits: i64,
    },
    Declined,
    Missing,
    /// The server has lost the last commit, which had not reached its disk.
    Behind,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Synced,
    Unsynced,
    /// The inbox may have grown since the commit first held.
    Replay,
}

impl PostgresStore {
    /// One commit in a row may be answered before the disk has it, since this driver keeps it.
    pub(super) async fn update_run(&self, commit: &Arc<Commit>) -> Result<bool> {
        let run = commit.fence.run.sibling(commit.run.clone());
        let mut known = self.known.get(&run);
        if let Some(known) = &mut known {
            known.unsynced.take_if(|last| last.fence.value != commit.fence.value);
        }
        let unsynced = known.as_ref().and_then(|it| it.unsynced.clone());
        let is_kept = self.lease.is_some() && !commit.raises_fence && !commit.closes_inbox;
        let mode = if commit.may_sync_later && is_kept && unsynced.is_none() {
            Mode::Unsynced
        } else {
            Mode::Synced
        };
        let mut answer = self.send_commit(commit, known.as_ref(), mode).await?;
        if let (Answer::Behind, Some(lost)) = (&answer, unsynced) {
            self.send_commit(&lost, None, Mode::Replay).await?;
            answer = self.send_commit(commit, known.as_ref(), mode).await?;
        }
        match answer {
            Answer::Stored { key, commits } => {
                if self.lease.is_some() {
                    let unsynced = (mode == Mode::Unsynced).then(|| Arc::clone(commit));
                    let synced = commits - i64::from(unsynced.is_some());
                    self.known
                        .set(run, KnownRun { root: commit.root.clone(), key, synced, unsynced });
                }
                Ok(true)
            }
            Answer::Missing if commit.parent.is_none() && self.was_lost(commit).await? => {
                Err(self.lost(&commit.run))
            }
            Answer::Declined | Answer::Missing | Answer::Behind => Ok(false),
        }
    }

    async fn send_commit(
        &self,
        commit: &Commit,
        known: Option<&KnownRun>,
        mode: Mode,
    ) -> Result<Answer> {
        let writes = Writes::of(commit)?;
        let sql = "SELECT zeitlich.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13,
                       $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25)";
        let parameters: Parameters<'_> = &[
            &commit.namespace(),
            &commit.run,
            &commit.root,
            &commit.id,
            &commit.fence.run.id,
            &commit.fence.value,
            &commit.fence_rise(),
            &(mode != Mode::Unsynced),
            &self.sender,
            &self.requests.fetch_add(1, Ordering::Relaxed),
            &known.map(|it| it.key),
            &known.map(|it| it.synced + i64::from(it.unsynced.is_some())),
            &known.map(|it| it.synced),
            &commit.session,
            &commit.inbox_read,
            &(mode == Mode::Replay),
            &commit.closes_inbox,
            &commit.parked.map(parked_name),
            &commit.wake_at.map(timestamp),
            &(writes.journal.len() as u64),
            &writes.journal.join("\n"),
            &writes.kinds,
            &writes.names,
            &writes.numbers,
            &writes.bodies,
        ];
        let mut row = self.writer()?.call(Work::Repeatable, sql, parameters).await?;
        Ok(match *row.get::<Vec<i64>>()? {
            [key, commits] => Answer::Stored { key, commits },
            [-1] => Answer::Declined,
            [-2] => Answer::Missing,
            [-3] => Answer::Behind,
            _ => return Err(damaged("a commit's answer is unknown")),
        })
    }

    /// Tells a root that a failover has lost from one that was deleted.
    async fn was_lost(&self, commit: &Commit) -> Result<bool> {
        let Some(timeline) = self.lease.as_ref().and_then(super::Lease::timeline) else {
            return Ok(false);
        };
        let sql = "SELECT zeitlich.timeline() <> $3 OR EXISTS (SELECT FROM zeitlich.lost_runs WHERE namespace = $1 AND id = $2)";
        self.pool
            .call(Work::Repeatable, sql, &[&commit.namespace(), &commit.run, &timeline])
            .await?
            .get()
    }
}
