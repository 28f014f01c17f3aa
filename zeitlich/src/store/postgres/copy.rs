//! Filling an empty schema from another store, in one transaction.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use deadpool_postgres::{ClientWrapper, Object};

use super::PostgresStore;
use super::commit::{named_thread, parked_name};
use super::create::input_and_files;
use super::pool::{Parameters, Pool, Work};
use super::runs::THREAD;
use super::values::{Row, json};
use crate::store::{
    Commit, Export, KeptRecord, Key, Result, RunKey, RunQuery, RunRecord, ThreadKey, ThreadLinks,
};
use crate::types::thread_state::ThreadState;
use crate::types::{Day, Home, RunId, Spending, StoreErrorKind, ThreadId};
use crate::util::time::timestamp;

const PAGE: u32 = 200;

/// What [`Runtime::copy_to`](crate::Runtime::copy_to) has copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Copied {
    /// How many threads, with those of subagents.
    pub threads: u64,
    /// How many runs, with those of subagents.
    pub runs: u64,
    /// How many of the runs that are no subagent's have not ended.
    pub open_runs: u64,
}

/// The store to copy.
pub(crate) struct Source<'a> {
    pub(crate) store: &'a dyn Export,
    /// For a store of one machine, which has never had to name that.
    pub(crate) machine: Option<&'a str>,
    /// Whether a kept thing is on that machine's disk.
    pub(crate) is_on_disk: &'a (dyn Fn(&KeptRecord) -> bool + Sync),
}

/// Dropping it undoes all that it has written.
pub(crate) struct Transfer<'a> {
    pool: &'a Pool,
    client: ClientWrapper,
    copied: Copied,
}

impl PostgresStore {
    pub(crate) async fn begin_copy(&self) -> Result<Transfer<'_>> {
        let (pool, explain) = (self.writer()?, |fault| self.pool.explain(fault));
        let client = Object::take(pool.connection().await.map_err(explain)?);
        // The lock keeps new runs out meanwhile.
        let begin = "BEGIN; SELECT zeitlich.sync(true); LOCK zeitlich.threads IN EXCLUSIVE MODE;
                     SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL idle_in_transaction_session_timeout = 0";
        pool.script(&client, begin).await.map_err(explain)?;
        let transfer = Transfer { pool, client, copied: Copied::default() };
        if !transfer.send("SELECT true FROM zeitlich.threads LIMIT 1", &[]).await?.is_empty() {
            let problem = format_args!(
                "has threads in the schema `{}` already; use it if an earlier copy has filled it, and otherwise copy to an empty one",
                pool.schema
            );
            return Err(pool.error(StoreErrorKind::Configuration, problem));
        }
        transfer.send("UPDATE zeitlich.store SET engine = $1", &[&self.engine.name()]).await?;
        Ok(transfer)
    }
}

