//! The operations on runs.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use super::connection::FORMAT;
use super::fields::{Fields, damaged, json, parse};
use super::{Batch, Keys, RedisStore};
use crate::sandbox::SandboxOptions;
use crate::session::Session;
use crate::store::{Commit, Key, NewRun, Result, RunInput, RunKey, RunQuery, RunRecord, Write};
use crate::types::{RunId, ThreadId};
use crate::util::time::{duration, millis, time, timestamp};

/// How many runs one request reads.
const PAGE: usize = 200;

/// The part of a run that its steps change.
#[derive(Clone, Debug)]
pub(crate) struct RunState {
    /// Tells the run from an expired one of the same id.
    pub(crate) number: i64,
    pub(crate) fence: i64,
    pub(crate) session: Session,
    pub(crate) cancel_requested: bool,
    pub(crate) inbox_len: u32,
    pub(crate) deadline: Option<SystemTime>,
    pub(crate) worked: Duration,
}

const STATE: [&str; 7] = ["posted", "number", "fence", "session", "cancel", "deadline", "worked"];

impl Fields {
    fn state(&mut self) -> Result<RunState> {
        Ok(RunState {
            number: self.number("number")?.unwrap_or_default(),
            fence: self.number("fence")?.unwrap_or_default(),
            session: Session::parse(&self.required("session")?)?.map_err(damaged)?,
            cancel_requested: self.text("cancel").is_some(),
            inbox_len: self.number("posted")?.unwrap_or_default(),
            deadline: self.number("deadline")?.map(time),
            worked: duration(self.number("worked")?.unwrap_or_default()),
        })
    }

    fn record(mut self, key: RunKey) -> Result<RunRecord> {
        let RunState { fence, session, cancel_requested, inbox_len, deadline, worked, .. } =
            self.state()?;
        let mut input: RunInput = parse(&self.required("input")?)?;
        if let Some(files) = self.text("files") {
            input.sandbox_options.files = parse::<SandboxOptions>(&files)?.files;
        }
        Ok(RunRecord {
            key,
            parent: self.text("parent").map(RunId::from),
            root: self.required("root")?.into(),
            fence,
            driver: None,
            input,
            prompt: self.text("prompt").map_or(Ok(Vec::new()), |prompt| parse(&prompt))?,
            session,
            cancel_requested,
            inbox_len,
            deadline,
            worked,
            started_at: time(self.number("started")?.unwrap_or_default()),
            text: self.text("text").unwrap_or_default(),
            cut_at: self.number("cut")?,
        })
    }
}

impl RedisStore {
    pub(crate) async fn run_state(&self, run: &RunKey) -> Result<Option<RunState>> {
        let keys = self.keys(&run.namespace);
        let (values,) = self.batch(&keys).add(("HMGET", keys.run(&run.id), &STATE)).read().await?;
        Fields::named(&STATE, values).map(|mut fields| fields.state()).transpose()
    }

    pub(super) async fn read_runs(
        &self,
        namespace: &str,
        ids: &[String],
    ) -> Result<Vec<Option<RunRecord>>> {
        let keys = self.keys(namespace);
        let mut batch = self.batch(&keys);
        for id in ids {
            batch.add(("HGETALL", keys.run(id)));
        }
        let hashes: Vec<HashMap<String, String>> = batch.read().await?;
        let key = |id: &String| Key { namespace: namespace.into(), id: RunId::from(id) };
        let record = |(hash, id)| Fields::new(hash).map(|it| it.record(key(id))).transpose();
        hashes.into_iter().zip(ids).map(record).collect()
    }

    pub(super) async fn list_runs(
        &self,
        namespace: &str,
        query: &RunQuery,
    ) -> Result<Vec<RunRecord>> {
        let keys = self.keys(namespace);
        let index = keys.runs(query.parent.as_ref().map_or("", RunId::as_str), query.only_open);
        let mut below = i64::MAX;
        if let Some(run) = &query.before {
            let (number,): (Option<i64>,) =
                self.batch(&keys).add(("HGET", keys.run(run), "number")).read().await?;
            below = number.unwrap_or_default();
        }
        if let Some(thread) = &query.thread {
            return self.runs_on_thread(namespace, thread, query, below).await;
        }
        let mut runs = Vec::new();
        loop {
            let wanted = PAGE.min(query.limit as usize - runs.len());
            let range = (format!("({below}"), "-inf", "WITHSCORES", "LIMIT", 0, wanted);
            let (page,): (Vec<(String, i64)>,) =
                self.batch(&keys).add(("ZREVRANGEBYSCORE", &index, range)).read().await?;
            let Some((_, last)) = page.last() else { return Ok(runs) };
            below = *last;
            let ids: Vec<_> = page.into_iter().map(|(id, _)| id).collect();
            runs.extend(self.read_runs(namespace, &ids).await?.into_iter().flatten());
        }
    }

