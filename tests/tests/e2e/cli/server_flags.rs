//! The flags that name Temporal, Redis and the archive.

use super::scene::{AGENTS, Scene};

#[test]
fn flags_that_lack_their_partner_are_usage_errors() {
    let scene = Scene::offline(AGENTS).embedded();
    let address = scene.url();
    for (args, part) in [
        (&["runs", "--temporal", &address][..], "or --redis"),
        (&["runs", "--redis", &address], "needs --temporal"),
        (&["runs", "--task-queue", "q"], "need --temporal"),
        (&["runs", "--archive", "s3://threads"], "need --temporal"),
        (&["runs", "--expiry", "30d"], "need --temporal"),
        (&["runs", "--take-over-archive"], "needs --archive"),
        (&["runs", "--files", "here"], "needs --db postgres://"),
    ] {
        scene.command(args).exits(2).says(&[part]);
    }
    assert!(scene.files("").is_empty());
    let runs = scene.command(&["runs"]).env("ZEITLICH_TEMPORAL", "").env("ZEITLICH_REDIS", " ");
    runs.exits(1).says(&["runs.db", "does not exist"]);
}

#[test]
#[cfg(not(feature = "temporal"))]
fn a_build_without_temporal_names_the_feature() {
    let scene = Scene::offline(AGENTS);
    let runs = ["runs", "--temporal", &scene.url(), "--redis", &scene.url()];
    scene.command(&runs).exits(2).says(&["feature `temporal`"]);
}

#[test]
#[cfg(feature = "temporal")]
#[ignore = "needs Temporal and redis-server"]
fn a_server_that_cannot_be_used_is_named_and_the_password_is_not() {
    use super::redis::{OwnRedis, PASSWORD};

    let (mut scene, redis) = (Scene::offline(AGENTS).temporal(), OwnRedis::new());
    scene.servers.insert("ZEITLICH_REDIS", redis.url());
    let closed = scene.url().replace("http://", "");
    let with_redis = |url: &str| scene.command(&["runs", "--json", "--redis", url]).exits(1);
    for ended in [
        scene.done(&["--help"]).prints(&["ZEITLICH_REDIS"]),
        scene.done(&["run", "hi", "--agent", "Clerk"]),
        with_redis(&format!("redis://:{PASSWORD}@{closed}")).says(&["Redis at", &closed]),
        with_redis(&redis.url().replace('@', "x@")).says(&["Redis at", "check its URL"]),
        with_redis(&format!("ftp://:{PASSWORD}@{closed}")).says(&["write redis://HOST:PORT"]),
        scene.command(&["worker", "--temporal", &closed]).exits(1).says(&["Temporal at", &closed]),
        scene.command(&["runs", "--archive", "threads"]).exits(1).says(&["s3://BUCKET/PREFIX"]),
    ] {
        assert!(!(ended.stdout + &ended.stderr).contains(PASSWORD));
    }
}
