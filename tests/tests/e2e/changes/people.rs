//! A person who works in the same directory.

use super::{InPlace, Project, done, listed, names, refused};
use crate::stage::{bash, play, wait};

#[tokio::test]
async fn a_later_change_is_named_and_left() {
    let project = Project::new("echo old | tee edited deleted removed mode safe");
    let script =
        "echo run | tee edited deleted mode safe added; rm removed; mkdir new; touch new/a";
    let runtime = project.run([bash(script)]).await;
    project.sh("echo mine | tee edited added removed new/b; rm deleted; chmod +x mode");

    assert_eq!(done(runtime.undo("r").await), ["new/a safe", "added deleted edited mode removed"]);
    assert_eq!(project.sh("cat edited added removed new/b safe"), "mine\nmine\nmine\nmine\nold\n");
    assert!(!String::from_utf8(runtime.diff("r").await.unwrap().patch()).unwrap().contains("mine"));

    project.sh("echo run > edited");
    assert_eq!(done(runtime.undo("r").await)[0], "edited");
}

#[tokio::test]
async fn a_change_between_turns_is_not_the_runs() {
    let project = Project::new("echo old | tee both earlier later theirs");
    let runtime = project.open().await;
    let acts = [bash("echo 1 | tee -a both earlier"), wait(), bash("echo 3 | tee -a both later")];
    let run = runtime.start::<InPlace>(play("r", acts)).await.unwrap();
    project.stage.gate.reached_by(1).await;
    project.sh("echo mine | tee -a both earlier later theirs new");
    refused(runtime.undo("r").await, "is being worked on");
    project.stage.gate.open();
    run.outcome().await.unwrap();

    let diff = runtime.diff("r").await.unwrap();
    let expected = "modified both [1], modified both [3], modified earlier [1], modified later [3]";
    assert_eq!(listed(&diff), expected);
    assert_eq!(names(&diff.others), "both earlier later new theirs");
    assert!(!String::from_utf8(diff.patch()).unwrap().contains("+mine"));

    assert_eq!(done(runtime.undo("r").await), ["later", "both earlier"]);
    assert_eq!(project.sh("cat later theirs new"), "old\nmine\nold\nmine\nmine\n");
    assert_eq!(done(runtime.undo_after_turn("r", 2).await), ["both", ""]);
    assert_eq!(project.sh("cat both"), "old\n1\nmine\n");
}

#[tokio::test]
async fn nothing_is_written_through_a_link_that_took_a_directorys_place() {
    let project = Project::new("mkdir hooks .git; touch hooks/run");
    let runtime = project.run([bash("rm hooks/run")]).await;
    project.sh("rmdir hooks; ln -s .git hooks");
    assert_eq!(done(runtime.undo("r").await), ["", "hooks/run"]);
    assert_eq!(project.sh("ls .git"), "");
}

#[tokio::test]
async fn a_later_runs_change_is_left_until_that_run_is_undone() {
    let project = Project::new("echo 0 > file");
    let runtime = project.run([bash("echo 1 > file")]).await;
    runtime.run::<InPlace>(play("s", [bash("echo 2 > file")])).await.unwrap();
    assert_eq!(done(runtime.undo("r").await), ["", "file"]);
    assert_eq!(done(runtime.undo("s").await), ["file", ""]);
    assert_eq!(done(runtime.undo("r").await), ["file", ""]);
    assert_eq!(project.sh("cat file"), "0\n");
}
