//! Setting a namespace up: migrating its format, and storing the settings that processes share.
//!
//! The script refuses every other batch until this is done, so a namespace never has two expiries or
//! two archives at once. The first write stores the settings. A read stores none, but for
//! the expiry with which it migrates.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use redis::Cmd;

use super::batch::{FORMAT, Purpose};
use super::expiry::Life;
use super::unlisted::Threads;
use super::{Batch, Keys, RedisStore};
use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};

/// The expiry, in milliseconds, that format 1 gave to all who named none.
const FORMAT_1_EXPIRY: u64 = 90 * 86_400_000;
/// How a setting that is off is stored.
const NONE: &str = "none";

/// The values of the field `unfinished`, which says why the times to live must be set anew.
const MIGRATION: &str = "migration";
const CHANGE: &str = "change";

/// The namespaces that this process has changed. It makes each change once, so that two processes
/// cannot take turns for ever.
#[derive(Default)]
pub(super) struct Changed {
    settings: HashSet<Arc<str>>,
    owner: HashSet<Arc<str>>,
}

struct Stored {
    format: Option<u32>,
    expiry: Option<String>,
    archive: Option<String>,
    unfinished: Option<String>,
}

impl RedisStore {
    pub(super) fn expiry_setting(&self) -> String {
        self.expiry.map_or_else(|| NONE.to_owned(), |millis| millis.to_string())
    }

    pub(super) fn archive_setting(&self) -> &str {
        self.cold.as_ref().map_or(NONE, |cold| cold.url())
    }

