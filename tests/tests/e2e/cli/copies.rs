//! `--copy` and `fork`.

use std::path::PathBuf;

use super::scene::{CODER, Scene};
use super::steps::{bash, then_done};

fn files_of(scene: &Scene, run: &str) -> PathBuf {
    scene.show(run)["files"].as_str().unwrap().into()
}

fn forks_at_every_turn(scene: &Scene, flags: &[&str]) {
    scene.write("project/log", "0");
    let prompt = then_done([bash("printf 1 >> log"), bash("printf 2 >> log")]);
    let ran = scene.run("r", &prompt).args(&["--copy", "project"]).args(flags).exits(0);
    let files = files_of(scene, "r");
    ran.says(&[&format!("files: {}", files.display())]);
    scene.done(&["show", "r"]).prints(&[&format!("files    {}", files.display())]);
    assert_eq!(files.read_dir().unwrap().count(), 1, "{:?}", scene.files(&files));

    let branch = then_done([bash("printf x >> log")]);
    for (turn, log) in [("0", "0x"), ("1", "01x"), ("2", "012x"), ("3", "012x")] {
        scene.done(&["fork", "r", "--turn", turn, &branch, "--id", turn]);
        assert_eq!(scene.read(files_of(scene, turn).join("log")), log);
        let sent = scene.service().last_request()["messages"].to_string();
        assert_eq!(sent.contains(r#""command":"printf 2"#), log.contains('2'));
    }
    scene.done(&["fork", "1", &branch, "--id", "again"]);
    assert_eq!(scene.read(files_of(scene, "again").join("log")), "01xx");
    assert_eq!([scene.read("project/log"), scene.read(files.join("log"))], ["0", "012"]);
    scene.command(&["fork", "r", "--turn", "4", "hi"]).exits(2).says(&["no turn 4", "0 to 3"]);
    scene.service().assert_nothing_refused();
}

#[test]
#[ignore = "needs Node.js"]
fn a_fork_has_the_files_of_its_turn() {
    forks_at_every_turn(&Scene::new(CODER), &[]);
}

#[test]
#[ignore = "needs Node.js"]
fn a_database_in_the_copied_directory_is_left_out() {
    let mut scene = Scene::new(CODER);
    scene.database = Some("project/runs.db");
    forks_at_every_turn(&scene, &["--shell", "host"]);
}

#[test]
#[ignore = "needs Node.js"]
fn a_run_in_a_workspace_cannot_be_forked() {
    let scene = Scene::new(CODER);
    scene.run("r", "hi").args(&["--workspace", "project", "--shell", "virtual"]).exits(0);
    scene.command(&["fork", "r", "hi"]).exits(2).says(&["earlier files are gone", "--copy"]);
}
