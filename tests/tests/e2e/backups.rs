//! Copies of a SQLite database: backups, and what a copy may do to its original's things.
#![cfg(unix)]

use std::fs;
use std::path::Path;

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{Embedded, Error, Prune, RunStatus};
use zeitlich_tests::{World, builder, results, until};

agent! {
    Counter {
        system: "",
        tools: [Bash, AskUserQuestion],
        sandbox: Local { mode: continue, shutdown: keep, checkpoint: latest },
    }
}

fn bash(command: &str) -> Answer {
    Answer::call("Bash", json!({"command": command}))
}

async fn open(database: &Path, root: &Path, script: &[Answer]) -> Runtime {
    let model = ScriptedModel::new(script.iter().cloned());
    let builder = builder().agent::<Counter>().model(model).provider(Local::new(root));
    builder.embedded(Embedded::new(database).survive_power_cuts(false)).await.unwrap()
}

fn request(id: &str) -> RunRequest {
    RunRequest::new("Go.").id(id).thread(id)
}

fn sandboxes(root: &Path) -> usize {
    root.join("sandboxes").read_dir().unwrap().count()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_has_the_files_that_its_database_tells_of() {
    const STEPS: usize = 20;
    let step =
        |n| bash(&format!("echo {n} >> ledger; rm -rf d; mkdir d; echo > d/{n}; sleep 0.03"));
    let script = Vec::from_iter((0..STEPS).map(step).chain([Answer::text("done")]));
    let world = World::new();
    let original = open(&world.path("a.db"), &world.path("elsewhere"), &script).await;
    let run = original.start::<Counter>(request("r")).await.unwrap();
    let mut backups = Vec::new();
    for after in [0, 3, 6] {
        until(async || results(&original, "r").await.len() >= after).await;
        backups.push(world.path(&format!("backups/{after}.db")));
        original.backup(backups.last().unwrap()).await.unwrap();
    }
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
    // The first has no files if it came before the sandbox.
    let has_files = Embedded::new(&backups[0]).files().unwrap().exists();
    assert_eq!(world.path("backups").read_dir().unwrap().count(), 5 + usize::from(has_files));

    let mut interrupted = 0;
    for backup in backups {
        let root = Embedded::new(&backup).files().unwrap();
        let copy = open(&backup, &root, &script).await;
        interrupted +=
            usize::from(copy.run_info("r").await.unwrap().status == RunStatus::Interrupted);
        assert_eq!(copy.run::<Counter>(request("r")).await.unwrap().exit, Exit::Completed);
        let id = copy.run_info("r").await.unwrap().sandbox_id.unwrap();
        let ledger = fs::read_to_string(Local::new(&root).path(&id).join("ledger")).unwrap();
        for (n, result) in results(&copy, "r").await.iter().enumerate() {
            let count = ledger.lines().filter(|line| *line == n.to_string()).count();
            assert!(count == 1 || count == 0 && result.is_error, "{n} in {ledger}");
        }
        copy.diff("r").await.unwrap();
        assert!(copy.prune(Prune::thread("r").with_kept(true)).await.unwrap().failures.is_empty());
        assert_eq!(sandboxes(&root), 0);
    }
    assert!(interrupted > 0);
    assert_eq!(sandboxes(&world.path("elsewhere")), 1);
}

#[tokio::test]
async fn a_backup_replaces_nothing() {
    let world = World::new();
    let runtime = open(&world.path("a.db"), &world.path("files"), &[]).await;
    fs::create_dir(world.path("b.db-files")).unwrap();
    for taken in ["a.db", "b.db"] {
        let refused = runtime.backup(world.path(taken)).await.unwrap_err().to_string();
        assert!(refused.contains("exists already"), "{refused}");
    }
    let in_memory = builder().embedded(Embedded::in_memory()).await.unwrap();
    assert!(matches!(in_memory.backup(world.path("c.db")).await, Err(Error::Setup(_))));
}

#[tokio::test]
async fn a_copy_leaves_the_originals_sandboxes_alone_until_it_is_promoted() {
    let world = World::new();
    let (original, root) = (world.path("a.db"), world.path("shared"));
    let ask = Answer::call("AskUserQuestion", json!({"questions": [{"question": "Well?"}]}));
    let done = [Answer::text("done"), bash("rm -r ./*"), Answer::text("done")];
    open(&original, &root, &done).await.run::<Counter>(request("ended")).await.unwrap();
    let runtime = open(&original, &root, &[ask]).await;
    runtime.run::<Counter>(request("waits")).await.unwrap();
    let vacuum = format!("VACUUM INTO '{}'", world.path("b.db").display());
    rusqlite::Connection::open(&original).unwrap().execute_batch(&vacuum).unwrap();

    let copy = open(&world.path("b.db"), &root, &done).await;
    let is_refusal = |text: String| assert!(text.contains("is a copy"), "{text}");
    is_refusal(copy.cancel("waits").await.unwrap_err().to_string());
    let next = RunRequest::new("On.").id("next").continue_thread("ended");
    is_refusal(copy.run::<Counter>(next).await.unwrap().exit.to_string());
    copy.cancel("next").await.unwrap();
    let prune = || copy.prune(Prune::thread("ended").with_kept(true));
    let pruned = prune().await.unwrap();
    assert!(pruned.kept.is_empty() && !pruned.failures.is_empty(), "{pruned:?}");
    assert_eq!(sandboxes(&root), 2);

    copy.run::<Counter>(request("own")).await.unwrap();
    assert_eq!(copy.prune(Prune::thread("own").with_kept(true)).await.unwrap().kept.len(), 1);

    copy.promote().await.unwrap();
    assert!(prune().await.unwrap().failures.is_empty());
    assert_eq!(copy.cancel("waits").await.unwrap().exit, Exit::Cancelled);
    assert_eq!(sandboxes(&root), 1);
}

#[tokio::test]
async fn a_copy_recovers_nothing_by_itself_and_a_moved_database_does() {
    let world = World::new();
    let files = |name| Embedded::new(world.path(name)).files().unwrap();
    let slow = ScriptedModel::new([Answer::text("").delay(std::time::Duration::from_secs(600))]);
    let doomed = builder().agent::<Counter>().model(slow.clone());
    let doomed = doomed.provider(Local::new(files("test.db")));
    let database = world.path("test.db");
    let mut threads = tokio::runtime::Builder::new_multi_thread();
    let process = threads.worker_threads(1).enable_all().build().unwrap();
    process.spawn(async move {
        doomed.embedded(database).await.unwrap().start::<Counter>(request("r")).await.unwrap();
    });
    until(async || slow.requests() > 0).await;
    tokio::task::spawn_blocking(move || drop(process)).await.unwrap();

    let script = [Answer::text("done")];
    fs::copy(world.path("test.db"), world.path("copy.db")).unwrap();
    let copy = open(&world.path("copy.db"), &files("copy.db"), &script).await;
    let (run, why) = copy.recover().next_failure().await;
    assert!(run.as_str() == "r" && why.to_string().contains("zeitlich promote"), "{why}");
    assert_eq!(copy.resume_all().await.unwrap().failures.len(), 1);
    assert_eq!(copy.run_info("r").await.unwrap().status, RunStatus::Interrupted);

    fs::rename(world.path("test.db"), world.path("moved.db")).unwrap();
    let moved = open(&world.path("moved.db"), &files("test.db"), &script).await;
    let _recovery = moved.recover();
    until(async || moved.run_info("r").await.unwrap().status.has_ended()).await;
}

#[tokio::test]
async fn a_url_is_no_database_and_its_password_is_not_shown() {
    for (text, scheme) in
        [("mysql://ada:hunter2@host/runs", "mysql"), ("user=ada password=hunter2", "postgres")]
    {
        let database = Embedded::new(text);
        let refused = builder().embedded(database.clone()).await.unwrap_err();
        let shown = format!("{refused:#?} {database:?}");
        assert!(
            shown.contains(&format!("`{scheme}:` URL")) && !shown.contains("hunter2"),
            "{shown}"
        );
    }
}
