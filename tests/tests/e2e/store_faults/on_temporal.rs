//! Redis is away, full, read-only or forbidden, or fails over.

use std::sync::Mutex;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use zeitlich::{Redis, Temporal};
use zeitlich_tests::{HeldPort, World, server};

use super::*;
use crate::cli::redis::{OwnRedis, PASSWORD};

async fn open(builder: RuntimeBuilder, settings: Temporal) -> Runtime {
    builder.temporal(settings).await.unwrap()
}

fn settings(world: &World, redis: &str) -> Temporal {
    Temporal::new(Redis::new(redis)).address(server("TEMPORAL")).task_queue(&world.name)
}

enum Fault {
    Away,
    Full,
    /// It becomes the replica of a server that is not there.
    ReadOnly(HeldPort),
    /// The worker's user loses its keys.
    Forbidden,
}

struct Faulty {
    world: World,
    redis: Mutex<OwnRedis>,
    fault: Fault,
}

impl Faulty {
    fn new(fault: Fault) -> Self {
        let redis = OwnRedis::new();
        redis.command("ACL SETUSER worker on >dummy allkeys allchannels allcommands");
        Self { world: World::new(), redis: Mutex::new(redis), fault }
    }
}

impl FaultyStore for Faulty {
    async fn worker(&self, builder: RuntimeBuilder) -> Runtime {
        let url = match self.fault {
            Fault::Forbidden => format!("redis://worker:dummy@{}", self.name()),
            _ => self.redis.lock().unwrap().url(),
        };
        open(builder, settings(&self.world, &url)).await.namespace(&self.world.name)
    }

    async fn reader(&self, builder: RuntimeBuilder) -> Runtime {
        let url = self.redis.lock().unwrap().url();
        open(builder, settings(&self.world, &url).client_only()).await.namespace(&self.world.name)
    }

    fn fail(&self) {
        let mut redis = self.redis.lock().unwrap();
        let command = match &self.fault {
            Fault::Away => return redis.kill(),
            Fault::Full => "CONFIG SET maxmemory 1",
            Fault::ReadOnly(nobody) => &format!("REPLICAOF 127.0.0.1 {nobody}"),
            Fault::Forbidden => "ACL SETUSER worker resetkeys",
        };
        redis.command(command);
    }

    fn mend(&self) {
        let mut redis = self.redis.lock().unwrap();
        let command = match self.fault {
            Fault::Away => return redis.start(),
            Fault::Full => "CONFIG SET maxmemory 0",
            Fault::ReadOnly(_) => "REPLICAOF NO ONE",
            Fault::Forbidden => "ACL SETUSER worker allkeys",
        };
        redis.command(command);
    }

    fn name(&self) -> String {
        format!("127.0.0.1:{}", self.redis.lock().unwrap().port())
    }
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_worker_waits_for_a_redis_that_is_away_and_says_so() {
    let incident = Incident::with_a_result_in_hand(Faulty::new(Fault::Away)).await;
    incident.until_logged(&[Level::WARN]).await;
    assert!(incident.ends_with(&["paid"], 2).await > Retries(0));
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_worker_waits_for_a_full_redis_and_says_so() {
    waits_and_says_so(Faulty::new(Fault::Full), &[Level::ERROR]).await;
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_worker_waits_for_a_replica_and_says_so() {
    let store = Faulty::new(Fault::ReadOnly(HeldPort::new()));
    waits_and_says_so(store, &[Level::WARN, Level::ERROR]).await;
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_worker_waits_for_its_permissions_and_says_so() {
    waits_and_says_so(Faulty::new(Fault::Forbidden), &[Level::ERROR]).await;
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_fault_as_a_subagent_starts_cuts_off_no_sibling() {
    a_subagent_that_cannot_start_cuts_off_no_sibling(Faulty::new(Fault::Forbidden)).await;
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_fault_does_not_use_up_a_subagents_time() {
    the_wait_is_not_a_subagents_working_time(Faulty::new(Fault::Forbidden)).await;
}

/// A primary and its replica behind one address, as a hosted Redis has them. After the failover,
/// new connections reach the new primary, and the open ones stay with the old.
struct Failover {
    world: World,
    old: OwnRedis,
    new: OwnRedis,
    address: String,
    primary: watch::Sender<String>,
}

impl Failover {
    async fn new() -> Self {
        let (old, new) = (OwnRedis::new(), OwnRedis::new());
        for redis in [&old, &new] {
            redis.command(&format!("CONFIG SET masterauth {PASSWORD}"));
            redis.command("CONFIG SET repl-diskless-sync-delay 0");
        }
        new.command(&format!("REPLICAOF 127.0.0.1 {}", old.port()));
        until(async || old.command("INFO replication").contains("state=online")).await;

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (primary, port) = watch::channel(old.port());
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let server = format!("127.0.0.1:{}", *port.borrow());
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(server).await?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        Self { world: World::new(), old, new, address, primary }
    }

    fn settings(&self) -> Temporal {
        settings(&self.world, &format!("redis://default:{PASSWORD}@{}", self.address))
    }
}

impl FaultyStore for Failover {
    async fn worker(&self, builder: RuntimeBuilder) -> Runtime {
        open(builder, self.settings()).await.namespace(&self.world.name)
    }

    async fn reader(&self, builder: RuntimeBuilder) -> Runtime {
        let settings = settings(&self.world, &self.new.url());
        open(builder, settings.client_only()).await.namespace(&self.world.name)
    }

    fn fail(&self) {
        self.old.command("SET last-write yes");
        let has_caught_up = (0..5000).any(|_| self.new.command("GET last-write").trim() == "yes");
        assert!(has_caught_up);
        self.new.command("REPLICAOF NO ONE");
        self.primary.send_replace(self.new.port());
        self.old.command(&format!("REPLICAOF 127.0.0.1 {}", self.new.port()));
    }

    fn mend(&self) {}

    fn name(&self) -> String {
        self.address.clone()
    }
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_worker_follows_a_failover_that_leaves_its_connection_open() {
    Incident::with_a_result_in_hand(Failover::new().await).await.ends_with(&["paid"], 2).await;
}
