//! `--skills`.

use std::fs;

use serde_json::json;

use super::process::assert_has;
use super::scene::{CODER, Scene, results};
use super::steps::{bash, call, then_done};

#[test]
#[ignore = "needs Node.js"]
fn a_run_and_its_thread_keep_their_skills() {
    let scene = Scene::new(CODER);
    scene.write("project/SKILL.md", "---\nname: tea\ndescription: Brews.\n---\nBoil water.");
    scene.write("project/brew.sh", "echo brewed");
    let read = call("ReadSkill", json!({"skill_name": "tea"}));
    let stalls = json!({"fail": [401], "calls": read["calls"]});
    let prompt = then_done([bash("sh .skills/tea/brew.sh"), stalls]);
    scene.run("first", &prompt).args(&["--skills", "project"]).exits(5);
    let thread = scene.done(&["resume", "first", "--json"]).json()["thread_id"].clone();
    scene.run("second", &then_done([read])).args(&["--thread", thread.as_str().unwrap()]).exits(0);

    assert_has(&results(&scene.show("first")).concat(), &["brewed", "Boil water."]);
    assert_has(results(&scene.show("second")).last().unwrap(), &["Boil water."]);
    scene.service().assert_nothing_refused();
    fs::remove_dir_all(scene.path("project")).unwrap();
    scene.done(&["resume", "first"]);
}

#[test]
fn a_bad_directory_starts_no_run() {
    let scene = Scene::offline(CODER);
    scene.write("project/SKILL.md", "Boil water.");
    scene.run("r", "Go.").args(&["--skills", "missing"]).exits(2).says(&["--skills missing"]);
    scene.run("r", "Go.").args(&["--skills", "project"]).exits(1).says(&["SKILL.md", "front"]);
    scene.assert_no_run_is_stored();
}
