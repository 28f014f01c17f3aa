//! Reaching a server or a cluster, and the one kind of request that the store makes of it.

use std::fmt::Display;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{Client, FromRedisValue, RedisError, Script, ToRedisArgs};

use super::fields::damaged;
use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};
use crate::util::sync::lock;

/// The version of the key layout and of the JSON in it.
pub(super) const FORMAT: u32 = 1;
const CONNECT_WAIT: Duration = Duration::from_secs(5);
const RESPONSE_WAIT: Duration = Duration::from_secs(30);

static BATCH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("batch.lua")));

pub(crate) struct Connection {
    link: Mutex<Link>,
    client: Client,
    url: String,
    /// For messages. Unlike the URL it holds no password.
    address: String,
}

#[derive(Clone)]
enum Link {
    Server(ConnectionManager),
    Cluster(ClusterConnection),
}

impl Connection {
    pub(crate) async fn open(url: &str) -> Result<Self> {
        crate::util::tls::choose_provider();
        let client = Client::open(url).map_err(|_| {
            let message = "the URL of Redis is not valid; write redis://HOST:PORT or rediss://…";
            StoreError::new(StoreErrorKind::Configuration, message)
        })?;
        let address = client.get_connection_info().addr().to_string();
        let link = link(client.clone(), url).await.map_err(|error| explain(&address, error))?;
        Ok(Self { link: Mutex::new(link), client, url: url.to_owned(), address })
    }

    fn link(&self) -> Link {
        lock(&self.link).clone()
    }

    /// A failover leaves connections to the old primary open, while its name leads to the new one.
    async fn reconnect(&self) {
        if let Ok(link) = link(self.client.clone(), &self.url).await {
            *lock(&self.link) = link;
        }
    }

    /// Runs one command on keys that are not the store's.
    #[cfg(feature = "import")]
    pub(crate) async fn query<T: FromRedisValue>(&self, command: redis::Cmd) -> Result<T> {
        let reply = match self.link() {
            Link::Server(mut server) => command.query_async(&mut server).await,
            Link::Cluster(mut cluster) => command.query_async(&mut cluster).await,
        };
        reply.map_err(|error| explain(&self.address, error))
    }

    /// `format_key` also tells a cluster which node to ask.
    pub(super) fn batch(&self, format_key: String) -> Batch<'_> {
        Batch { connection: self, format_key, expected: Vec::new(), commands: Vec::new() }
    }
}

async fn link(client: Client, url: &str) -> redis::RedisResult<Link> {
    // Callers decide how long to keep trying.
    let config = ConnectionManagerConfig::new()
        .set_number_of_retries(1)
        .set_connection_timeout(Some(CONNECT_WAIT))
        .set_response_timeout(Some(RESPONSE_WAIT));
    let mut server = ConnectionManager::new_with_config(client, config).await?;
    let info: String = redis::cmd("INFO").arg("cluster").query_async(&mut server).await?;
    if !info.contains("cluster_enabled:1") {
        return Ok(Link::Server(server));
    }
    let cluster = ClusterClient::builder([url]).connection_timeout(CONNECT_WAIT);
    let cluster = cluster.response_timeout(RESPONSE_WAIT).build()?;
    cluster.get_async_connection().await.map(Link::Cluster)
}

/// Commands that run together and alone, or not at all if an expectation does not hold.
///
/// Running it uses up its commands. Its expectations stay.
pub(super) struct Batch<'a> {
    connection: &'a Connection,
    format_key: String,
    expected: Vec<[String; 4]>,
    commands: Vec<Vec<u8>>,
}

impl Batch<'_> {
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
        Ok(self.run::<redis::Value>().await?.is_some())
    }

    /// The replies, as a tuple or a vector, of a batch without expectations.
    pub(super) async fn read<T: FromRedisValue>(&mut self) -> Result<T> {
        self.run().await?.ok_or_else(|| damaged("a reply is missing"))
    }

    async fn run<T: FromRedisValue>(&mut self) -> Result<Option<T>> {
        let mut call = BATCH.key(&self.format_key);
        call.arg(FORMAT).arg(self.expected.len()).arg(self.expected.as_flattened());
        call.arg(std::mem::take(&mut self.commands));
        let reply = match self.connection.link() {
            Link::Server(mut server) => call.invoke_async(&mut server).await,
            Link::Cluster(mut cluster) => call.invoke_async(&mut cluster).await,
        };
        if reply.as_ref().is_err_and(is_read_only) {
            self.connection.reconnect().await;
        }
        reply.map_err(|error| explain(&self.connection.address, error))
    }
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
    StoreError::new(kind, format_args!("Redis at {address} {problem}"))
}
