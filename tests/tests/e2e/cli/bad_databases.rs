//! Database files that cannot be used, and a disk that fills up.

use std::fs;

use rusqlite::Connection;
use serde_json::json;
use zeitlich_tests::script;

use super::scene::{AGENTS, CODER, Scene};
use super::steps::{bash, then_done};

const FILE: &str = "runs.db";

fn with_a_run() -> Scene {
    let scene = Scene::offline(AGENTS).embedded();
    scene.done(&["run", "hi", "--agent", "Clerk", "--id", "r"]);
    scene
}

fn execute(scene: &Scene, sql: &str) {
    Connection::open(scene.path(FILE)).unwrap().execute_batch(sql).unwrap();
}

#[track_caller]
fn assert_refused_and_untouched(scene: &Scene, parts: &[&str]) {
    let before = fs::read(scene.path(FILE)).unwrap();
    let commands = ["run hi --agent Clerk", "resume", "runs", "show r", "cancel r", "fork r hi"];
    for command in commands {
        let args: Vec<_> = command.split(' ').collect();
        scene.command(&args).exits(1).says(&[FILE]).says(parts);
        assert!(fs::read(scene.path(FILE)).unwrap() == before, "`{command}` changed the file");
        assert_eq!(scene.files(""), [scene.path(FILE)], "after `{command}`");
    }
}

#[test]
fn a_file_that_is_no_database() {
    for content in ["Dear diary,\n".repeat(500), "x".to_owned()] {
        let scene = Scene::offline(AGENTS).embedded();
        scene.write(FILE, content);
        assert_refused_and_untouched(&scene, &["not a database", "use another file"]);
    }
}

#[test]
fn a_database_that_is_cut_short_or_overwritten() {
    let scene = with_a_run();
    let mut bytes = fs::read(scene.path(FILE)).unwrap();
    scene.write(FILE, &bytes[..bytes.len() / 2]);
    assert_refused_and_untouched(&scene, &["damaged", "backup"]);
    bytes[4096..].fill(0x55);
    scene.write(FILE, bytes);
    assert_refused_and_untouched(&scene, &["damaged", "backup"]);
}

#[test]
fn a_session_that_cannot_be_read_is_damaged_only_if_it_is_not_newer() {
    let scene = with_a_run();
    for (version, cause) in [(1, "damaged"), (1000, "upgrade this program")] {
        let session = format!(r#"{{"plan": {{"version": {version}}}, "pending": "unknown"}}"#);
        execute(&scene, &format!("UPDATE runs SET session = '{session}'"));
        let shown = scene.command(&["show", "r"]).exits(1).says(&[cause]);
        assert_eq!(shown.stderr.contains("backup"), version == 1);
    }
}

#[test]
fn the_database_of_another_program() {
    let scene = Scene::offline(AGENTS).embedded();
    execute(&scene, "CREATE TABLE runs (miles); INSERT INTO runs VALUES (26)");
    assert_refused_and_untouched(&scene, &["another program", "use another file"]);
}

#[test]
fn a_database_from_a_newer_version() {
    let scene = with_a_run();
    execute(&scene, "PRAGMA user_version = 1000");
    assert_refused_and_untouched(&scene, &["format 1000", "upgrade zeitlich"]);
}

#[test]
fn a_place_where_no_database_can_be() {
    let mut scene = Scene::offline(AGENTS).embedded();
    scene.write("file", "");
    for place in ["project", "file/runs.db"] {
        scene.database = Some(place);
        let run = scene.command(&["run", "hi", "--agent", "Clerk"]);
        run.exits(1).says(&[place, "name a file in a directory"]);
    }
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn a_run_waits_on_a_full_disk_and_goes_on_once_there_is_space() {
    // The disk lasts as long as its mount, so one script runs all the commands.
    const SCRIPT: &str = r#"
        "$@" run "$PROMPT" --id r --model openai:any $FLAGS &
        until "$@" runs | grep waiting_for_store; do sleep 0.1; done
        "$@" show r
        "$@" show r --json
        rm disk/filler
        wait $! && "$@" show r"#;
    for flags in ["--workspace project --shell host", "--shell host"] {
        let mut scene = Scene::new(CODER).embedded();
        scene.database = Some("disk/runs.db");
        let [disk, ledger] = ["disk", "ledger"].map(|it| scene.path(it).display().to_string());
        let prompt = then_done([
            bash(&format!("echo first | tee -a '{ledger}'")),
            bash(&format!("echo second >> '{ledger}'; head -c 4M /dev/zero > '{disk}/filler'")),
        ]);
        let mount = ["bwrap", "--dev-bind", "/", "/", "--size", "2000000", "--tmpfs", &disk];
        let script = scene.wrapped(&[&mount[..], &["sh", "-c", SCRIPT, "sh"]].concat());
        let ended = script.env("PROMPT", &prompt).env("FLAGS", flags).exits(0);
        let ended = ended.says(&["trying again", "is on a full disk; free some space"]);
        ended.prints(&[
            "status   waiting_for_store\nerror    the database",
            r#""code":"store""#,
            "status   completed",
            "<stdout>\n      first",
        ]);
        assert_eq!((scene.read("ledger").as_str(), scene.requests()), ("first\nsecond\n", 3));
    }
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn a_reply_that_does_not_fit_on_the_disk_is_paid_for_once() {
    // While the model thinks, the disk is left with room for small commits only.
    const SCRIPT: &str = r#"
        "$@" run "$PROMPT" --agent Clerk --id r --model openai:any &
        until "$@" show r --json | grep -q '"role"'; do sleep 0.05; done
        head -c 4M /dev/zero > disk/filler
        truncate --size -70K disk/filler
        until "$@" runs | grep waiting_for_store; do sleep 0.1; done
        "$@" show r --json > waiting
        sleep 1
        rm disk/filler
        wait $!"#;
    let mut scene = Scene::new(AGENTS).embedded();
    scene.database = Some("disk/runs.db");
    let (disk, reply) = (scene.path("disk").display().to_string(), "x".repeat(120_000));
    let mount = ["bwrap", "--dev-bind", "/", "/", "--size", "2000000", "--tmpfs", &disk];
    let shell = scene.wrapped(&[&mount[..], &["sh", "-c", SCRIPT, "sh"]].concat());
    let prompt = script(json!([{"text": reply, "delay_ms": 3000}]));
    let ended = shell.env("PROMPT", &prompt).exits(0);
    ended.says(&["is on a full disk"]).prints(&[&reply]);
    let waiting: serde_json::Value = serde_json::from_str(&scene.read("waiting")).unwrap();
    assert_eq!((waiting["messages"].as_array().unwrap().len(), scene.requests()), (1, 1));
}