    async fn runs_on_thread(
        &self,
        namespace: &str,
        thread: &ThreadId,
        query: &RunQuery,
        below: i64,
    ) -> Result<Vec<RunRecord>> {
        let keys = self.keys(namespace);
        let (ids,): (Vec<String>,) =
            self.batch(&keys).add(("LRANGE", keys.thread_runs(thread), 0, -1)).read().await?;
        let index = keys.runs(query.parent.as_ref().map_or("", RunId::as_str), query.only_open);
        let mut batch = self.batch(&keys);
        for id in &ids {
            batch.add(("ZSCORE", &index, id)).add(("HGET", keys.run(id), "thread"));
        }
        // The id of a run that has expired may have gone to a later one, on any thread.
        let found: Vec<(Option<i64>, Option<String>)> = batch.read().await?;
        let here = ids
            .into_iter()
            .zip(found)
            .filter_map(|(id, (number, on))| (on? == thread.as_str()).then_some((number?, id)));
        let numbered: BTreeMap<_, _> = here.collect();
        let newest = numbered.range(..below).rev().take(query.limit as usize);
        let ids: Vec<_> = newest.map(|(_, id)| id.clone()).collect();
        Ok(self.read_runs(namespace, &ids).await?.into_iter().flatten().collect())
    }

    pub(super) async fn insert_run(&self, new: &NewRun) -> Result<bool> {
        let (run, keys) = (&new.record, self.keys(&new.record.key.namespace));
        let (id, key) = (run.key.id.as_str(), keys.run(&run.key.id));
        let number = self.next_number(&keys).await?;
        let mut batch = self.batch(&keys);
        batch.expect_none(&key, "fence");
        if let Some(lease) = &new.lease {
            batch.expect(&keys.run(&lease.holder.id), "fence", lease.fence);
        }
        if !self.claim_thread(&mut batch, &keys, new).await? {
            return Ok(false);
        }
        // The files have a field of their own, so that they can be dropped.
        let mut input = run.input.clone();
        let files = SandboxOptions {
            files: std::mem::take(&mut input.sandbox_options.files),
            ..SandboxOptions::new()
        };
        batch.add(("HSET", &key, "files", json(&files)?));
        let input = json(&input)?;
        batch.add((
            "HSET",
            &key,
            ("number", number),
            ("fence", run.fence),
            ("open", 1),
            ("posted", 0),
        ));
        if let Some(entry) = &new.inbox_key {
            let taken = keys.thread_letters(&run.session.plan().thread);
            batch.expect_none(&taken, entry).add(("HSET", &taken, entry, id));
        }
        batch.add((
            "HSET",
            &key,
            ("root", run.root.as_str()),
            ("started", timestamp(run.started_at)),
        ));
        batch.add(("HSET", &key, "thread", run.session.plan().thread.as_str()));
        batch.add(("HSET", &key, "input", input));
        batch.add(("HSET", &key, ("prompt", json(&run.prompt)?), ("session", json(&run.session)?)));
        let parent = run.parent.as_ref().map_or("", RunId::as_str);
        if run.parent.is_some() {
            batch.add(("HSET", &key, "parent", parent)).add((
                "RPUSH",
                keys.descendants(&run.root),
                id,
            ));
        }
        for only_open in [false, true] {
            batch.add(("ZADD", keys.runs(parent, only_open), number, id));
        }
        batch.write().await
    }

    /// Also drops a few expired ids from the two indexes that would otherwise only grow.
    pub(super) async fn next_number(&self, keys: &Keys) -> Result<i64> {
        let (runs, threads) = (keys.runs("", false), keys.threads());
        let mut batch = self.batch(keys);
        batch.add(("SETNX", keys.format(), FORMAT)).add(("INCR", keys.counter()));
        batch.add(("ZRANDMEMBER", &runs, 2)).add(("ZRANDMEMBER", &threads, 2));
        let (_, number, some_runs, some_threads): (bool, i64, Vec<String>, Vec<String>) =
            batch.read().await?;
        let runs = some_runs.into_iter().map(|id| (&runs, keys.run(&id), "fence", id));
        let threads =
            some_threads.into_iter().map(|id| (&threads, keys.thread(&id), "version", id));
        let tidy = runs.chain(threads).map(|(index, key, field, id)| async move {
            self.batch(keys).expect_none(&key, field).add(("ZREM", index, id)).write().await
        });
        futures_util::future::try_join_all(tidy).await?;
        Ok(number)
    }

