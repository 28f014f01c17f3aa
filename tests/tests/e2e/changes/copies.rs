//! Runs on a copy of a directory, and their checkpoints.

use zeitlich::prelude::*;
use zeitlich::{Exit, Kept};
use zeitlich_tests::until;

use super::{ByDefault, OnCopy, Project, done, listed, refused, sh};
use crate::stage::{Act, bash, play, script, wait};

fn on_copy(project: &Project, acts: impl IntoIterator<Item = Act>) -> RunRequest {
    play("r", acts).sandbox_options(Local::copy_of(&project.directory))
}

fn next(id: &str, command: &str) -> RunRequest {
    RunRequest::new(script([bash(command)])).id(id).thread("r")
}

#[tokio::test]
async fn changes_are_applied_around_a_persons_even_after_the_copy_is_destroyed() {
    let project = Project::new("echo old | tee a b c d; echo '*.o' > .gitignore; git init -q");
    let runtime = project.open().await;
    let acts = [bash("echo run | tee a b new x.o .git/config; rm c")];
    runtime.run::<ByDefault>(on_copy(&project, acts)).await.unwrap();
    project.sh("echo mine | tee b d");

    assert_eq!(done(runtime.apply("r").await), ["a c new", "b"]);
    assert_eq!(project.sh("cat *; git config core.bare"), "run\nmine\nmine\nrun\nfalse\n");
    assert_eq!(done(runtime.apply("r").await), ["", "b"]);
    assert_eq!(done(runtime.undo("r").await), ["a c new", ""]);
    assert_eq!(project.sh("cat *"), "old\nmine\nold\nmine\n");
    refused(runtime.undo("r").await, "cannot change the files");

    runtime.delete_thread("r").await.unwrap();
    assert_eq!(project.sh("find ../local -type f"), "");
}

#[tokio::test]
async fn a_threads_earlier_runs_are_applied_once_and_what_was_undone_is_not() {
    let project = Project::new("echo 0 > file");
    let runtime = project.open().await;
    let acts = [bash("echo 1 | tee -a file first"), bash("touch mistake")];
    runtime.run::<OnCopy>(on_copy(&project, acts)).await.unwrap();
    assert_eq!(done(runtime.undo_after_turn("r", 1).await), ["mistake", ""]);
    runtime.run::<OnCopy>(next("s", "echo 2 >> file")).await.unwrap();
    runtime.run::<OnCopy>(next("t", "echo 3 >> file")).await.unwrap();
    assert_eq!(project.sh("ls; cat file"), "file\n0\n");

    assert_eq!(done(runtime.apply("s").await), ["file first", ""]);
    assert_eq!(project.sh("cat file; rm first"), "0\n1\n2\n");
    assert_eq!(done(runtime.apply("t").await), ["file", ""]);
    assert_eq!(project.sh("ls; cat file"), "file\n0\n1\n2\n3\n");
}

#[tokio::test]
async fn undo_after_apply_takes_back_in_both_directories() {
    let project = Project::new("echo old | tee a b");
    let runtime = project.open().await;
    runtime.run::<OnCopy>(on_copy(&project, [bash("echo run | tee a b new")])).await.unwrap();
    assert_eq!(done(runtime.apply("r").await), ["a b new", ""]);
    project.sh("echo mine > b");
    assert_eq!(done(runtime.undo("r").await), ["a new", "b"]);
    assert_eq!(project.sh("cat * ../local/sandboxes/*/files/*"), "old\nmine\nold\nold\n");
    project.sh("echo run > b");
    assert_eq!(done(runtime.undo("r").await), ["b", ""]);
    assert_eq!(done(runtime.apply("r").await), ["", ""]);
}

#[tokio::test]
async fn half_a_move_is_not_applied() {
    let project =
        Project::new("for it in a b c d; do echo $it > $it; done; echo old/ > .gitignore");
    let runtime = project.open().await;
    let acts = [bash("mkdir -p old/er; mv a old/er; mv b taken; mv c c2; rm d"), bash("mv c2 old")];
    runtime.run::<ByDefault>(on_copy(&project, acts)).await.unwrap();
    project.sh("echo mine > taken");
    let applied = runtime.apply("r").await.unwrap();
    assert_eq!(super::names(&applied.removed), "d");
    assert_eq!(sh(applied.saved.as_ref().unwrap(), "cat *"), "d\n");
    assert_eq!(done(Ok(applied)), ["d", "a b c taken"]);
    assert_eq!(project.sh("cat *"), "a\nb\nc\nmine\n");
}

