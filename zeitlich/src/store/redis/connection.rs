//! Sending requests to Redis, over a link that is replaced when it fails.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use redis::{Client, FromRedisValue, RedisError, RedisResult};

use super::fields::damaged;
use super::link::{Link, is_unknown_command};
use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};
use crate::util::sync::lock;

const LOADING_WAIT: Duration = Duration::from_secs(30);

/// A link that is made on first use. All who need it meanwhile share that one attempt.
type SharedLink = Shared<BoxFuture<'static, RedisResult<Link>>>;

pub(crate) struct Connection {
    link: Mutex<SharedLink>,
    client: Client,
    /// For messages. Unlike the URL it holds no password.
    address: String,
}

/// Whether a request does harm if it runs twice.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    Harmless,
    Harmful,
}

impl Connection {
    pub(crate) async fn open(url: &str) -> Result<Self> {
        crate::util::tls::choose_provider();
        let client = Client::open(url).map_err(|_| {
            let message = "the URL of Redis is not valid; write redis://HOST:PORT or rediss://…";
            StoreError::new(StoreErrorKind::Configuration, message)
        })?;
        let address = client.get_connection_info().addr().to_string();
        let link = Link::open(client.clone()).boxed().shared();
        link.clone().await.map_err(|error| explain(&address, error))?;
        Ok(Self { link: Mutex::new(link), client, address })
    }

    /// Refuses a server that is too old, or that says that it loses data.
    pub(super) async fn check_server(&self, accept_data_loss: bool) -> Result<()> {
        // `INFO` answers during loading, and this does not.
        let _: RedisResult<()> = self
            .send(Repeat::Harmless, |mut link| async move {
                redis::cmd("PING").exec_async(&mut link).await
            })
            .await;
        let primaries = self.send(Repeat::Harmless, Link::primaries).await;
        let primaries = primaries.map_err(|error| self.explain(error))?;
        if primaries.is_empty() && !accept_data_loss {
            tracing::warn!("Redis hides `INFO`, so whether it keeps its data cannot be checked");
        }
        match primaries.iter().find_map(|server| server.problem(accept_data_loss)) {
            Some((kind, problem)) => Err(error_at(&self.address, kind, &problem)),
            None => Ok(()),
        }
    }

    /// Runs one command that does no harm if it runs twice.
    pub(crate) async fn query<T: FromRedisValue>(&self, command: redis::Cmd) -> Result<T> {
        let command = &command;
        let request = |mut link: Link| async move { command.query_async(&mut link).await };
        self.send(Repeat::Harmless, request).await.map_err(|error| self.explain(error))
    }

    pub(super) async fn find_keys(&self, pattern: &str) -> Result<Vec<String>> {
        let found = self.send(Repeat::Harmless, |link| link.find_keys(pattern)).await;
        found.map_err(|error| self.explain(error))
    }

    /// Sends a request, and waits for a server that is still loading its data after a restart.
    pub(super) async fn send<T, F: Future<Output = RedisResult<T>>>(
        &self,
        repeat: Repeat,
        request: impl Fn(Link) -> F,
    ) -> RedisResult<T> {
        let deadline = Instant::now() + LOADING_WAIT;
        loop {
            match self.send_on_live_link(repeat, &request).await {
                Err(error) if error.code() == Some("LOADING") && Instant::now() < deadline => {}
                reply => return reply,
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// If the link fails, the request goes out once more on a new one, unless it may have run and
    /// must not run twice.
    async fn send_on_live_link<T, F: Future<Output = RedisResult<T>>>(
        &self,
        repeat: Repeat,
        request: impl Fn(Link) -> F,
    ) -> RedisResult<T> {
        let first = self.current();
        if let Ok(mut link) = first.clone().await {
            // A link that died while it was idle must show before a request that gets one try.
            if repeat == Repeat::Harmless || link.is_alive().await {
                match request(link).await {
                    Err(error) if needs_new_link(&error) => {
                        if repeat == Repeat::Harmful && !is_read_only(&error) {
                            self.replace(&first);
                            return Err(error);
                        }
                    }
                    reply => return reply,
                }
            }
        }
        self.replace(&first);
        let second = self.current();
        let reply = request(second.clone().await?).await;
        if reply.as_ref().is_err_and(needs_new_link) {
            self.replace(&second);
        }
        reply
    }

    fn current(&self) -> SharedLink {
        lock(&self.link).clone()
    }

    /// Does nothing if another request has replaced `failed` already.
    fn replace(&self, failed: &SharedLink) {
        let mut current = lock(&self.link);
        if current.ptr_eq(failed) {
            *current = Link::open(self.client.clone()).boxed().shared();
        }
    }

    pub(super) fn explain(&self, error: RedisError) -> StoreError {
        explain(&self.address, error)
    }
}

/// A failover leaves connections to the old primary open or silent, while its name leads to the
/// new one.
fn needs_new_link(error: &RedisError) -> bool {
    error.is_io_error()
        || error.is_unrecoverable_error()
        || error.code() == Some("MASTERDOWN")
        || is_read_only(error)
}

/// Before version 7, Redis gives the error of a script's command the code `ERR`.
fn is_read_only(error: &RedisError) -> bool {
    error.code() == Some("READONLY") || error.detail().is_some_and(|it| it.contains("READONLY"))
}

fn is_forbidden(error: &RedisError) -> bool {
    let is_in_script = |detail: &str| {
        detail.contains("ACL failure") || detail.contains("The user executing the script")
    };
    error.code() == Some("NOPERM") || error.detail().is_some_and(is_in_script)
}

fn explain(address: &str, error: RedisError) -> StoreError {
    describe(address, &error).caused_by(error)
}

fn describe(address: &str, error: &RedisError) -> StoreError {
    use StoreErrorKind::{Configuration, Full, TooNew, Unavailable};
    let refused = || (Configuration, "refuses the user or the password; check its URL".into());
    let (kind, problem) = match error.code() {
        Some("TOONEW") => {
            (TooNew, "holds data of a newer zeitlich; upgrade, or use another prefix".into())
        }
        Some("MOVEDAWAY") => {
            (Configuration, format!("has moved to PostgreSQL; {}", crate::store::AFTER_MOVE))
        }
        Some("OOM" | "MISCONF") => {
            (Full, format!("has no room ({error}); free its memory or disk"))
        }
        Some("NOAUTH" | "WRONGPASS") => refused(),
        _ if error.kind() == redis::ErrorKind::AuthenticationFailed => refused(),
        _ if is_forbidden(error) => (
            Configuration,
            format!(
                "forbids its user something ({error}); allow it every command on the store's keys"
            ),
        ),
        _ if is_unknown_command(error) => (
            Configuration,
            format!("lacks a command ({error}); use Redis 6.2 or later, with Lua scripts"),
        ),
        _ if is_read_only(error) => (
            Unavailable,
            "is a read-only replica; wait for the failover to end, or name the primary in its URL"
                .into(),
        ),
        Some("WRONGTYPE") => return damaged(error),
        _ if error.kind() == redis::ErrorKind::Parse => return damaged(error),
        _ => (
            Unavailable,
            format!("cannot be used ({error}); check that it runs, and check its URL"),
        ),
    };
    error_at(address, kind, &problem)
}

fn error_at(address: &str, kind: StoreErrorKind, problem: &str) -> StoreError {
    StoreError::new(kind, format_args!("Redis at {address} {problem}"))
}