impl Transfer<'_> {
    pub(crate) async fn write(&mut self, source: &Source<'_>) -> Result<()> {
        for namespace in source.store.namespaces().await?.into_iter().map(Arc::<str>::from) {
            let threads = self.threads(source, &namespace).await?;
            self.runs(source, &namespace).await?;
            let snapshots = self.kept(source, &namespace).await?;
            for id in threads {
                self.links(source.store, &Key::new(&namespace, id), &snapshots).await?;
            }
            for Spending { day, model, usage } in
                source.store.spending(&namespace, Day::FIRST..=Day::LAST).await?
            {
                let sql = "SELECT true FROM zeitlich.bill($1, $2, $3, 0, $4)";
                self.send(sql, &[&namespace, &Day::of(day).0, &model, &usage.counts().to_vec()])
                    .await?;
            }
            for (id, at) in source.store.ticks(&namespace).await? {
                let sql = "INSERT INTO zeitlich.schedules VALUES ($1, $2, $3) ON CONFLICT (namespace, id) DO UPDATE SET last_tick = $3";
                self.send(sql, &[&namespace, &id, &timestamp(at)]).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn commit(self) -> Result<Copied> {
        self.pool.script(&self.client, "COMMIT").await.map_err(|fault| self.pool.explain(fault))?;
        Ok(self.copied)
    }

    async fn send(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        self.pool
            .send(&self.client, Work::Once, sql, parameters)
            .await
            .map_err(|fault| self.pool.explain(fault))
    }

    /// Gives the ids of all that it has copied.
    async fn threads(
        &mut self,
        source: &Source<'_>,
        namespace: &Arc<str>,
    ) -> Result<BTreeSet<ThreadId>> {
        let (mut done, mut unread) =
            (BTreeSet::new(), source.store.threads(namespace, "", u32::MAX).await?);
        while let Some(id) = unread.pop() {
            let key = Key::new(namespace, id);
            if done.contains(&key.id) {
                continue;
            }
            let (Some(thread), Some(refs)) =
                (source.store.thread(&key).await?, source.store.refs(&key).await?)
            else {
                continue;
            };
            let mut history = source.store.state_history(&key).await?;
            if let (Some(home), Some(_)) = (source.home(), thread.left.id()) {
                let state =
                    ThreadState { home: Some(home), ..ThreadState::read(history.state.as_ref())? };
                history.state = Some(serde_json::json!(state));
            }
            let sql = "WITH t AS (
                           INSERT INTO zeitlich.threads (namespace, id, owner, writer, version, last_sandbox, rested_at, state, state_version)
                           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING key)
                       INSERT INTO zeitlich.state_changes (thread, change) SELECT key, unnest($10) FROM t";
            let parameters: Parameters<'_> = &[
                namespace,
                &key.id,
                &thread.owner,
                &thread.writer,
                &thread.version,
                &json(&thread.left)?,
                &timestamp(refs.rested_at),
                &history.state.as_ref().map(json).transpose()?,
                &history.version,
                &Result::<Vec<_>>::from_iter(history.changes.iter().map(json))?,
            ];
            self.send(sql, parameters).await?;
            for page in source.store.messages(&key, crate::store::ALL).await?.chunks(20) {
                let (positions, names): (Vec<_>, Vec<_>) =
                    page.iter().map(|(at, it)| (*at, named_thread(it))).unzip();
                let messages = Result::<Vec<_>>::from_iter(page.iter().map(|(_, it)| json(it)))?;
                let sql = format!(
                    "INSERT INTO zeitlich.messages SELECT {THREAD}, * FROM unnest($3, $4, $5)"
                );
                self.send(&sql, &[namespace, &key.id, &positions, &names, &messages]).await?;
            }
            self.copied.threads += 1;
            unread.extend(refs.holds);
            done.insert(key.id);
        }
        Ok(done)
    }

    async fn runs(&mut self, source: &Source<'_>, namespace: &Arc<str>) -> Result<()> {
        let all_of = |parent| RunQuery { only_open: false, limit: PAGE, ..RunQuery::open(parent) };
        let mut lists = vec![all_of(None)];
        while let Some(list) = lists.pop() {
            let runs = source.store.runs(namespace, list.clone()).await?;
            if runs.len() == PAGE as usize {
                lists.push(RunQuery { before: runs.last().map(|it| it.key.id.clone()), ..list });
            }
            for run in runs {
                lists.push(all_of(Some(run.key.id.clone())));
                self.run(source, run).await?;
            }
        }
        Ok(())
    }

    async fn run(&mut self, source: &Source<'_>, mut run: RunRecord) -> Result<()> {
        run.session.check_version()?;
        let (store, ended_at) = (source.store, source.store.ended_at(&run.key).await?);
        let is_open_root = ended_at.is_none() && run.parent.is_none();
        if let Some(home) = source.home().filter(|_| is_open_root) {
            run.session.prefer_home(home);
        }
        self.copied.runs += 1;
        self.copied.open_runs += u64::from(is_open_root);
        // Lists come newest first, so the keys count down. Later runs get keys above zero.
        let key = -self.copied.runs.cast_signed();
        let ids = (&run.key.id, run.parent.as_ref(), &run.root);
        let state = Commit::new(ids, run.fence(), &run.session, Vec::new(), run.started_at)?;
        let parked = if run.is_queued { Some("queued") } else { state.parked.map(parked_name) };
        let ((input, files), spent) = (input_and_files(&run)?, store.spent(&run.key).await?);
        let sql = format!(
            "WITH texts AS (INSERT INTO zeitlich.run_texts VALUES ($3, NULL, $4, $5, $6, $7))
             INSERT INTO zeitlich.runs (namespace, thread, key, id, parent, root, started_at, ended_at, cut_at, fence, cancel,
                 inbox_len, unread, closed, parked, wake_at, spent_tokens, spent_millis, subagents, session, journal_len, spent_nano_usd)
             VALUES ($1, coalesce({THREAD}, 0), $3, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26)"
        );
        let parameters: Parameters<'_> = &[
            &run.key.namespace,
            &state.thread,
            &key,
            &input,
            &json(&run.prompt)?,
            &files,
            &run.text,
            &run.key.id,
            &run.parent.as_ref().map_or("", RunId::as_str),
            &run.root,
            &timestamp(run.started_at),
            &ended_at.map(timestamp),
            &run.cut_at,
            &run.fence,
            &run.cancel_requested,
            &run.inbox_len,
            &(run.inbox_len > state.inbox_read),
            &state.closes_inbox,
            &parked,
            &state.wake_at.filter(|_| !run.is_queued).map(timestamp),
            &spent.tokens,
            &spent.millis,
            &store.subagents(&run.key).await?,
            &state.session,
            &self.journal(store, &run.key, key).await?,
            &spent.nano_usd,
        ];
        self.send(&sql, parameters).await?;
        for (number, entry) in (0_u32..).zip(store.inbox(&run.key, 0).await?) {
            let sql = "INSERT INTO zeitlich.inbox SELECT thread, $2, key, $3, $4 FROM zeitlich.runs WHERE key = $1";
            self.send(sql, &[&key, &entry.key(), &number, &json(&entry)?]).await?;
        }
        Ok(())
    }

    /// Gives its length.
    async fn journal(&self, store: &dyn Export, run: &RunKey, key: i64) -> Result<u32> {
        let mut length = 0;
        loop {
            let entries = Result::<Vec<_>>::from_iter(
                store.journal(run, length, PAGE).await?.iter().map(json),
            )?;
            if entries.is_empty() {
                return Ok(length);
            }
            length += entries.len() as u32;
            self.send(
                "INSERT INTO zeitlich.journal VALUES ($1, $2, $3)",
                &[&key, &length, &entries.join("\n")],
            )
            .await?;
        }
    }

    /// Gives the new number of each snapshot.
    async fn kept(&self, source: &Source<'_>, namespace: &Arc<str>) -> Result<HashMap<i64, i64>> {
        for record in
            source.store.kept(namespace).await?.into_iter().map(|it| source.with_machine(it))
        {
            let sql = "INSERT INTO zeitlich.kept VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
            self.send(sql, &[namespace, &record.item.id().0, &json(&record)?]).await?;
        }
        let (mut all, mut numbers) =
            (source.store.stored_checkpoints(namespace, false).await?, HashMap::new());
        all.sort_by_key(|it| (it.record.at, it.number));
        for stored in all {
            // A run that began after the snapshot only has the id of the one that took it.
            let sql = "INSERT INTO zeitlich.snapshots (namespace, run, root, record)
                       VALUES ($1, $2, (SELECT root FROM zeitlich.runs WHERE namespace = $1 AND id = $2 AND started_at <= $3), $4)
                       RETURNING key";
            let record = source.with_machine(stored.record);
            for mut row in self
                .send(sql, &[namespace, &record.run, &timestamp(record.at), &json(&record)?])
                .await?
            {
                numbers.insert(stored.number, row.get()?);
            }
        }
        Ok(numbers)
    }

    async fn links(
        &self,
        store: &dyn Export,
        thread: &ThreadKey,
        snapshots: &HashMap<i64, i64>,
    ) -> Result<()> {
        let ThreadLinks { recipients, checkpoints } = store.links(thread).await?;
        let holds = Vec::from_iter(store.refs(thread).await?.into_iter().flat_map(|it| it.holds));
        let (keys, runs): (Vec<_>, Vec<_>) = recipients.into_iter().unzip();
        let renumbered = |(position, number): (u32, Option<i64>)| {
            (position, number.and_then(|it| snapshots.get(&it).copied()))
        };
        let (positions, numbers): (Vec<_>, Vec<_>) =
            checkpoints.into_iter().map(renumbered).unzip();
        if holds.is_empty() && keys.is_empty() && positions.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "WITH held AS (
                 INSERT INTO zeitlich.holds SELECT {THREAD}, key FROM zeitlich.threads
                 WHERE namespace = $1 AND id = ANY ($3) AND owner IS NOT NULL),
             sent AS (
                 INSERT INTO zeitlich.inbox SELECT {THREAD}, got.id, key FROM unnest($4, $5) got (id, run)
                 JOIN zeitlich.runs r ON namespace = $1 AND r.id = got.run ON CONFLICT DO NOTHING)
             INSERT INTO zeitlich.checkpoints (thread, position, snapshot) SELECT {THREAD}, * FROM unnest($6, $7)"
        );
        self.send(
            &sql,
            &[&thread.namespace, &thread.id, &holds, &keys, &runs, &positions, &numbers],
        )
        .await
        .map(drop)
    }
}

impl Source<'_> {
    /// It binds only the runs whose providers use a disk.
    fn home(&self) -> Option<Home> {
        self.machine.map(|name| Home { machine: Some(name.to_owned()), ..Home::default() })
    }

    fn with_machine(&self, mut record: KeptRecord) -> KeptRecord {
        if let Some(name) = self.machine.filter(|_| (self.is_on_disk)(&record)) {
            record.item.provider.machine = Some(name.to_owned());
        }
        record
    }
}
