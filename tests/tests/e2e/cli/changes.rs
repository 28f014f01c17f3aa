//! `diff`, `undo` and `apply`.

use std::fs;

use serde_json::json;

use super::process::{ask, assert_has};
use super::scene::{CODER, Scene};
use super::steps::{bash, then_done};

/// Changes `a` and `b` in turn 1, and makes `c` in turn 2.
fn changed(place: &str) -> Scene {
    let scene = Scene::new(CODER);
    scene.write("project/a", "old a\n");
    scene.write("project/b", "old b\n");
    let prompt = then_done([bash("echo new a > a; rm b"), bash(r"printf '\033[2J\351\n' > c")]);
    let run = scene.run("r", &prompt).args(&[place, "project", "--shell", "host"]);
    run.exits(0).says(&["`diff r`", if place == "--copy" { "`apply r`" } else { "`undo r`" }]);
    scene
}

fn texts(scene: &Scene) -> [String; 2] {
    ["project/a", "project/b"].map(|name| scene.read(name))
}

#[test]
#[ignore = "needs git and Node.js"]
fn a_run_in_place_is_shown_taken_back_by_turns_and_redone_by_git() {
    let scene = changed("--workspace");
    let files = scene.done(&["diff", "r", "--json"]).json()["files"].take();
    let kinds =
        files.as_array().unwrap().iter().map(|it| json!([it["path"], it["kind"], it["turns"]]));
    let expected = json!([["a", "modified", [1]], ["b", "deleted", [1]], ["c", "added", [2]]]);
    assert_eq!(json!(Vec::from_iter(kinds)), expected);
    let shown = scene.command(&["diff", "r"]).on_terminal().exits(0);
    assert_has(&shown, &["-old a\n+new a\n", r"+\u{1b}[2J"]);

    scene.command(&["undo", "r", "--turn", "9"]).exits(2).says(&["no turn 9"]);
    scene
        .done(&["undo", "r", "--turn", "1"])
        .prints(&["deleted", "project/c"])
        .says(&["is saved in"]);
    assert_eq!(scene.files("project"), [scene.path("project/a")]);
    scene.command(&["undo", "r"]).env("ANTHROPIC_API_KEY", "").exits(0);
    assert_eq!(texts(&scene), ["old a\n", "old b\n"]);
    scene.done(&["undo", "r"]).says(&["nothing to change"]);
    scene.done(&["diff", "r"]).says(&["no changes", "--undone"]);

    scene.wrapped(&["sh", "-c", r#""$@" diff r --undone > patch"#, "sh"]).exits(0);
    let [project, patch] = ["project", "patch"].map(|it| scene.path(it).display().to_string());
    ask("git", &["-C", &project, "apply", &patch]);
    assert_eq!(texts(&scene), ["new a\n", ""]);
    assert_eq!(fs::read(scene.path("project/c")).unwrap(), b"\x1b[2J\xe9\n");
    scene.command(&["apply", "r"]).exits(2).says(&["copy"]);
}

#[test]
#[ignore = "needs Node.js"]
fn a_person_s_later_change_is_named_and_left() {
    for (place, command, b) in [("--workspace", "undo", "old b\n"), ("--copy", "apply", "")] {
        let scene = changed(place);
        scene.write("project/a", "mine\n");
        let ended = scene.command(&[command, "r", "--json"]).exits(1).says(&["conflict: `a`"]);
        assert_eq!(ended.json()["changed"], json!(["b", "c"]));
        assert_eq!(ended.json()["conflicts"][0]["path"], "a");
        assert_eq!(texts(&scene), ["mine\n", b]);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_copy_reaches_its_directory_only_when_it_is_applied() {
    let scene = changed("--copy");
    assert_eq!(texts(&scene), ["old a\n", "old b\n"]);
    scene.done(&["apply", "r"]).prints(&["applied", "project/a"]);
    assert_eq!(texts(&scene), ["new a\n", ""]);
    scene.command(&["diff", "absent"]).exits(1).says(&["no run `absent`"]);
}
