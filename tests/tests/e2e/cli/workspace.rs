//! `--workspace`: real code in a real directory.

use serde_json::json;
use zeitlich_tests::Dialect;

use super::process::assert_has;
use super::scene::{CODER, Scene, model, results};
use super::steps::{bash, call, then_done};

fn mends_a_program(flags: &[&str]) {
    for dialect in Dialect::BOTH {
        let scene = Scene::new(CODER);
        scene.write("project/sum.awk", "{ sum -= $1 }\nEND { print \"sum:\", sum }\n");
        let edit = |old, new| json!({"old_string": old, "new_string": new});
        let prompt = then_done([
            call("Glob", json!({"pattern": "*.awk"})),
            call("Grep", json!({"pattern": "-="})),
            call("FileRead", json!({"path": "sum.awk"})),
            call("FileWrite", json!({"path": "data/in", "content": "2\n40\n"})),
            bash("awk -f sum.awk data/in"),
            call("FileEdit", json!({"path": "sum.awk", "old_string": "-=", "new_string": "+="})),
            call("FileMultiEdit", json!({"path": "sum.awk", "edits": [edit("sum:", "total:")]})),
            bash("awk -f sum.awk data/in | tee out"),
        ]);
        let run =
            ["run", &prompt, "--id", "r", "--model", model(dialect), "--workspace", "project"];
        assert_eq!(scene.command(&run).args(flags).exits(0).stdout, "done\n");

        let results = results(&scene.show("r"));
        let expected =
            ["sum.awk", "sum.awk:1:", "END {", "data/in", "sum: -42", "+=", "total:", "l: 42"];
        assert_eq!(results.len(), expected.len());
        for (result, part) in results.iter().zip(expected) {
            assert!(!result.starts_with('!') && result.contains(part), "{result}");
        }
        assert_eq!(scene.read("project/out"), "total: 42\n");
        let left = ["data/in", "out", "sum.awk"].map(|name| scene.path("project").join(name));
        assert_eq!(scene.files("project"), left);
        scene.service().assert_nothing_refused();
    }
}

#[test]
#[ignore = "needs Node.js"]
fn code_is_read_edited_and_run_in_the_host_shell() {
    mends_a_program(&["--shell", "host"]);
}

#[test]
#[ignore = "needs Node.js"]
fn code_is_read_edited_and_run_in_the_virtual_shell() {
    mends_a_program(&["--shell", "virtual"]);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn code_is_read_edited_and_run_in_the_default_shell() {
    mends_a_program(&[]);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn only_a_shell_that_is_named_sees_outside_the_workspace() {
    let scene = Scene::new(CODER);
    scene.write("outside", "seen");
    std::fs::create_dir(scene.path("other")).unwrap();
    let sees = |id, flags: &[&str]| {
        scene.run(id, &then_done([bash("cat ../outside")])).args(flags).exits(0);
        results(&scene.show(id))[0].contains("seen")
    };
    assert!(!sees("default", &["--workspace", "project"]));
    assert!(sees("host", &["--workspace", "project", "--shell", "host"]));
    let shown = scene.show("host");
    let thread = shown["thread_id"].as_str().unwrap();
    assert!(!sees("moved", &["--workspace", "other", "--thread", thread]));
}

#[test]
#[ignore = "needs Node.js"]
fn tools_do_not_open_a_database_that_lies_in_the_workspace() {
    let mut scene = Scene::new(CODER).embedded();
    scene.database = Some("project/runs.db");
    scene.write("project/notes", "a needle\n");
    let prompt = then_done([
        call("Grep", json!({"pattern": "needle"})),
        call("FileRead", json!({"path": "runs.db-shm"})),
        call("FileWrite", json!({"path": "runs.db", "content": ""})),
        // If the locks were gone, this second process would delete the log when it ends.
        bash(&format!("'{CODER}' --db runs.db --namespace {} runs && ls", scene.name)),
    ]);
    scene.run("r", &prompt).args(&["--workspace", "project", "--shell", "host"]).exits(0);
    let results = results(&scene.show("r"));
    assert_has(&results[0], &["notes:1:a needle"]);
    results[1..3].iter().for_each(|result| assert_has(result, &["!", "own database"]));
    assert_has(&results[3], &["running", "runs.db-wal"]);
}
