//! A schema as `pg_dump` writes it, and what `copy_to` makes of the other stores.

use std::process::Command;
use std::time::{Duration, Instant};

use zeitlich::{Error, RunFilter, Runtime, ThreadFilter};
use zeitlich_tests::{World, on_temporal, server};

use super::{fixtures, kind, output, pack, program, runs, unpack, world};
use crate::stage::Gate;

const FILE: &str = "postgres.sql";
/// Stands for the schema's name in a dump.
const SCHEMA: &str = "recorded_schema";

/// On the embedded engine, whichever is under test.
fn on_postgres() -> World {
    assert!(!on_temporal());
    let mut world = world();
    world.postgres = Some(server("POSTGRES"));
    world
}

async fn open_and_check(archive: &std::path::Path) {
    let (world, url) = (on_postgres(), server("POSTGRES"));
    unpack(archive, &world);
    let dump = std::fs::read_to_string(world.path(FILE)).unwrap();
    std::fs::write(world.path(FILE), dump.replace(SCHEMA, &world.schema)).unwrap();
    output(
        Command::new("psql")
            .args(["-X", "-v", "ON_ERROR_STOP=1", &url, "-f"])
            .arg(world.path(FILE)),
    );
    runs::check(&world).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_dumped_version_opens_and_its_runs_go_on() {
    for archive in fixtures("postgres") {
        open_and_check(&archive).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn recording_a_dump() {
    let world = on_postgres();
    runs::make(&world).await;
    let dump = output(Command::new("pg_dump").args([
        "--no-owner",
        "--schema",
        &world.schema,
        &server("POSTGRES"),
    ]));
    std::fs::write(
        world.path(FILE),
        String::from_utf8(dump).unwrap().replace(&world.schema, SCHEMA),
    )
    .unwrap();
    open_and_check(pack(&world, "postgres").path()).await;
}

/// All that can be read of a namespace, apart from who is working.
async fn everything(runtime: &Runtime) -> String {
    let (mut all, mut runs) = (String::new(), runtime.runs(RunFilter::new()).await.unwrap());
    while let Some(run) = runs.pop() {
        runs.extend(runtime.runs(RunFilter::new().children_of(&run.run_id)).await.unwrap());
        let thread = runtime.thread(&run.thread_id).await.unwrap();
        let journal = runtime.journal(&run.root).await.unwrap().read(1000).await.unwrap();
        all += &format!("{run:#?}\n{:?}\n{:?}\n{journal:?}\n", thread.messages, thread.tasks);
    }
    let mut kept =
        Vec::from_iter(runtime.kept().await.unwrap().iter().map(|it| format!("{:?}", it.kept)));
    kept.sort();
    format!("{all}{kept:#?}{:#?}", runtime.threads(ThreadFilter::new()).await.unwrap())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_stored_version_moves_whole_and_goes_on_only_there() {
    for archive in fixtures(kind()) {
        let mut world = world();
        world.postgres = None;
        unpack(&archive, &world);
        // A copy takes every namespace of its server.
        #[cfg(feature = "temporal")]
        let own = on_temporal().then(crate::cli::redis::OwnRedis::new);
        #[cfg(feature = "temporal")]
        if let Some(own) = &own {
            world.redis = Some(own.url());
            super::redis::restore(&world);
        }
        let restored = Instant::now();
        let (url, builder) = (server("POSTGRES"), program::builder(&world, &Gate::default()));
        let (old, target) = (world.client(builder.clone()).await, world.schema_at(&url));
        if !on_temporal() {
            old.promote().await.unwrap();
            let elsewhere = tempfile::tempdir().unwrap();
            old.backup(elsewhere.path().join("db")).await.unwrap();
            let backup = builder.clone().embedded(elsewhere.path().join("db")).await.unwrap();
            let refusal = backup.copy_to(target.clone()).await;
            assert!(matches!(refusal, Err(Error::Setup(why)) if why.contains("promote")));
        }
        let copied = loop {
            match old.copy_to(target.clone()).await {
                // A fixture of Redis has the locks of the worker that crashed, until they expire.
                Err(Error::Setup(why)) if on_temporal() && why.contains("is at work") => {
                    assert!(restored.elapsed() < Duration::from_secs(60), "{why}");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
                copied => break copied.unwrap(),
            }
        };
        assert_eq!((copied.open_runs, copied.runs > 9, copied.threads > 7), (3, true, true));
        assert!(old.copy_to(target).await.unwrap_err().to_string().contains("already"));
        let second = zeitlich::Postgres::new(&url).schema(format!("{}_2", world.schema));
        assert!(old.copy_to(second).await.unwrap_err().to_string().contains("copied before"));
        assert!(
            old.cancel("waiting")
                .await
                .unwrap_err()
                .to_string()
                .contains("has moved to PostgreSQL")
        );

        world.postgres = Some(url);
        assert_eq!(everything(&world.client(builder).await).await, everything(&old).await);
        runs::check(&world).await;
        old.promote().await.unwrap();
        old.truncate_thread("failed", 0).await.unwrap();
    }
}
