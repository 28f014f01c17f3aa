//! `copy`.

use zeitlich_tests::server;

use crate::cli::scene::{CODER, Scene, results};
use crate::cli::steps::{bash, then_done};

#[test]
#[ignore = "needs PostgreSQL and Node.js"]
fn a_waiting_run_goes_on_in_postgres_with_its_files_and_nowhere_else() {
    let (scene, url) = (Scene::new(CODER).embedded(), server("POSTGRES"));
    let steps = then_done([bash("echo tea > order"), bash("cat order")]);
    scene.run("r", &steps).args(&["--ask"]).exits(3);
    scene.command(&["approve", "r"]).exits(3);
    let copy = ["copy", "--to", &url, "--schema", &scene.name, "--json"];
    let copied = scene.done(&copy).says(&["--files"]).json();
    assert_eq!(copied["open_runs"], 1);
    scene.command(&["approve", "r"]).exits(1).says(&["has moved to PostgreSQL", "promote"]);

    let scene = scene.postgres(&url);
    assert_eq!(copied["files"], scene.servers["ZEITLICH_FILES"]);
    scene.done(&["approve", "r"]);
    assert!(results(&scene.show("r"))[1].contains("tea"));
}

#[test]
#[ignore = "needs PostgreSQL and Node.js"]
fn a_store_with_a_run_at_work_is_not_copied() {
    let scene = Scene::new(crate::cli::scene::AGENTS).embedded();
    let run = scene.charging("r", &["a"]).start();
    scene.wait_for("ledger", "a\n");
    let copy = ["copy", "--to", &server("POSTGRES"), "--schema", &scene.name];
    scene.command(&copy).exits(1).says(&["`r` is at work"]);
    scene.write("a", "");
    scene.assert_all_once(run, &["a"]);
    scene.done(&copy).prints(&["runs: 1"]);
}
