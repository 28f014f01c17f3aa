//! The operations on threads.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::fields::{Fields, json, parse};
use super::{Batch, Keys, RedisStore};
use crate::session::origin::LastSandbox;
use crate::store::{NewRun, Result, ThreadKey, ThreadRecord, ThreadSource};
use crate::types::message::{Message, ToolResult};
use crate::types::{RunId, ThreadId};
use crate::util::time::timestamp;

/// Messages as they are stored, with their positions.
pub(super) type Stored = Vec<(u32, String)>;

/// The most positions that are read one by one, rather than with the whole thread.
const MAX_NAMED: usize = 1000;

/// A thread apart from its messages.
pub(super) struct Head {
    pub(super) record: ThreadRecord,
    /// Whether its messages are only in the archive of its version.
    pub(super) cold: bool,
    pub(super) deleted: bool,
}

impl RedisStore {
    /// What Redis has, without a look at the cold tier.
    pub(super) async fn hot_head(&self, thread: &ThreadKey) -> Result<Option<Head>> {
        const NAMES: [&str; 9] = [
            "version",
            "owner",
            "writer",
            "length",
            "state",
            "state_version",
            "left",
            "cold",
            "deleted",
        ];
        let keys = self.keys(&thread.namespace);
        let (values,) =
            self.batch(&keys).add(("HMGET", keys.thread(&thread.id), &NAMES)).read().await?;
        let Some(mut fields) = Fields::named(&NAMES, values) else { return Ok(None) };
        let record = ThreadRecord {
            owner: fields.text("owner").map(ThreadId::from),
            writer: fields.text("writer").map(RunId::from),
            version: fields.number("version")?.unwrap_or_default(),
            length: fields.number("length")?.unwrap_or_default(),
            state: fields.text("state").map(|state| parse(&state)).transpose()?,
            state_version: fields.number("state_version")?.unwrap_or_default(),
            left: fields.text("left").map_or(Ok(LastSandbox::Nothing), |left| parse(&left))?,
        };
        let [cold, deleted] = ["cold", "deleted"].map(|flag| fields.text(flag).is_some());
        Ok(Some(Head { record, cold, deleted }))
    }

    pub(super) async fn head_at(&self, thread: &ThreadKey, version: u64) -> Result<Option<Head>> {
        Ok(self.newest_head(thread).await?.filter(|head| head.record.version == version))
    }

    pub(super) async fn stored_messages(
        &self,
        thread: &ThreadKey,
        at: Range<u32>,
    ) -> Result<Stored> {
        let keys = self.keys(&thread.namespace);
        let (key, mut batch) = (keys.thread(&thread.id), self.batch(&keys));
        batch.add(("HMGET", &key, "cold", "version"));
        type Tier = (Option<u8>, Option<u64>);
        let (tier, mut stored): (Tier, Stored) = if at.len() <= MAX_NAMED {
            // One more field keeps the command valid when there is no position.
            batch.add(("HMGET", &key, at.clone().collect::<Vec<_>>(), "-"));
            let (tier, found): (_, Vec<Option<String>>) = batch.read().await?;
            (tier, at.clone().zip(found).filter_map(|(at, json)| Some((at, json?))).collect())
        } else {
            let (tier, all): (_, HashMap<String, String>) =
                batch.add(("HGETALL", &key)).read().await?;
            (
                tier,
                all.into_iter().filter_map(|(at, json)| Some((at.parse().ok()?, json))).collect(),
            )
        };
        if let (Some(_), Some(version)) = tier {
            stored = match self.archived_messages(thread, version).await? {
                Some(archived) => archived,
                None => return Box::pin(self.stored_messages(thread, at)).await,
            };
        }
        stored.retain(|(position, _)| at.contains(position));
        stored.sort_unstable_by_key(|(position, _)| *position);
        Ok(stored)
    }