    pub(super) async fn update_run(&self, commit: Commit<'_>) -> Result<bool> {
        let Commit { lease, run, session, .. } = commit;
        let keys = self.keys(&lease.holder.namespace);
        let (key, holder) = (keys.run(run.id), keys.run(&lease.holder.id));
        let thread = keys.thread(&session.plan().thread);
        let mut batch = self.batch(&keys);
        batch.expect(&holder, "fence", lease.fence).expect(&key, "open", 1);
        // A subagent's thread goes with its owner, even while a run has it.
        batch.expect(&thread, "writer", run.id);
        batch.add(("HSET", &key, ("session", json(session)?), ("worked", millis(commit.worked))));
        batch.expect(&key, "posted", session.inbox_read());
        if !session.inbox_is_open() {
            batch.add(("HSET", &key, "closed", 1));
        }
        if commit.raises_fence {
            batch.add(("HINCRBY", &holder, "fence", 1));
        }
        match commit.deadline {
            Some(deadline) => batch.add(("HSET", &key, "deadline", timestamp(deadline))),
            None => batch.add(("HDEL", &key, "deadline")),
        };
        for write in &commit.writes {
            match write {
                Write::Message(position, message) => {
                    batch.add(("HSETNX", &thread, position, json(message)?));
                }
                Write::Truncate(length) => {
                    self.cut_open_thread(&mut batch, &keys, &session.plan().thread, *length).await?
                }
                Write::Spend(run, spent) => {
                    batch.add(("HINCRBY", keys.run(run), "spent_tokens", spent.tokens));
                    batch.add(("HINCRBY", keys.run(run), "spent_millis", spent.millis));
                }
                Write::State(state) => {
                    batch.add(("HSET", &thread, "state", json(state)?));
                    batch.add(("HINCRBY", &thread, "state_version", 1));
                }
                Write::ForgetPrompt => drop(batch.add(("HDEL", &key, "prompt", "files"))),
                Write::Checkpoint { position, taken } => {
                    super::checkpoints::record(
                        &mut batch,
                        &keys,
                        &commit,
                        *position,
                        taken.as_deref(),
                    )?;
                }
                Write::Journal(entry) => {
                    batch.add(("RPUSH", keys.journal(run.root), json(entry)?));
                }
                Write::Keep(record) => {
                    batch.add(("HSET", keys.kept(), record.item.id().0, json(record)?));
                }
                Write::Unkeep(id) => drop(batch.add(("HDEL", keys.kept(), &id.0))),
                Write::End { text, left } => {
                    batch.add(("HSET", &key, "text", text)).add(("HDEL", &key, "open"));
                    if let Some(left) = left {
                        batch.add(("HSET", &thread, "left", json(left)?));
                        let thread = session.plan().thread.as_str();
                        match left.id() {
                            Some(id) => batch.add(("HSET", keys.last_sandboxes(), thread, id.0)),
                            None => batch.add(("HDEL", keys.last_sandboxes(), thread)),
                        };
                    }
                    release(&mut batch, &keys, &commit);
                }
            }
        }
        if run.parent.is_none() && commit.writes.iter().any(|it| matches!(it, Write::End { .. })) {
            self.expire_tree(&mut batch, &keys, &commit).await?;
        }
        batch.write().await
    }
}

fn release(batch: &mut Batch<'_>, keys: &Keys, Commit { run, session, .. }: &Commit<'_>) {
    let thread = keys.thread(&session.plan().thread);
    batch.add(("HDEL", &thread, "writer")).add(("HINCRBY", &thread, "version", 1));
    let now = timestamp(SystemTime::now());
    batch.add(("HSET", &thread, ("length", session.position()), ("rested", now)));
    batch.add(("HSET", keys.run(run.id), "ended", now));
    batch.add(("ZREM", keys.runs(run.parent.map_or("", RunId::as_str), true), run.id.as_str()));
}
