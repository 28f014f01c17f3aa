//! What earlier versions stored must open whole.
//!
//! `tests/fixtures/stored` has an archive for each label and kind of store. With
//! `ZEITLICH_RECORD=LABEL`, the tests named `recording` add what this version writes.

#[cfg(feature = "temporal")]
mod cold;
#[cfg(feature = "postgres")]
mod postgres;
mod program;
mod redis;
mod runs;

use std::path::{Path, PathBuf};
use std::process::Command;

use zeitlich_tests::{World, on_temporal};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/stored");

fn output(command: &mut Command) -> Vec<u8> {
    let done = command.output().unwrap();
    assert!(done.status.success(), "{done:?}");
    done.stdout
}

fn fixtures(kind: &str) -> Vec<PathBuf> {
    let files = Path::new(FIXTURES).read_dir().unwrap().map(|file| file.unwrap().path());
    let suffix = format!("-{kind}.tar.gz");
    let found = Vec::from_iter(files.filter(|file| file.to_str().unwrap().ends_with(&suffix)));
    assert!(!found.is_empty());
    found
}

/// Packs the world's directory, and keeps the archive if a label is set.
fn pack(world: &World, kind: &str) -> tempfile::NamedTempFile {
    let archive = tempfile::NamedTempFile::new().unwrap();
    let mut tar = Command::new("tar");
    output(tar.arg("-czf").arg(archive.path()).arg("-C").arg(world.path("")).arg("."));
    if let Ok(label) = std::env::var("ZEITLICH_RECORD") {
        let file = std::fs::File::create_new(format!("{FIXTURES}/{label}-{kind}.tar.gz"));
        let mut file = file.expect("choose a label that no fixture has");
        std::io::copy(&mut archive.as_file(), &mut file).unwrap();
    }
    archive
}

fn unpack(archive: &Path, world: &World) {
    output(Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(world.path("")));
}

fn kind() -> &'static str {
    if on_temporal() { "redis" } else { "sqlite" }
}

/// A database file names its namespace, whereas Redis's keys are renamed.
fn world() -> World {
    let mut world = World::new();
    if !on_temporal() {
        world.name = "stored".to_owned();
    }
    world
}

async fn open_and_check(archive: &Path) {
    let world = world();
    unpack(archive, &world);
    if on_temporal() {
        redis::restore(&world);
    } else {
        world.open(zeitlich::Runtime::builder()).await.promote().await.unwrap();
    }
    runs::check(&world).await;
    if on_temporal() {
        assert_eq!(redis::expiring(&world), [""; 0]);
    }
}

#[tokio::test]
async fn every_stored_version_opens_and_its_runs_go_on() {
    for archive in fixtures(kind()) {
        println!("{}", archive.display());
        open_and_check(&archive).await;
    }
}

#[tokio::test]
async fn recording() {
    let world = world();
    runs::make(&world).await;
    if on_temporal() {
        redis::dump(&world);
    }
    open_and_check(pack(&world, kind()).path()).await;
}

#[tokio::test]
async fn a_check_reads_every_stored_version_and_changes_nothing() {
    for archive in fixtures(kind()) {
        let mut world = world();
        unpack(&archive, &world);
        if on_temporal() {
            // A database of its own, since the programs of other tests migrate what they find.
            world.redis = Some(format!("{}/9", world.redis_url()));
            redis::restore(&world);
        }
        let stored = || match on_temporal() {
            true => redis::expiring(&world).concat().into_bytes(),
            false => output(
                Command::new("sh").args(["-c", "ls; cat test.db"]).current_dir(world.path("")),
            ),
        };
        let before = stored();
        let builder = program::builder(&world, &crate::stage::Gate::default());
        let mut check = world.reader(builder).await.check().await.unwrap();
        while let Some(problem) = check.next_problem().await.unwrap() {
            assert_ne!(problem.namespace, world.name, "{problem}");
        }
        assert!(check.runs() >= 3 && check.threads() > check.runs());
        drop(check);
        assert!(stored() == before, "{}", archive.display());
    }
}
