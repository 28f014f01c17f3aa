//! The operations on runs.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use super::fields::{Fields, damaged, json, parse};
use super::{Batch, Keys, RedisStore};
use crate::sandbox::SandboxOptions;
use crate::session::{Session, Version1Times};
use crate::store::{Key, NewRun, Result, RunInput, RunKey, RunQuery, RunRecord, RunState};
use crate::types::{RunId, ThreadId};
use crate::util::time::{duration, time, timestamp};

/// How many runs one request reads.
const PAGE: usize = 200;

const STATE: [&str; 7] = ["posted", "started", "fence", "session", "cancel", "deadline", "worked"];

impl Fields {
    fn state(&mut self) -> Result<RunState> {
        let times = Version1Times {
            deadline: self.number("deadline")?.map(time),
            worked: duration(self.number("worked")?.unwrap_or_default()),
        };
        Ok(RunState {
            started_at: time(self.number("started")?.unwrap_or_default()),
            fence: self.number("fence")?.unwrap_or_default(),
            session: Session::parse(&self.required("session")?, times)?.map_err(damaged)?,
            cancel_requested: self.text("cancel").is_some(),
            inbox_len: self.number("posted")?.unwrap_or_default(),
        })
    }

    fn record(mut self, key: RunKey) -> Result<RunRecord> {
        let RunState { started_at, fence, session, cancel_requested, inbox_len } = self.state()?;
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
            is_queued: false,
            input,
            prompt: self.text("prompt").map_or(Ok(Vec::new()), |prompt| parse(&prompt))?,
            session,
            cancel_requested,
            inbox_len,
            started_at,
            text: self.text("text").unwrap_or_default(),
            cut_at: self.number("cut")?,
        })
    }
}

impl RedisStore {
    pub(super) async fn read_state(&self, run: &RunKey) -> Result<Option<RunState>> {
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
        if self.cold.is_some() && !query.only_open {
            // Its last run may be in its archive alone.
            self.newest_head(&Key::new(keys.namespace(), thread.clone())).await?;
        }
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
        let mut batch = self.batch(&keys).repeatable();
        batch.expect_none(&key, "fence");
        if let Some(fence) = &new.fence {
            batch.expect(&keys.run(&fence.run.id), "fence", fence.value);
        }
        if !self.take_thread(&mut batch, &keys, new).await? {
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
            let taken = keys.inbox_keys(&run.session.plan().thread);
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
            // The count rises by one, so it cannot pass the limit without meeting it.
            let root = keys.run(&run.root);
            batch.expect_other(&root, "subagents", new.most_subagents);
            batch.add(("HINCRBY", &root, "subagents", 1));
            batch.add(("HSET", &key, "parent", parent));
        }
        for only_open in [false, true] {
            batch.add(("ZADD", keys.runs(parent, only_open), number, id));
        }
        let mut is_repeat = self.batch(&keys).repeatable();
        Ok(batch.write().await? || is_repeat.expect(&key, "number", number).write().await?)
    }

    /// Also takes a few expired ids out of the two indexes, which listings would have to pass over.
    pub(super) async fn next_number(&self, keys: &Keys) -> Result<i64> {
        let (runs, threads) = (keys.runs("", false), keys.threads());
        let mut batch = self.batch(keys);
        batch.add(("INCR", keys.counter()));
        batch.add(("ZRANDMEMBER", &runs, 2)).add(("ZRANDMEMBER", &threads, 2));
        let (number, some_runs, some_threads): (i64, Vec<String>, Vec<String>) =
            batch.read().await?;
        let runs = some_runs.into_iter().map(|id| {
            let mut batch = self.batch(keys).repeatable();
            batch.expect_none(&keys.run(&id), "fence").add(("ZREM", &runs, id));
            batch
        });
        let threads = some_threads.into_iter().map(|id| {
            let mut batch = self.batch(keys).repeatable();
            // One that was deleted meanwhile has left the index, and has not expired.
            batch.expect_none(&keys.thread(&id), "version").expect_member(&threads, &id);
            batch.add(("ZREM", &threads, &id));
            batch.add(("HSET", keys.expired(), id, timestamp(SystemTime::now())));
            batch
        });
        let mut batches = Vec::from_iter(runs.chain(threads));
        futures_util::future::try_join_all(batches.iter_mut().map(Batch::write)).await?;
        Ok(number)
    }
}
