//! The one kind of request that the store makes of Redis.

use std::fmt::Display;
use std::sync::LazyLock;

use redis::{FromRedisValue, Script, ToRedisArgs};

use super::connection::Repeat;
use super::fields::damaged;
use super::link::Link;
use super::{Keys, RedisStore};
use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};

/// The version of the key layout and of the JSON in it.
pub(super) const FORMAT: u32 = 2;

static BATCH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("batch.lua")));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Read,
    Write,
}

/// Commands that run together and alone, or not at all if an expectation does not hold.
///
/// Running it uses up its commands. Its expectations stay.
pub(super) struct Batch<'a> {
    store: &'a RedisStore,
    keys: Keys,
    repeat: Repeat,
    expected: Vec<[String; 4]>,
    commands: Vec<Vec<u8>>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(store: &'a RedisStore, keys: Keys) -> Self {
        Self { store, keys, repeat: Repeat::Harmful, expected: Vec::new(), commands: Vec::new() }
    }

    /// Lets its write be sent again if the link fails, for a caller that can tell a repeat.
    pub(super) fn repeatable(self) -> Self {
        Self { repeat: Repeat::Harmless, ..self }
    }

    pub(super) fn expect(&mut self, key: &str, field: &str, value: impl Display) -> &mut Self {
        self.expected.push(["=".to_owned(), key.to_owned(), field.to_owned(), value.to_string()]);
        self
    }

    /// Expects the field to be missing, or to have any value but this one.
    pub(super) fn expect_other(
        &mut self,
        key: &str,
        field: &str,
        value: impl Display,
    ) -> &mut Self {
        self.expected.push(["~".to_owned(), key.to_owned(), field.to_owned(), value.to_string()]);
        self
    }

    /// Expects a sorted set to have a member.
    pub(super) fn expect_member(&mut self, key: &str, member: &str) -> &mut Self {
        self.expected.push(["in".to_owned(), key.to_owned(), member.to_owned(), String::new()]);
        self
    }

    pub(super) fn expect_none(&mut self, key: &str, field: &str) -> &mut Self {
        self.expect(key, field, "")
    }

    /// Adds a command of at most a few thousand words, which is all that Lua can pass on.
    pub(super) fn add(&mut self, command: impl ToRedisArgs) -> &mut Self {
        let words = command.to_redis_args();
        self.commands.push(words.len().to_string().into_bytes());
        self.commands.extend(words);
        self
    }

    /// Adds a command that gives no reply, and is skipped unless by then a field has this value.
    pub(super) fn add_if(
        &mut self,
        (key, field, value): (&str, &str, &str),
        command: impl ToRedisArgs,
    ) -> &mut Self {
        self.add(("IF", key, field, value, command))
    }

    /// False if an expectation did not hold.
    pub(super) async fn write(&mut self) -> Result<bool> {
        Ok(self.run::<redis::Value>(Purpose::Write, self.repeat).await?.is_some())
    }

    /// The replies, as a tuple or a vector, of a batch without expectations. It may run twice.
    pub(super) async fn read<T: FromRedisValue>(&mut self) -> Result<T> {
        let replies = self.run(Purpose::Read, Repeat::Harmless).await?;
        replies.ok_or_else(|| damaged("a reply is missing"))
    }

    async fn run<T: FromRedisValue>(
        &mut self,
        purpose: Purpose,
        repeat: Repeat,
    ) -> Result<Option<T>> {
        let Self { store, keys, expected, commands, .. } = self;
        if store.take_over_archive && !keys.is_for_set_up() {
            store.take_over(keys).await?;
        }
        let check = match purpose {
            Purpose::Write if store.read_only => {
                let message = "this runtime only reads; build one without `Temporal::read_only`";
                return Err(StoreError::new(StoreErrorKind::Configuration, message));
            }
            // The keys of an older format read like those of this one.
            _ if keys.is_for_set_up() || store.read_only => "nothing",
            Purpose::Read => "read",
            Purpose::Write => "write",
        };
        // The keys also tell a cluster which node to ask.
        let mut call = BATCH.key(keys.format());
        call.key(keys.settings()).arg((
            FORMAT,
            check,
            store.expiry_setting(),
            store.archive_setting(),
        ));
        call.arg(expected.len()).arg(expected.as_flattened()).arg(std::mem::take(commands));
        let call = &call;
        let request = |mut link: Link| async move { call.invoke_async(&mut link).await };
        loop {
            match store.connection.send(repeat, request).await {
                Err(error) if error.code() == Some("SETUP") => {}
                reply => return reply.map_err(|error| store.connection.explain(error)),
            }
            store.set_up(keys, purpose).await?;
        }
    }
}
