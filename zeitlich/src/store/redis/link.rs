//! One open connection, to a server or to a cluster.

use std::collections::HashMap;
use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{RoutingInfo, SingleNodeRoutingInfo};
use redis::io::tcp::TcpSettings;
use redis::io::tcp::socket2::TcpKeepalive;
use redis::{
    AsyncConnectionConfig, Client, Cmd, Pipeline, RedisError, RedisFuture, RedisResult, Value,
};

use super::server_info::ServerInfo;

const CONNECT_WAIT: Duration = Duration::from_secs(5);
const RESPONSE_WAIT: Duration = Duration::from_secs(30);
/// Short enough that no gateway takes the connection for unused.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) enum Link {
    Server(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Link {
    pub(super) async fn open(client: Client) -> RedisResult<Self> {
        let keep_alive = TcpKeepalive::new().with_time(KEEP_ALIVE);
        let tcp = TcpSettings::default().set_keepalive(keep_alive);
        let place = client.get_connection_info().clone().set_tcp_settings(tcp.clone());
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_WAIT))
            .set_response_timeout(Some(RESPONSE_WAIT));
        let mut server = Client::open(place.clone())?
            .get_multiplexed_async_connection_with_config(&config)
            .await?;
        if !is_cluster(&mut server).await? {
            return Ok(Self::Server(server));
        }
        let cluster = ClusterClient::builder([place]).tcp_settings(tcp);
        let cluster = cluster.connection_timeout(CONNECT_WAIT).response_timeout(RESPONSE_WAIT);
        cluster.build()?.get_async_connection().await.map(Self::Cluster)
    }

    /// Whether the other end is still there. A cluster's client mends its own connections.
    pub(super) async fn is_alive(&mut self) -> bool {
        let Self::Server(server) = self else { return true };
        match tokio::time::timeout(CONNECT_WAIT, redis::cmd("PING").exec_async(server)).await {
            Ok(Ok(())) => true,
            // A refusal is an answer too.
            Ok(Err(error)) => error.code().is_some(),
            Err(_) => false,
        }
    }

    /// What each primary says of itself. Empty if they hide it.
    pub(super) async fn primaries(mut self) -> RedisResult<Vec<ServerInfo>> {
        let info = redis::cmd("INFO");
        let texts: RedisResult<Vec<String>> = match &mut self {
            Self::Server(server) => info.query_async(server).await.map(|text| vec![text]),
            Self::Cluster(cluster) => {
                let by_node = info.query_async::<HashMap<String, String>>(cluster).await;
                by_node.map(|texts| texts.into_values().collect())
            }
        };
        match texts {
            Err(error) if is_withheld(&error) => Ok(Vec::new()),
            texts => Ok(texts?.into_iter().map(ServerInfo).collect()),
        }
    }

    /// The keys that match a pattern, on all primaries.
    pub(super) async fn find_keys(mut self, pattern: &str) -> RedisResult<Vec<String>> {
        let nodes = match &mut self {
            Self::Server(_) => vec![String::new()],
            Self::Cluster(cluster) => {
                let sizes = redis::cmd("INFO").arg("keyspace").to_owned();
                sizes.query_async::<HashMap<String, Value>>(cluster).await?.into_keys().collect()
            }
        };
        let mut found = Vec::new();
        for node in nodes {
            let mut cursor = 0_u64;
            loop {
                let scan =
                    redis::cmd("SCAN").arg((cursor, "MATCH", pattern, "COUNT", 1000)).clone();
                let (next, page): (u64, Vec<String>) =
                    redis::from_redis_value(self.ask_node(&node, scan).await?)?;
                found.extend(page);
                cursor = next;
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(found)
    }

    /// `node` is the `HOST:PORT` of one of a cluster's nodes.
    async fn ask_node(&mut self, node: &str, command: Cmd) -> RedisResult<Value> {
        let address = node.rsplit_once(':').and_then(|(host, port)| {
            Some(SingleNodeRoutingInfo::ByAddress { host: host.into(), port: port.parse().ok()? })
        });
        match (self, address) {
            (Self::Cluster(cluster), Some(address)) => cluster
                .route_command(command, RoutingInfo::SingleNode(address))
                .await?
                .extract_error(),
            (link, _) => command.query_async(link).await,
        }
    }
}

async fn is_cluster(server: &mut MultiplexedConnection) -> RedisResult<bool> {
    match redis::cmd("INFO").arg("cluster").query_async(server).await {
        Ok(text) => Ok(ServerInfo(text).is_cluster()),
        Err(error) if is_withheld(&error) => {
            Ok(redis::cmd("CLUSTER").arg("SLOTS").exec_async(server).await.is_ok())
        }
        Err(error) => Err(error),
    }
}

/// Whether a command is forbidden to the user, or has been taken out of the server.
fn is_withheld(error: &RedisError) -> bool {
    error.code() == Some("NOPERM") || is_unknown_command(error)
}

/// The second wording is that for a script's command.
pub(super) fn is_unknown_command(error: &RedisError) -> bool {
    let says_so =
        |it: &str| it.starts_with("unknown command") || it.contains("Unknown Redis command");
    error.detail().is_some_and(says_so)
}

impl ConnectionLike for Link {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::Server(server) => server.req_packed_command(command),
            Self::Cluster(cluster) => cluster.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        commands: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::Server(server) => server.req_packed_commands(commands, offset, count),
            Self::Cluster(cluster) => cluster.req_packed_commands(commands, offset, count),
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::Server(server) => server.get_db(),
            Self::Cluster(cluster) => cluster.get_db(),
        }
    }
}
