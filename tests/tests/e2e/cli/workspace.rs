//! `--workspace`: real code in a real directory.

use std::os::unix::fs::symlink;

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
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
fn a_database_in_the_workspace_is_refused_before_it_is_made() {
    let mut scene = Scene::offline(CODER);
    symlink(scene.path("project"), scene.path("link")).unwrap();
    symlink(scene.path("project"), scene.path("other.db-files")).unwrap();
    for database in ["project/runs.db", "project/new/runs.db", "link/runs.db", "other.db"] {
        scene.database = Some(database);
        for command in [&["run", "hi"][..], &["serve"]] {
            let refused = scene.command(command).args(&["--workspace", "project"]).exits(2);
            refused.says(&[database, "inside the workspace", "--db"]);
        }
    }
    assert_eq!(scene.path("project").read_dir().unwrap().count(), 0);
}

agent! { InPlace { system: "", tools: [Grep, FileRead, FileWrite, Bash], sandbox: Workspace } }

#[tokio::test]
async fn tools_do_not_open_a_program_s_database_that_lies_in_its_workspace() {
    let scene = Scene::offline(CODER);
    scene.write("project/notes", "a needle\n");
    let model = ScriptedModel::new([
        Answer::call("Grep", json!({"pattern": "needle"})),
        Answer::call("FileRead", json!({"path": "runs.db-shm"})),
        Answer::call("FileWrite", json!({"path": "runs.db", "content": ""})),
        // If the locks were gone, this second process would delete the log when it ends.
        Answer::call("Bash", json!({"command": format!("'{CODER}' --db runs.db runs && ls")})),
        Answer::text("done"),
    ]);
    let workspace = Workspace::new(scene.path("project")).data_dir(scene.path("data"));
    let builder = Runtime::builder().agent::<InPlace>().provider(workspace.shell(ShellKind::Host));
    let runtime = builder.model(model).embedded(scene.path("project/runs.db")).await.unwrap();
    let thread = runtime.run::<InPlace>("Go.").await.unwrap().thread_id;
    let messages = runtime.thread(thread).await.unwrap().messages;
    assert_has(&messages[2].text(), &["notes:1:a needle"]);
    [4, 6].iter().for_each(|at| assert_has(&messages[*at].text(), &["own database"]));
    assert_has(&messages[8].text(), &["running", "runs.db-wal"]);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn files_that_are_left_in_tmp_and_home_are_named_at_the_end() {
    for place in ["--workspace", "--copy"] {
        let scene = Scene::new(CODER);
        scene.write("project/notes", "only copy");
        let tidy = scene.run("tidy", &then_done([bash("ls")])).args(&[place, "project"]).exits(0);
        assert!(!tidy.stderr.contains("left in"), "{}", tidy.stderr);

        let prompt = then_done([bash("cp notes ~/ && mv notes /tmp/")]);
        let ended = scene.run("r", &prompt).args(&[place, "project", "--json"]).exits(0);
        let left = ended.json()["scratch_files"].as_array().unwrap().clone();
        assert_eq!(left.len(), 2, "{}", ended.stderr);
        for path in left.iter().map(|it| it.as_str().unwrap()) {
            assert_eq!(scene.read(path), "only copy");
            assert_has(path, &["runs.db-files/"]);
            assert_has(&ended.stderr, &["left in the commands' /tmp and HOME", path]);
            scene.done(&["show", "r"]).prints(&[path]);
        }
    }
}