#[tokio::test]
async fn only_a_copy_can_be_applied() {
    let project = Project::new("");
    let runtime = project.run([bash("touch a")]).await;
    runtime.run::<OnCopy>(play("empty", [bash("touch a")])).await.unwrap();
    for run in ["r", "empty"] {
        refused(runtime.apply(run).await, "did not work on a copy");
    }
}

#[tokio::test]
async fn a_destroyed_sandbox_that_was_no_copy_leaves_no_history() {
    let project = Project::new("");
    let runtime = project.open().await;
    runtime.run::<ByDefault>(play("empty", [bash("echo secret > a")])).await.unwrap();
    assert_eq!(project.sh("find ../local -type f"), "");
    refused(runtime.diff("empty").await, "was destroyed");

    runtime.run::<ByDefault>(on_copy(&project, [])).await.unwrap();
    assert_eq!(done(runtime.apply("r").await), ["", ""]);
}

/// Writes a file, and has its turn taken back.
#[tool]
async fn regret(files: &mut Files) -> Result<String, ToolError> {
    files.write("regretted", "").await?;
    Err(ToolError::rewind("no"))
}

agent! {
    Rewinding { system: "You work.", tools: [Bash, regret], sandbox: Local { checkpoint: latest } }
}

#[tokio::test]
async fn a_turn_that_was_rewound_is_not_applied() {
    use zeitlich::testing::{Answer, ScriptedModel};
    let project = Project::new("");
    let touch = Answer::call("Bash", serde_json::json!({"command": "touch a"}));
    let answers = [touch, Answer::call("regret", serde_json::json!({})), Answer::text("done")];
    let builder = zeitlich_tests::builder().model(ScriptedModel::new(answers));
    let builder = builder.agent::<Rewinding>().provider(project.local());
    let runtime = project.stage.world.open(builder).await;
    runtime.run::<Rewinding>(on_copy(&project, [])).await.unwrap();
    assert_eq!(listed(&runtime.diff("r").await.unwrap()), "added a [1]");
    assert_eq!(done(runtime.apply("r").await), ["a", ""]);
}

#[tokio::test]
async fn what_no_checkpoint_can_take_does_not_stop_the_thread() {
    let project = Project::new("");
    let runtime = project.open().await;
    let nest =
        "echo work > file; for i in $(seq 330); do mkdir node_modules; cd node_modules; done";
    let first = runtime.run::<OnCopy>(on_copy(&project, [bash(nest)])).await.unwrap();
    assert_eq!(first.exit, Exit::Completed);
    let fork = play("fork", [bash("cat file; rm -r node_modules")]).fork_run("r", 1);
    assert_eq!(runtime.run::<OnCopy>(fork).await.unwrap().exit, Exit::Completed);
    let results = zeitlich_tests::results(&runtime, "fork").await;
    assert!(format!("{:?}", results.last()).contains("work"), "{results:?}");
}

#[tokio::test]
async fn a_cancel_gives_up_a_checkpoint_and_leaves_none_of_it() {
    let project = Project::new("echo big > .gitignore");
    let (runtime, local) = (project.open().await, project.stage.world.path("local"));
    // Many names for one file make much to read, and take no space.
    let grow =
        "mkdir big; yes | head -c 50M > big/0; for i in $(seq 999); do ln big/0 big/$i; done";
    runtime.start::<OnCopy>(on_copy(&project, [bash(grow), wait()])).await.unwrap();
    let found = |test: &str| sh(&project.directory, &format!("find ../local {test} || true"));
    until(async || local.exists() && !found("-path '*/work/snapshots-*' -size +1M").is_empty())
        .await;

    let outcome = runtime.cancel("r").await.unwrap();
    assert_eq!(outcome.exit, Exit::Cancelled);
    let turn = |it: &Kept| if let Kept::Checkpoint { turn, .. } = it { Some(*turn) } else { None };
    assert_eq!(Vec::from_iter(outcome.kept.iter().filter_map(turn)), [0]);
    assert_eq!(found("-size +1M -not -path '*/files/*'"), "");
}
