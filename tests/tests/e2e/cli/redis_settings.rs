//! What the commands ask of Redis and of the archive, and what a thread keeps.

use std::net::TcpListener;

use zeitlich_tests::server;

use super::process::{ask, eventually};
use super::redis::OwnRedis;
use super::scene::{CODER, Scene};
use super::steps::{bash, then_done};

fn on_own_redis(scene: Scene) -> (Scene, OwnRedis) {
    let (mut scene, redis) = (scene.temporal(), OwnRedis::new());
    scene.servers.insert("ZEITLICH_REDIS", redis.url());
    (scene, redis)
}

fn add_archive(scene: &mut Scene) {
    let variables = [
        ("ZEITLICH_ARCHIVE", format!("s3://threads/{}", scene.name)),
        ("AWS_ALLOW_HTTP", "true".to_owned()),
        ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
    ];
    scene.servers.extend(variables);
}

/// Has every key with a time to live expire now.
fn pass_time(redis: &OwnRedis) {
    let script = "for _, key in ipairs(redis.call('KEYS', '*')) do
        if redis.call('PTTL', key) > 0 then redis.call('DEL', key) end end";
    ask("redis-cli", &["-e", "-u", &redis.url(), "EVAL", script, "0"]);
}

fn thread_of(scene: &Scene, run: &str) -> String {
    scene.show(run)["thread_id"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs Temporal and redis-server"]
fn a_redis_without_a_log_is_refused_unless_that_is_accepted() {
    let (scene, redis) = on_own_redis(Scene::offline(CODER));
    redis.command("CONFIG SET appendonly no");
    for command in ["runs", "worker"] {
        scene.command(&[command]).exits(1).says(&["appendonly yes", "--accept-data-loss"]);
    }
    scene.done(&["runs", "--accept-data-loss"]);
    scene.command(&["runs"]).env("ZEITLICH_ACCEPT_DATA_LOSS", "1").exits(0);
    scene.command(&["runs"]).env("ZEITLICH_ACCEPT_DATA_LOSS", "false").exits(1);
}

#[test]
#[ignore = "needs Temporal, redis-server and Node.js"]
fn the_expiry_is_shared_and_an_expired_thread_is_refused() {
    let (mut scene, redis) = on_own_redis(Scene::new(CODER));
    scene.command(&["runs", "--expiry", "soon"]).exits(2).says(&["--expiry", "never"]);
    scene.run("r", &then_done([])).exits(0);
    let thread = thread_of(&scene, "r");
    pass_time(&redis);
    scene.done(&["show", "r", "--expiry", "never"]);

    scene.servers.insert("ZEITLICH_EXPIRY", "30d".to_owned());
    for command in ["runs", "worker"] {
        scene.command(&[command]).exits(1).says(&["`never`", "`30days`", "--change-settings"]);
    }
    scene.done(&["runs", "--change-settings"]);
    pass_time(&redis);
    scene.run("s", "hi").args(&["--thread", &thread]).exits(2).says(&[&thread, "has expired"]);
    scene.done(&["delete", &thread]);
    scene.run("s", "hi").args(&["--thread", &thread]).exits(1).says(&["there is no thread"]);
}

#[test]
#[ignore = "needs Temporal, S3, redis-server and Node.js"]
fn a_thread_keeps_its_ask_when_runs_expire_and_when_redis_is_lost() {
    let (mut scene, redis) = on_own_redis(Scene::new(CODER));
    add_archive(&mut scene);
    scene.servers.extend([
        ("ZEITLICH_EXPIRY", "30d".to_owned()),
        ("AWS_ENDPOINT_URL", server("S3")),
        ("AWS_ACCESS_KEY_ID", "test".to_owned()),
        ("AWS_SECRET_ACCESS_KEY", "test".to_owned()),
    ]);
    scene.run("first", &then_done([])).args(&["--ask"]).exits(0);
    let thread = thread_of(&scene, "first");
    let is_archived = || {
        let key = format!("{{zeitlich:{}}}:thread:{thread}", scene.name);
        redis.command(&format!("HEXISTS {key} cold")).trim() == "1"
    };
    let asks = |run: &str| {
        scene.run(run, &then_done([bash("touch a")])).args(&["--thread", &thread]).exits(3);
        scene.done(&["deny", run]);
        eventually(is_archived);
    };
    eventually(is_archived);
    pass_time(&redis);
    asks("after-expiry");

    redis.command("FLUSHALL");
    let again = scene.run("refused", "hi").args(&["--thread", &thread]);
    again.exits(1).says(&["belongs to another Redis", "--take-over-archive"]);
    scene.done(&["runs", "--take-over-archive"]);
    asks("after-loss");

    redis.command("FLUSHALL");
    let prune = ["prune", "--older-than", "0s", "--take-over-archive"];
    scene.done(&prune).prints(&[&format!("deleted thread {thread}")]);
    scene.run("gone", "hi").args(&["--thread", &thread]).exits(1).says(&["there is no thread"]);
}

#[test]
#[ignore = "needs Temporal, Redis and S3"]
fn the_archive_takes_its_credentials_and_its_endpoint_from_a_profile() {
    let mut scene = Scene::offline(CODER).temporal();
    add_archive(&mut scene);
    let metadata = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", metadata.local_addr().unwrap());
    scene.servers.insert("AWS_EC2_METADATA_SERVICE_ENDPOINT", endpoint.clone());
    scene.servers.insert("AWS_METADATA_ENDPOINT", endpoint);
    std::fs::create_dir_all(scene.path("home/.aws")).unwrap();
    let profile = |name: &str, secret: &str| {
        let keys = format!("aws_access_key_id = test\naws_secret_access_key = {secret}");
        format!("[profile {name}]\nregion = eu-west-1\nendpoint_url = {}\n{keys}\n", server("S3"))
    };
    scene.write("home/.aws/config", profile("work", "test") + &profile("stale", "wrong"));

    scene.command(&["runs"]).env("AWS_PROFILE", "work").exits(0);
    scene
        .command(&["runs"])
        .env("AWS_PROFILE", "stale")
        .exits(1)
        .says(&["refuses the credentials"]);
    let without = scene.command(&["runs"]).env("AWS_ENDPOINT_URL", &server("S3"));
    without.exits(1).says(&["has no credentials", "AWS_PROFILE"]);
    metadata.set_nonblocking(true).unwrap();
    assert!(metadata.accept().is_err(), "the metadata service was asked");
}
