//! The batch of a commit.

use super::fields::json;
use super::{Batch, Keys, RedisStore, checkpoints, spending, states};
use crate::session::origin::LastSandbox;
use crate::store::{Commit, Result, Write};
use crate::types::RunId;
use crate::util::time::timestamp;

impl RedisStore {
    pub(super) async fn update_run(&self, commit: &Commit) -> Result<bool> {
        let keys = self.keys(commit.namespace());
        let (run, fenced) = (keys.run(&commit.run), keys.run(&commit.fence.run.id));
        let mut batch = self.batch(&keys).repeatable();
        batch.expect(&fenced, "fence", commit.fence.value).expect(&run, "open", 1);
        batch.expect(&run, "posted", commit.inbox_read).expect_other(&run, "commit", commit.id);
        // A subagent's thread goes with its owner, even while a run has it.
        batch.expect(&keys.thread(&commit.thread), "writer", &commit.run);
        batch.add(("HSET", &run, ("session", &commit.session), ("commit", commit.id)));
        if commit.closes_inbox {
            batch.add(("HSET", &run, "closed", 1));
        }
        if commit.raises_fence {
            batch.add(("HINCRBY", &fenced, "fence", commit.fence_rise()));
        }
        for write in &commit.writes {
            self.add_write(&mut batch, &keys, commit, write).await?;
        }
        if commit.parent.is_none() && commit.writes.iter().any(|it| matches!(it, Write::End { .. }))
        {
            self.expire_tree(&mut batch, &keys, commit).await?;
        }
        if batch.write().await? {
            return Ok(true);
        }
        let mut is_repeat = self.batch(&keys).repeatable();
        is_repeat.expect(&run, "commit", commit.id);
        is_repeat.expect(&fenced, "fence", commit.fence_after().value).write().await
    }

    async fn add_write(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        commit: &Commit,
        write: &Write,
    ) -> Result<()> {
        let thread = keys.thread(&commit.thread);
        match write {
            Write::Message(position, message) => {
                batch.add(("HSETNX", &thread, position, json(message)?));
            }
            Write::Truncate(length) => {
                self.cut_open_thread(batch, keys, &commit.thread, *length).await?;
            }
            Write::Spend(run, spent) => {
                batch.add(("HINCRBY", keys.run(run), "spent_tokens", spent.tokens));
                batch.add(("HINCRBY", keys.run(run), "spent_millis", spent.millis));
                batch.add(("HINCRBY", keys.run(run), "spent_nano_usd", spent.nano_usd));
            }
            Write::Bill(model, usage) => spending::add(batch, keys, commit, model, usage),
            Write::State(state) => {
                batch.add(("HSET", &thread, "state", json(state)?));
                batch.add(("HINCRBY", &thread, "state_version", 1));
            }
            Write::StateChange(change) => {
                states::add_change(batch, keys, commit.thread.as_str(), change)?;
            }
            Write::ForgetPrompt => {
                batch.add(("HDEL", keys.run(&commit.run), "prompt", "files"));
            }
            Write::Checkpoint { position, taken } => {
                checkpoints::record(batch, keys, commit, *position, taken.as_deref())?;
            }
            Write::Journal(entry) => {
                batch.add(("RPUSH", keys.journal(&commit.root), json(entry)?));
            }
            Write::Keep(record) => {
                batch.add(("HSET", keys.kept(), record.item.id().0, json(record)?));
            }
            Write::Unkeep(id) => {
                batch.add(("HDEL", keys.kept(), &id.0));
            }
            Write::End { text, left } => end(batch, keys, commit, text, left.as_ref())?,
        }
        Ok(())
    }
}

fn end(
    batch: &mut Batch<'_>,
    keys: &Keys,
    commit: &Commit,
    text: &str,
    left: Option<&LastSandbox>,
) -> Result<()> {
    let (run, thread) = (keys.run(&commit.run), keys.thread(&commit.thread));
    let now = timestamp(commit.at);
    batch.add(("HSET", &run, ("text", text), ("ended", now))).add(("HDEL", &run, "open"));
    let parent = commit.parent.as_ref().map_or("", RunId::as_str);
    batch.add(("ZREM", keys.runs(parent, true), commit.run.as_str()));
    batch.add(("HDEL", &thread, "writer")).add(("HINCRBY", &thread, "version", 1));
    batch.add(("HSET", &thread, ("length", commit.thread_length), ("rested", now)));
    if let Some(left) = left {
        batch.add(("HSET", &thread, "left", json(left)?));
        match left.id() {
            Some(id) => batch.add(("HSET", keys.last_sandboxes(), commit.thread.as_str(), id.0)),
            None => batch.add(("HDEL", keys.last_sandboxes(), commit.thread.as_str())),
        };
    }
    Ok(())
}
