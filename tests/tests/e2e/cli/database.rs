//! The database's names, its place, its files and its backups.

use std::fs;

use serde_json::json;

use super::process::assert_has;
use super::scene::{AGENTS, CODER, Scene, results};
use super::steps::{bash, call, then_done};

/// The run `r` has written a file, and reads it once it has its answer. Gives its thread too.
fn waiting() -> (Scene, String) {
    let scene = Scene::new(CODER).embedded();
    let question = call("AskUserQuestion", json!({"questions": [{"question": "Go on?"}]}));
    let prompt = then_done([bash("echo work > file"), question, bash("cat file")]);
    let thread = scene.run("r", &prompt).args(&["--json"]).exits(3).json()["thread_id"].clone();
    (scene, thread.as_str().unwrap().to_owned())
}

fn assert_has_its_file(scene: &Scene) {
    assert_has(&results(&scene.show("r"))[2], &["work"]);
}

#[test]
fn only_a_command_that_stores_something_creates_a_database_that_is_named() {
    let mut scene = Scene::offline(AGENTS).embedded();
    scene.database = Some("no/such.db");
    let readers = ["runs", "resume", "kept", "prune --older-than 1d", "cancel r", "backup b.db"];
    for command in readers.into_iter().chain(["run hi --thread t", "run hi --continue"]) {
        let args: Vec<_> = command.split(' ').collect();
        scene.command(&args).exits(1).says(&["no/such.db", "does not exist"]);
        assert!(!scene.path("no").exists());
    }
    scene.done(&["run", "hi", "--agent", "Clerk", "--id", "r"]);
    scene.database = None;
    assert_eq!(scene.done(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn a_url_is_refused_without_its_password() {
    let mut scene = Scene::offline(AGENTS).embedded();
    scene.database = None;
    for url in ["mysql://a:hunter2@b/c", "redis://:hunter2@b", "sqlite://a.db", "file:a.db"] {
        let run = scene.command(&["run", "hi", "--agent", "Clerk"]).env("ZEITLICH_DB", url);
        let help = scene.command(&["--help"]).env("ZEITLICH_DB", url).exits(0).stdout;
        assert!(!(run.exits(1).says(&["URL", "give the path"]).stderr + &help).contains("hunter2"));
    }
    assert!(scene.files("").is_empty());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_network_file_system_is_refused() {
    let mut scene = Scene::offline(CODER).embedded();
    scene.database = None;
    scene.write("mounts", format!("filer:/home {} nfs4 rw 0 0\n", scene.path("home").display()));
    let mounts = ["--tmpfs", "/proc", "--ro-bind", "mounts", "/proc/self/mounts"];
    let runs = scene.wrapped(&[&["bwrap", "--dev-bind", "/", "/"], &mounts[..]].concat());
    runs.args(&["runs"]).exits(1).says(&["network file system (nfs4)", "--db or ZEITLICH_DB"]);
    assert!(!scene.path("home").exists());
}

#[test]
#[ignore = "needs Node.js"]
fn every_name_of_a_database_has_the_same_files() {
    for name in ["project/symbolic.db", "project/hard.db"] {
        let (mut scene, _) = waiting();
        std::os::unix::fs::symlink("../runs.db", scene.path("project/symbolic.db")).unwrap();
        fs::hard_link(scene.path("runs.db"), scene.path("project/hard.db")).unwrap();
        scene.database = Some(name);
        scene.done(&["answer", "r", "yes"]);
        assert_has_its_file(&scene);
        assert_eq!(scene.path("project").read_dir().unwrap().count(), 2);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_run_waits_for_files_that_were_left_behind() {
    let (mut scene, thread) = waiting();
    fs::rename(scene.path("runs.db"), scene.path("moved.db")).unwrap();
    scene.database = Some("moved.db");
    // This makes another directory in their place.
    scene.run("other", &then_done([])).exits(0);
    scene.command(&["answer", "r", "yes"]).exits(5).says(&["moved.db-files` are missing"]);

    let away = || fs::rename(scene.path("moved.db-files"), scene.path("away")).unwrap();
    away();
    fs::rename(scene.path("runs.db-files"), scene.path("moved.db-files")).unwrap();
    scene.done(&["resume", "r"]);
    assert_has_its_file(&scene);

    fs::remove_dir_all(scene.path("away")).unwrap();
    away();
    scene.command(&["delete", &thread, "--kept"]).exits(1).says(&["are missing"]);
    fs::rename(scene.path("away"), scene.path("moved.db-files")).unwrap();
    scene.done(&["delete", &thread, "--kept"]);
    assert!(scene.files("moved.db-files").is_empty());
}

#[test]
#[ignore = "needs Node.js"]
fn a_backup_has_files_of_its_own() {
    let (mut scene, thread) = waiting();
    scene.done(&["backup", "safe/b.db"]).prints(&["wrote safe/b.db\n", "safe/b.db-files"]);
    scene.command(&["backup", "safe/b.db"]).exits(1).says(&["exists already"]);
    for database in ["safe/b.db", "runs.db"] {
        scene.database = Some(database);
        scene.done(&["answer", "r", "yes"]);
        assert_has_its_file(&scene);
        scene.done(&["fork", "r", &then_done([]), "--turn", "1", "--id", "fork"]);
        scene.done(&["delete", &thread, "--kept"]);
        scene.done(&["promote"]);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_copy_at_its_original_s_path_leaves_the_workspace_alone_until_it_is_promoted() {
    let scene = Scene::new(CODER).embedded();
    let stall = json!({"fail": [401], "calls": bash("echo again >> log")["calls"]});
    let run = scene.run("r", &then_done([bash("echo once >> log"), stall]));
    run.args(&["--workspace", "project", "--shell", "virtual"]).exits(5);
    std::fs::copy(scene.path("runs.db"), scene.path("copy")).unwrap();
    std::fs::rename(scene.path("copy"), scene.path("runs.db")).unwrap();

    scene.done(&["resume"]).says(&["is a copy", "`r`"]);
    for command in ["resume", "undo"] {
        scene.command(&[command, "r"]).exits(1).says(&["is a copy", "promote"]);
    }
    assert_eq!(scene.read("project/log"), "once\n");
    scene.done(&["promote"]);
    scene.done(&["resume"]);
    assert_eq!(scene.read("project/log"), "once\nagain\n");
}

#[test]
#[ignore = "needs Node.js"]
fn a_backup_is_refused_while_the_files_are_missing() {
    let (scene, _) = waiting();
    std::fs::rename(scene.path("runs.db-files"), scene.path("elsewhere")).unwrap();
    scene.command(&["backup", "b.db"]).exits(1).says(&["runs.db-files` is missing"]);
}

#[test]
#[ignore = "needs Node.js"]
fn a_workspaces_tmp_goes_with_its_last_run() {
    let scene = Scene::new(CODER).embedded();
    let threads = ["a", "b"].map(|id| {
        let run = scene.run(id, &then_done([bash("echo secret > /tmp/left")]));
        let flags = ["--workspace", "project", "--shell", "virtual", "--json"];
        run.args(&flags).exits(0).json()["thread_id"].as_str().unwrap().to_owned()
    });
    scene.done(&["delete", &threads[0]]);
    assert!(scene.files("runs.db-files").iter().any(|file| file.ends_with("tmp/left")));
    scene.done(&["delete", &threads[1]]);
    assert!(scene.files("runs.db-files").is_empty());
}