    /// Boxed, since it runs batches and a batch runs it.
    pub(super) fn set_up(&self, keys: &Keys, purpose: Purpose) -> BoxFuture<'_, Result<()>> {
        let keys = keys.for_set_up();
        async move {
            let mut changed = self.changed.lock().await;
            while self.next_step(&keys, purpose, &mut changed).await? {}
            Ok(())
        }
        .boxed()
    }

    /// Makes this store the owner of a namespace's archives.
    pub(super) fn take_over(&self, keys: &Keys) -> BoxFuture<'_, Result<()>> {
        let keys = keys.for_set_up();
        async move {
            let mut changed = self.changed.lock().await;
            if !changed.owner.contains(keys.namespace()) {
                let id = self.store_id(&keys).await?;
                self.any_cold_tier()?.set_owner(keys.namespace(), &id).await?;
                changed.owner.insert(Arc::clone(keys.namespace()));
            }
            Ok(())
        }
        .boxed()
    }

    /// Migrates the namespaces that nobody may use before their threads expire. This reads the name
    /// of every key, so it is done once for a prefix.
    pub(super) async fn migrate_all(&self) -> Result<()> {
        let done = self.keys("").migrated();
        if self.connection.query(Cmd::exists(&done)).await? {
            return Ok(());
        }
        for key in self.connection.find_keys(&Keys::all_formats(&self.prefix)).await? {
            let Some(namespace) = Keys::namespace_of(&key) else { continue };
            let format: Option<String> = self.connection.query(Cmd::get(&key)).await?;
            let keys = self.keys(&namespace);
            let unfinished = Cmd::hexists(keys.settings(), "unfinished");
            if format.as_deref() == Some("1") || self.connection.query(unfinished).await? {
                self.set_up(&keys, Purpose::Read).await?;
            }
        }
        self.connection.query(Cmd::set(&done, FORMAT)).await
    }

    /// False if nothing was left to do. Each step holds only if the settings are still as it read them.
    async fn next_step(
        &self,
        keys: &Keys,
        purpose: Purpose,
        changed: &mut Changed,
    ) -> Result<bool> {
        let (stored, key) = (self.stored_settings(keys).await?, keys.settings());
        let (expiry, archive) = (self.expiry_setting(), self.archive_setting());
        let mut batch = stored.expected_by(self.batch(keys), &key);
        if stored.format.is_some_and(|format| format < FORMAT) {
            // A full server lets a script go on once it has begun with a write that takes no room.
            batch.add(("PERSIST", &key)).add(("SET", keys.format(), FORMAT));
            if self.expiry.is_some() {
                batch.add(("HSET", &key, "expiry", expiry));
            }
            batch.add(("HSET", &key, "unfinished", MIGRATION)).write().await?;
        } else if let Some(difference) = stored.difference(&expiry, archive) {
            if !self.change_settings || changed.settings.contains(keys.namespace()) {
                return Err(differs(keys, &difference));
            }
            if stored.archive.as_deref() != Some(archive) {
                self.check_has_archives(keys, Threads::All).await?;
            }
            batch.add((
                "HSET",
                &key,
                ("expiry", expiry),
                ("archive", archive),
                ("unfinished", CHANGE),
            ));
            if batch.write().await? {
                changed.settings.insert(Arc::clone(keys.namespace()));
            }
        } else if let Some(reason) = &stored.unfinished {
            let life = match self.expiry {
                None => Life::Endless,
                // A mere upgrade shortens no life. Only a longer expiry than the old default restarts it.
                Some(millis) if reason == MIGRATION && millis <= FORMAT_1_EXPIRY => Life::Unchanged,
                Some(millis) => Life::Millis(millis),
            };
            self.set_all_lives(keys, life, &mut batch).await?;
            batch.add(("HDEL", &key, "unfinished")).write().await?;
        } else if purpose == Purpose::Write && stored.archive.is_none() {
            self.check_has_archives(keys, Threads::Any).await?;
            if stored.format.is_some() {
                batch.add(("PERSIST", &key));
                // A reader without an expiry has migrated it, and taken the times to live off.
                if stored.expiry.is_none() && self.expiry.is_some() {
                    batch.add(("HSET", &key, "unfinished", CHANGE));
                }
            }
            batch.add(("SET", keys.format(), FORMAT));
            batch.add(("HSET", &key, ("expiry", expiry), ("archive", archive))).write().await?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    async fn stored_settings(&self, keys: &Keys) -> Result<Stored> {
        let mut batch = self.batch(keys);
        batch.add(("GET", keys.format()));
        batch.add(("HMGET", keys.settings(), "expiry", "archive", "unfinished"));
        let (format, (expiry, archive, unfinished)) = batch.read().await?;
        Ok(Stored { format, expiry, archive, unfinished })
    }
}

impl Stored {
    fn expected_by<'a>(&self, mut batch: Batch<'a>, key: &str) -> Batch<'a> {
        let Self { expiry, archive, unfinished, .. } = self;
        for (field, value) in [("expiry", expiry), ("archive", archive), ("unfinished", unfinished)]
        {
            batch.expect(key, field, value.as_deref().unwrap_or_default());
        }
        batch
    }

    /// The first setting of a process that is not the stored one, in words.
    fn difference(&self, expiry: &str, archive: &str) -> Option<String> {
        if let Some(stored) = self.expiry.as_deref().filter(|it| *it != expiry) {
            let (stored, own) = (expiry_in_words(stored), expiry_in_words(expiry));
            return Some(format!(
                "the expiry `{stored}`, and this program has `{own}`; give it the same one with \
                 `Redis::expiry` or --expiry"
            ));
        }
        let stored = self.archive.as_deref().filter(|it| *it != archive)?;
        Some(format!(
            "the archive `{stored}`, and this program has `{archive}`; give it the same one with \
             `Redis::archive` or --archive"
        ))
    }
}

fn expiry_in_words(setting: &str) -> String {
    match setting.parse() {
        Ok(millis) => humantime::format_duration(Duration::from_millis(millis)).to_string(),
        Err(_) => "never".to_owned(),
    }
}

fn differs(keys: &Keys, difference: &str) -> StoreError {
    let place = match &**keys.namespace() {
        "" => "this Redis".to_owned(),
        namespace => format!("the namespace `{namespace}`"),
    };
    let message = format_args!(
        "{place} has {difference}, or change it for all with `Redis::change_settings` or \
         --change-settings"
    );
    StoreError::new(StoreErrorKind::Configuration, message)
}
