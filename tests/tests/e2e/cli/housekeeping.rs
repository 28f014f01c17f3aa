//! `delete`, `prune`, `kept` and `remove`.

use serde_json::json;

use super::scene::{CODER, Scene};
use super::steps::{bash, then_done};

fn copies(scene: &Scene) -> u64 {
    scene.files("runs.db-files").iter().map(|file| file.metadata().unwrap().len()).sum()
}

#[test]
#[ignore = "needs Node.js"]
fn copies_and_checkpoints_go_with_their_threads() {
    let mut scene = Scene::new(CODER);
    scene.write("project/big", "b".repeat(100_000));
    scene.run("r", &then_done([bash("cp big own")])).args(&["--copy", "project"]).exits(0);
    scene.done(&["fork", "r", "--turn", "0", "hi", "--id", "f"]);
    let [source, fork] =
        ["r", "f"].map(|run| scene.show(run)["thread_id"].as_str().unwrap().to_owned());
    let full = copies(&scene);
    if zeitlich_tests::on_temporal() {
        // The files are where their runs say, whatever this command's own place is.
        scene.database = Some("elsewhere.db");
    }

    scene.done(&["kept"]).prints(&["sandbox", &format!("thread {fork}")]).says(&["checkpoints: 4"]);
    let kept = scene.done(&["kept", "--json"]).json();
    scene.command(&["remove", kept[0]["id"].as_str().unwrap()]).exits(2).says(&[&source, "force"]);
    let foreseen = scene.done(&["delete", &source, "--dry-run", "--json"]).json();
    assert_eq!(copies(&scene), full);
    let mut deleted = scene.done(&["delete", &source, "--json"]).json();
    deleted["dry_run"] = json!(true);
    assert_eq!((&deleted, &deleted["runs"]), (&foreseen, &json!(["r"])));
    assert!(copies(&scene) < full - 300_000);
    scene.command(&["delete", &source]).exits(1).says(&["there is no thread"]);

    scene.done(&["fork", "f", "--turn", "0", &then_done([bash("wc -c big")]), "--id", "g"]);
    assert!(scene.show("g")["messages"].to_string().contains("100000 big"));
    scene
        .done(&["remove", kept[1]["id"].as_str().unwrap(), "--force"])
        .prints(&["deleted sandbox"]);
    scene.command(&["prune"]).exits(2).says(&["--older-than"]);
    scene.done(&["prune", "--older-than", "1h"]).says(&["nothing to delete"]);
    scene.done(&["prune", "--older-than", "0s", "--dry-run"]).prints(&["would delete run f"]);
    scene
        .run("changed", &then_done([bash("echo work > new")]))
        .args(&["--copy", "project"])
        .exits(0);
    scene.run("unchanged", &then_done([bash("ls")])).args(&["--copy", "project"]).exits(0);
    let pruned = scene.done(&["prune", "--older-than", "0s"]).says(&["changed files", "--kept"]);
    pruned.prints(&["deleted run f", "deleted checkpoint", "deleted sandbox"]);
    let left = scene.done(&["kept", "--json"]).json();
    let runs = Vec::from_iter(left.as_array().unwrap().iter().map(|it| &it["run_id"]));
    assert_eq!(runs, ["g", "changed"], "a fork's copy may have the work of its source");
    scene.done(&["diff", "changed"]).prints(&["+work"]);
    scene.done(&["prune", "--older-than", "0s", "--kept"]).prints(&["deleted sandbox"]);
    assert_eq!((copies(&scene), scene.done(&["runs", "--json"]).json()), (0, json!([])));
    assert_eq!(scene.read("project/big").len(), 100_000);
}

#[test]
#[ignore = "needs Node.js"]
fn the_library_s_warnings_reach_the_terminal() {
    let scene = Scene::new(CODER);
    scene.run("r", &then_done([bash("echo x > /tmp/aside")])).exits(0);
    let thread = scene.show("r")["thread_id"].as_str().unwrap().to_owned();
    scene.done(&["delete", &thread]).says(&["warning: files in /tmp and HOME go", "aside"]);
}
