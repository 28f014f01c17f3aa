//! Which servers are refused, and how the store goes on when its connection breaks.

use super::faults::fails;
use super::own_server::{Front, OwnServer, PASSWORD};
use super::{RedisStore, until};
use crate::store::redis::{Connection, Redis};
use crate::store::suite::Subject;
use crate::store::suite::records::{roots, text_event};
use crate::types::StoreErrorKind::{Configuration, Unavailable};

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_server_that_forgets_is_refused_unless_that_is_accepted() {
    for (options, setting) in [
        ("", "`appendonly yes`"),
        ("--appendonly yes --maxmemory 64mb --maxmemory-policy allkeys-lru", "`maxmemory-policy"),
        ("--appendonly yes --maxmemory 64mb --maxmemory-policy volatile-lru", "`maxmemory-policy"),
    ] {
        let server = OwnServer::with(options).await;
        fails(RedisStore::open(server.options()).await, Configuration, setting);
        assert_eq!(server.ask::<u64>("DBSIZE"), 0);
        // An import only reads.
        Connection::open(&server.url(PASSWORD)).await.unwrap();
        Subject::on(server.options().accept_data_loss(true)).await.write("t", &["a"]).await;
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_server_that_hides_its_settings_is_used() {
    let server = OwnServer::with("--rename-command INFO hidden --rename-command CONFIG gone").await;
    Subject::on(server.options()).await.write("t", &["a"]).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_server_without_scripts_is_told_from_one_that_is_away() {
    let server = OwnServer::with("--appendonly yes --rename-command EVALSHA gone").await;
    let it = Subject::on(server.options()).await;
    fails(it.try_continue("r", "t").await, Configuration, "lacks a command");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_user_is_told_what_it_may_not_do() {
    let server = OwnServer::new().await;
    let user = async |rule: &str| {
        server.ask::<()>(("ACL", "SETUSER", "u", "reset", "on", ">p", "~*", "+@all", rule));
        Subject::on(Redis::new(format!("redis://u:p@127.0.0.1:{}", server.port))).await
    };
    user("-@dangerous").await.write("t", &["a"]).await;
    for (rule, says) in [("-@scripting", "evalsha"), ("-hset", "HSET"), ("resetkeys", "keys")] {
        fails(user(rule).await.try_continue("r", "t").await, Configuration, says);
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_first_request_after_a_restart_succeeds() {
    let mut server = OwnServer::new().await;
    let it = Subject::on(server.options()).await;
    let run = it.start("r", "t").await;
    let mut restart = async || {
        server.kill();
        server.start().await;
    };
    restart().await;
    assert!(it.run("r").await.is_some());
    restart().await;
    let run = run.say(&["a"]).await;
    restart().await;
    assert_eq!(run.enqueue("letter").await, crate::store::Enqueued::Accepted);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_first_write_after_a_failover_succeeds() {
    let options = "--appendonly yes --repl-diskless-sync-delay 0 --masterauth right-5f1c";
    let (old, new) = (OwnServer::with(options).await, OwnServer::with(options).await);
    new.ask::<()>(("REPLICAOF", "127.0.0.1", old.port));
    until(async || old.ask::<String>(("INFO", "replication")).contains("state=online")).await;
    let front = Front::of(&old, "").await;
    let it = Subject::on(front.options()).await;
    let run = it.start("r", "t").await.say(&["a"]).await;

    old.ask::<()>("FAILOVER");
    until(async || old.ask::<String>("INFO").contains("no-failover")).await;
    assert!(old.ask::<String>("INFO").contains("role:slave"));
    front.lead_to(&new);
    assert_eq!(run.enqueue("letter").await, crate::store::Enqueued::Accepted);
    assert_eq!(it.texts("t").await, ["a"]);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_silent_server_is_left_after_the_time_out() {
    let (old, new) = (OwnServer::new().await, OwnServer::new().await);
    Subject::on(new.options()).await.within("n").write("t", &["new"]).await;
    let front = Front::of(&old, "").await;
    let it = Subject::on(front.options()).await.within("n");
    old.ask::<()>(("CLIENT", "PAUSE", 600_000));
    front.lead_to(&new);

    let pass_time = async {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        tokio::time::pause();
        tokio::time::advance(std::time::Duration::from_secs(31)).await;
        tokio::time::resume();
    };
    let (found, ()) = tokio::join!(it.find("t"), pass_time);
    assert_eq!(found.unwrap().length, 1);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_write_whose_answer_is_lost_takes_effect_once() {
    let server = OwnServer::new().await;
    let front = Front::of(&server, "marked").await;
    let it = Subject::on(front.options()).await;
    it.write("t", &["a"]).await;

    // Only the write that stores a run has its title.
    let titled = Front::of(&server, "title").await;
    let starter = Subject::on(titled.options()).await.within(&it.namespace);
    titled.lose_answer();
    starter.start("first", "u").await;
    titled.lose_answer();
    assert_eq!(it.runs(roots()).await.len(), 2);

    let run = it.start("r", "t").await;
    front.lose_answer();
    run.say(&["marked"]).await;
    assert_eq!(it.texts("t").await, ["a", "marked"]);

    let key = it.key("r");
    let mut cursor = it.events.subscribe(&key).await.unwrap();
    front.lose_answer();
    fails(it.events.publish(&key, vec![text_event("marked")]).await, Unavailable, "Redis at");
    assert_eq!(it.events.events(&key, &mut cursor).await.unwrap().len(), 1);
}
