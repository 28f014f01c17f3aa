//! Archives in S3, which must bring a thread back to a Redis that has never seen it.

use std::path::Path;
use std::process::Command;

use zeitlich::{Archive, Redis, Runtime, Temporal};
use zeitlich_tests::{World, server};

use super::{fixtures, output, pack, program, runs, unpack};
use crate::stage::Gate;

async fn open(world: &World, take_over: bool) -> Runtime {
    let archive = Archive::new(format!("s3://threads/{}", world.name)).take_over(take_over);
    let redis = Redis::new(server("REDIS")).archive(archive);
    let temporal = Temporal::new(redis).address(server("TEMPORAL")).task_queue(&world.name);
    let runtime = program::builder(world, &Gate::default()).temporal(temporal).await;
    runtime.unwrap().namespace(&world.name)
}

fn s3(path: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
    curl.args(["--user", "test:test", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
    curl.arg(format!("{}/threads{path}", server("S3")));
    curl
}

fn prefix(world: &World) -> String {
    format!("{0}/n-{0}/", world.name)
}

async fn open_and_check(archive: &Path) {
    let world = World::new();
    unpack(archive, &world);
    let names =
        output(Command::new("find").args([".", "-type", "f"]).current_dir(world.path("objects")));
    for name in String::from_utf8(names).unwrap().lines() {
        let mut put = s3(&format!("/{}{}", prefix(&world), &name["./".len()..]));
        output(put.arg("--upload-file").arg(world.path("objects").join(name)));
    }
    let refusal = open(&world, false).await.thread("completed").await.unwrap_err();
    assert!(refusal.to_string().contains("--take-over-archive"), "{refusal}");
    runs::check_completed_thread(&open(&world, true).await).await;
}

#[tokio::test]
#[ignore = "needs Temporal, Redis and S3"]
async fn every_stored_version_comes_back() {
    for archive in fixtures("archive") {
        println!("{}", archive.display());
        open_and_check(&archive).await;
    }
}

#[tokio::test]
#[ignore = "needs Temporal, Redis and S3"]
async fn recording() {
    let world = World::new();
    let runtime = open(&world, false).await;
    runs::make_completed(&runtime).await;
    runtime.shut_down().await;
    let list = String::from_utf8(output(&mut s3(&format!("?prefix={}", world.name)))).unwrap();
    for key in list.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0) {
        // It names this Redis, and the fixture is opened with others.
        if key.ends_with("/owner") {
            continue;
        }
        let file = world.path("objects").join(key.strip_prefix(&prefix(&world)).unwrap());
        output(s3(&format!("/{key}")).args(["--create-dirs", "--output"]).arg(file));
    }
    open_and_check(pack(&world, "archive").path()).await;
}
