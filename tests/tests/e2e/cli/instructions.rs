//! `AGENTS.md`.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::process::{Ended, assert_has};
use super::scene::{CODER, Scene};
use super::steps::{bash, then_done};

fn system_prompt(scene: &Scene) -> String {
    scene.service().last_request()["system"].to_string()
}

fn run(scene: &Scene, place: &str) -> Ended {
    scene.run("r", "hi").args(&[place, "project", "--shell", "virtual"]).exits(0)
}

#[test]
#[ignore = "needs Node.js"]
fn the_file_is_read_however_it_was_saved() {
    for (place, name, text) in [
        ("--workspace", "AGENTS.md", "# Rules\nUse tabs.\n"),
        ("--copy", "AGENTS.md", "\u{feff}\r\n# Rules\r\nUse tabs.\r\n"),
        ("--workspace", "agents.MD", "# Rules\rUse tabs."),
        ("--workspace", "linked.md", "# Rules\nUse tabs."),
    ] {
        let scene = Scene::new(CODER);
        scene.write(&format!("project/{name}"), text);
        if name == "linked.md" {
            symlink(name, scene.path("project/AGENTS.md")).unwrap();
        }
        run(&scene, place);
        assert_has(&system_prompt(&scene), &["coding agent", r#":\n\n# Rules\nUse tabs.\n""#]);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_change_counts_from_the_next_run() {
    let scene = Scene::new(CODER);
    scene.write("project/AGENTS.md", "First rule.");
    let prompt =
        then_done([bash("echo Second rule. > AGENTS.md"), json!({"fail": [401], "text": "ok"})]);
    scene.run("r", &prompt).args(&["--workspace", "project", "--shell", "host"]).exits(5);
    scene.done(&["resume", "r"]);
    assert_has(&system_prompt(&scene), &["First rule."]);
    scene.done(&["run", &then_done([bash("rm AGENTS.md")]), "--continue"]);
    assert_has(&system_prompt(&scene), &["Second rule."]);
    scene.done(&["run", &then_done([]), "--continue"]);
    assert!(!system_prompt(&scene).contains(" rule."));
}

#[test]
#[ignore = "needs Node.js"]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    let large = "private\n".repeat(40_000);
    for (bytes, cause) in [
        (&b"\xff\xfep\0r\0"[..], "save it as UTF-8"),
        (large.as_bytes(), "larger than 256 KiB"),
        (b"", "outside"),
    ] {
        let scene = Scene::new(CODER);
        scene.write("secret", "private");
        match bytes {
            [] => symlink("../secret", scene.path("project/AGENTS.md")).unwrap(),
            _ => scene.write("project/AGENTS.md", bytes),
        }
        run(&scene, "--workspace").says(&["warning: AGENTS.md is not read", cause]);
        assert!(!system_prompt(&scene).contains("private"));
    }
}