    pub(super) async fn list_threads(
        &self,
        namespace: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<ThreadId>> {
        let keys = self.keys(namespace);
        let (mut found, mut after) = (Vec::new(), after.to_owned());
        loop {
            let range =
                (format!("({after}"), "+", "LIMIT", 0, MAX_NAMED.min(limit as usize - found.len()));
            let (page,): (Vec<String>,) =
                self.batch(&keys).add(("ZRANGEBYLEX", keys.threads(), range)).read().await?;
            let Some(last) = page.last() else { return Ok(found) };
            after.clone_from(last);
            let mut batch = self.batch(&keys);
            for id in &page {
                batch.add(("EXISTS", keys.thread(id)));
            }
            let exist: Vec<bool> = batch.read().await?;
            found
                .extend(page.into_iter().zip(exist).filter(|(_, it)| *it).map(|(id, _)| id.into()));
        }
    }

    /// Adds what makes a new run its thread's writer. False if the thread has changed.
    pub(super) async fn take_thread(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        new: &NewRun,
    ) -> Result<bool> {
        let (run, thread) = (&new.record, new.record.thread());
        let (id, key) = (thread.id.as_str(), keys.thread(&thread.id));
        let length = run.session.plan().first_position;
        let blank = |owner: &Option<ThreadId>| ThreadRecord {
            owner: owner.clone(),
            length,
            ..new_record()
        };
        match &new.thread {
            ThreadSource::New { owner } => create(batch, keys, id, &blank(owner))?,
            ThreadSource::Existing { version } => {
                let Some(head) = self.head_at(&thread, *version).await? else { return Ok(false) };
                batch.expect(&key, "version", version).add(("HINCRBY", &key, "version", 1));
                self.warm(batch, &key, &thread, &head, length).await?;
                self.stop_expiry(batch, keys, vec![id.to_owned()]).await?;
            }
            ThreadSource::Fork { owner, source, version, state, left } => {
                let source = thread.sibling(source.clone());
                if self.head_at(&source, *version).await?.is_none() {
                    return Ok(false);
                }
                batch.expect(&keys.thread(&source.id), "version", version);
                let mut copy = ThreadRecord { left: left.clone(), ..blank(owner) };
                if let Some(history) = state {
                    copy.state.clone_from(&history.state);
                    copy.state_version = history.version;
                    for change in &history.changes {
                        super::states::add_change(batch, keys, id, change)?;
                    }
                    let mut checkpoints = self.checkpoints(keys, source.id.as_str()).await?;
                    checkpoints.retain(|(position, _)| *position <= length);
                    super::checkpoints::add_all(batch, keys, id, &checkpoints)?;
                }
                create(batch, keys, id, &copy)?;
                let messages = self.stored_messages(&source, 0..length).await?;
                self.hold_named(batch, keys, &thread, &messages).await?;
                put_messages(batch, &key, messages);
            }
        }
        let run = run.key.id.as_str();
        batch.add(("HSET", &key, "writer", run)).add(("RPUSH", keys.thread_runs(id), run));
        Ok(true)
    }

    /// Adds what keeps the subagents' threads that a fork's messages name for as long as the fork.
    async fn hold_named(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        fork: &ThreadKey,
        messages: &Stored,
    ) -> Result<()> {
        let mut named = BTreeSet::new();
        for (_, json) in messages.iter().filter(|(_, json)| json.contains(r#""subagent":"#)) {
            if let Message::Tool(ToolResult { subagent: Some(run), .. }) = parse(json)? {
                named.insert(run.thread_id);
            }
        }
        let mut held = Vec::new();
        for id in named {
            let head = self.head(&fork.sibling(id.clone())).await?;
            let Some(owner) = head.and_then(|head| head.record.owner) else { continue };
            let key = keys.thread(&id);
            batch.expect(&key, "owner", owner).add(("HINCRBY", &key, "edition", 1));
            batch.add(("SADD", keys.thread_children(&fork.id), id.as_str()));
            batch.add(("SADD", keys.thread_holders(&id), fork.id.as_str()));
            held.push(id.to_string());
        }
        self.stop_expiry(batch, keys, held).await
    }

    /// Brings the first `length` messages back in the same batch that needs them, so that a restore
    /// is never half done. The thread may go cold until that batch runs, so this is expected too.
    pub(super) async fn warm(
        &self,
        batch: &mut Batch<'_>,
        key: &str,
        thread: &ThreadKey,
        head: &Head,
        length: u32,
    ) -> Result<()> {
        if head.cold {
            put_messages(batch, key, self.stored_messages(thread, 0..length).await?);
            batch.add(("HDEL", key, "cold"));
        } else {
            batch.expect_none(key, "cold");
        }
        Ok(())
    }

    pub(super) async fn insert_thread(
        &self,
        thread: &ThreadKey,
        messages: &[Message],
        state: Option<&Value>,
    ) -> Result<bool> {
        if self.head(thread).await?.is_some() {
            return Ok(false);
        }
        let (keys, id) = (self.keys(&thread.namespace), thread.id.as_str());
        self.next_number(&keys).await?;
        let stored =
            (0..).zip(messages).map(|(at, it)| Ok((at, json(it)?))).collect::<Result<Stored>>()?;
        let length = stored.last().map_or(0, |(at, _)| at + 1);
        let (state, state_version) = (state.cloned(), state.is_some().into());
        let mut batch = self.batch(&keys);
        create(
            &mut batch,
            &keys,
            id,
            &ThreadRecord { length, state, state_version, ..new_record() },
        )?;
        put_messages(&mut batch, &keys.thread(id), stored);
        self.start_expiry(&mut batch, &keys, vec![id.to_owned()]).await?;
        if !batch.write().await? {
            return Ok(false);
        }
        // An error would tell the caller that the thread is not stored.
        if let Err(error) = self.move_to_cold_tier(thread).await {
            tracing::warn!(thread = id, %error, "the thread stays in Redis until its next run ends");
        }
        Ok(true)
    }
}

/// The clock makes the first version higher than any of an earlier thread with the same id.
fn new_record() -> ThreadRecord {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let version = u64::try_from(now.as_micros()).unwrap_or_default();
    ThreadRecord { version, ..ThreadRecord::default() }
}

/// Adds a thread that must not exist yet, without its messages.
pub(super) fn create(
    batch: &mut Batch<'_>,
    keys: &Keys,
    id: &str,
    thread: &ThreadRecord,
) -> Result<()> {
    let key = keys.thread(id);
    batch.expect_none(&key, "version");
    batch.add(("HSET", &key, ("edition", 0), ("rested", timestamp(SystemTime::now()))));
    batch.add(("HDEL", keys.expired(), id));
    put_record(batch, keys, id, thread)
}

pub(super) fn put_record(
    batch: &mut Batch<'_>,
    keys: &Keys,
    id: &str,
    thread: &ThreadRecord,
) -> Result<()> {
    let key = keys.thread(id);
    batch.add(("HSET", &key, ("version", thread.version), ("length", thread.length)));
    batch.add(("HDEL", keys.last_sandboxes(), id));
    batch.add((
        "HSET",
        &key,
        ("left", json(&thread.left)?),
        ("state_version", thread.state_version),
    ));
    if let Some(state) = &thread.state {
        batch.add(("HSET", &key, "state", json(state)?));
    }
    match thread.owner.as_ref().map(ThreadId::as_str) {
        Some(owner) => {
            batch.add(("HSET", &key, "owner", owner)).add(("SADD", keys.thread_children(owner), id))
        }
        None => batch.add(("ZADD", keys.threads(), 0, id)),
    };
    Ok(())
}

fn put_messages(batch: &mut Batch<'_>, key: &str, messages: Stored) {
    for (position, json) in messages {
        batch.add(("HSET", key, position, json));
    }
}

pub(super) fn drop_messages(batch: &mut Batch<'_>, key: &str, positions: Range<u32>) {
    for position in positions {
        batch.add(("HDEL", key, position));
    }
}
