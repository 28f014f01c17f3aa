//! Runs in a workspace, with nobody else at work.

use std::time::Duration;

use serde_json::json;
use zeitlich::Prune;
use zeitlich::prelude::*;

use super::{InPlace, Project, done, listed, refused};
use crate::stage::{ask, bash, call, children, play};

#[tokio::test]
async fn commands_and_file_tools_are_shown_and_taken_back() {
    let project = Project::new("printf 'a\\nb\\n' > edited; mkdir old; echo x > old/file");
    let before = project.files();
    let runtime = project
        .run([
            call("FileWrite", json!({"path": "new/file", "content": "hello"})),
            bash("sed -i s/b/c/ edited; rm -r old; echo > passing"),
            bash("rm passing; cat edited"),
        ])
        .await;
    let requests = project.stage.model.requests();

    let diff = runtime.diff("r").await.unwrap();
    assert_eq!(listed(&diff), "modified edited [2], added new/file [1], deleted old/file [2]");
    let patch = "diff --git a/edited b/edited\n--- a/edited\n+++ b/edited\n\
                 @@ -1,2 +1,2 @@\n a\n-b\n+c\n";
    assert_eq!(String::from_utf8_lossy(&diff.files[0].patch), patch);

    assert_eq!(done(runtime.undo("r").await), ["edited new/file old/file", ""]);
    assert_eq!(project.files(), before);
    assert_eq!(done(runtime.undo("r").await), ["", ""]);
    let after = runtime.diff("r").await.unwrap();
    assert_eq!((after.files.len(), after.undone.len()), (0, 3));
    assert_eq!(project.stage.model.requests(), requests);
}

#[tokio::test]
async fn turns_are_taken_back_from_the_last() {
    let project = Project::new("echo 0 > file");
    let runtime = project.run((1..=3).map(|it| bash(&format!("echo {it} | tee file {it}")))).await;
    refused(runtime.undo_after_turn("r", 5).await, "from 0 to 4");
    assert_eq!(done(runtime.undo_after_turn("r", 2).await), ["3 file", ""]);
    assert_eq!(project.sh("ls; cat file"), "1\n2\nfile\n2\n");
    assert_eq!(
        listed(&runtime.diff("r").await.unwrap()),
        "added 1 [1], added 2 [2], modified file [1, 2]"
    );
    assert_eq!(done(runtime.undo("r").await), ["1 2 file", ""]);
    assert_eq!(done(runtime.undo_after_turn("r", 1).await), ["", ""]);
    assert_eq!(project.sh("ls; cat file"), "file\n0\n");
}

#[tokio::test]
async fn git_and_what_it_ignores_are_left_out() {
    let project = Project::new(
        "git init -q; mkdir sub; printf '\\xef\\xbb\\xbfbuild/\\r\\n*.log\\r\\n' > .gitignore
         echo '!kept.log' > sub/.gitignore; echo private >> .git/info/exclude",
    );
    let script = "mkdir build new; touch build/a a.log private sub/kept.log new/b.log new/c
        git add -A; git -c user.name=a -c user.email=a@example.com commit -qm work; git init -q sub";
    let runtime = project.run([bash(script)]).await;
    let git = super::files(&project.directory.join(".git"));

    assert_eq!(
        listed(&runtime.diff("r").await.unwrap()),
        "added new/c [1], added sub/kept.log [1]"
    );
    assert_eq!(done(runtime.undo("r").await), ["new/c sub/kept.log", ""]);
    project.sh("ls build/a a.log private new/b.log sub/.git/HEAD");
    assert_eq!(super::files(&project.directory.join(".git")), git);
}

#[tokio::test]
async fn a_file_that_stops_being_ignored_is_not_taken_for_the_runs() {
    let project =
        Project::new("mkdir data; echo x | tee .env data/a; printf '.env\\ndata' > .gitignore");
    let before = project.files();
    let runtime = project.run([bash("rm .gitignore"), bash("ls")]).await;
    assert_eq!(done(runtime.undo("r").await), [".gitignore", ""]);
    assert_eq!(project.files(), before);
}

#[tokio::test]
async fn the_rules_of_a_repository_above_hold_unless_they_hide_the_whole_workspace() {
    for (rule, shown) in [("project/*.o", "added a.c [1]"), ("*", "added a.c [1], added a.o [1]")] {
        let project = Project::new(&format!("git init -q ..; echo '{rule}' > ../.gitignore"));
        let runtime = project.run([bash("touch a.c a.o")]).await;
        assert_eq!(listed(&runtime.diff("r").await.unwrap()), shown);
    }
}

#[tokio::test]
async fn nothing_is_written_through_a_hard_link() {
    let project = Project::new("echo old > a; ln a twin; echo b > b; echo c > c");
    let runtime = project.run([bash("echo new >> a; ln -f b c")]).await;
    project.sh("ln a ../backup");
    assert_eq!(done(runtime.undo("r").await), ["a c twin", ""]);
    assert_eq!(project.sh("cat a twin ../backup b c"), "old\nold\nold\nnew\nb\nc\n");
}

#[tokio::test]
async fn a_file_that_the_run_begins_to_ignore_stays_watched() {
    let project = Project::new("mkdir src lib; echo old | tee a b src/c lib/d");
    let acts = [
        bash("echo run > a; printf 'a\\nb\\nlib/' > .gitignore; echo '*' > src/.gitignore"),
        bash("echo run | tee b src/c lib/d lib/ignored"),
    ];
    let runtime = project.run(acts).await;
    assert_eq!(done(runtime.undo("r").await), [".gitignore a b lib/d src/.gitignore src/c", ""]);
    assert_eq!(project.sh("cat a b src/c lib/*"), "old\nold\nold\nold\nrun\n");
}

#[tokio::test]
async fn git_takes_a_patch_with_binary_files_in_both_directions() {
    let start = "printf '\\0a' | tee changed removed; echo a > text; truncate -s 101M large";
    let [project, other] = [(); 2].map(|()| Project::new(start));
    let script = "(printf '\\0'; seq 999) | tee -a changed added; rm removed large; touch empty
        echo b > text";
    let runtime = project.run([bash(script)]).await;
    let patch = runtime.diff("r").await.unwrap().patch();
    std::fs::write(other.stage.world.path("patch"), patch).unwrap();
    other.sh("rm large");
    let before = other.files();
    other.sh("git apply ../patch");
    assert_eq!(other.files(), project.files());
    other.sh("git apply --reverse ../patch");
    assert_eq!(other.files(), before);
}

#[tokio::test]
async fn a_file_that_is_too_large_to_keep_is_named() {
    let project = Project::new("truncate -s 101M changed removed");
    let runtime = project.run([bash("echo >> changed; rm removed")]).await;
    assert_eq!(
        listed(&runtime.diff("r").await.unwrap()),
        "modified changed [1], deleted removed [1]"
    );
    let conflicts = runtime.undo("r").await.unwrap().conflicts;
    assert_eq!(conflicts.iter().filter(|it| it.reason.contains("over 100 MiB")).count(), 2);
}

#[tokio::test]
async fn a_subagents_changes_count_for_the_turn_that_called_it() {
    let project = Project::new("");
    let runtime = project.run([bash("touch a"), ask("Helper", [bash("touch b")])]).await;
    assert_eq!(listed(&runtime.diff("r").await.unwrap()), "added a [1], added b [2]");
    let child = children(&runtime, "r").await.remove(0).run_id;
    refused(runtime.diff(child).await, "name its parent `r`");
}

struct Stamping;

impl Hooks for Stamping {
    async fn run_started(&self, context: &CallContext) -> HookResult {
        Ok(context.borrow::<Files>()?.write("stamp", "").await?)
    }
}

agent! {
    Hooked { system: "You work.", tools: [Bash], sandbox: Workspace }
}

#[tokio::test]
async fn a_hooks_changes_are_the_runs() {
    let project = Project::new("");
    let builder = project.builder().agent::<Hooked>().hooks::<Hooked>(Stamping);
    let runtime = project.stage.world.open(builder).await;
    runtime.run::<Hooked>(play("r", [])).await.unwrap();
    assert_eq!(done(runtime.undo("r").await), ["stamp", ""]);
}

#[tokio::test]
async fn a_history_goes_with_its_run_and_takes_nothing_from_another() {
    let project = Project::new("echo old > file");
    let runtime = project.run([bash("echo 1 > other")]).await;
    runtime.run::<InPlace>(play("s", [bash("rm file")])).await.unwrap();
    assert!(runtime.kept().await.unwrap().is_empty());

    let all = project.kept();
    let pruned = runtime.prune(Prune::thread("r").dry_run(true)).await.unwrap();
    assert_eq!((pruned.runs.len(), project.kept()), (1, all));
    runtime.delete_thread("r").await.unwrap();
    assert!(project.kept() < all);
    assert_eq!(done(runtime.undo("s").await), ["file", ""]);
    assert_eq!(project.sh("cat file"), "old\n");

    let pruned = runtime.prune(Prune::older_than(Duration::ZERO)).await.unwrap();
    assert_eq!((pruned.failures.len(), project.kept()), (0, 0));
}

#[tokio::test]
async fn no_history_is_not_taken_for_no_changes() {
    let project = Project::new("");
    assert_eq!(listed(&project.run([]).await.diff("r").await.unwrap()), "");

    let project = Project::new("");
    let builder = project.stage.builder().agent::<InPlace>();
    let builder = builder.provider(project.workspace().keep_history(false));
    let runtime = project.stage.world.open(builder).await;
    runtime.run::<InPlace>(play("r", [bash("touch a")])).await.unwrap();
    refused(runtime.diff("r").await, "has no history");
    assert_eq!(project.kept(), 0);
}

#[tokio::test]
async fn a_call_that_could_not_be_taken_back_waits_until_it_can() {
    let project = Project::new("");
    let runtime = project.run([bash("true")]).await;
    project.sh("cd ../data/*/; mv history aside; touch history");
    let stalled = runtime.run::<InPlace>(play("s", [bash("touch a")])).await.unwrap();
    assert!(matches!(stalled.exit, Exit::Stalled(_)), "{stalled:?}");
    assert_eq!(project.sh("ls; rm ../data/*/history"), "");
    runtime.resume("s").await.unwrap().outcome().await.unwrap();
    assert_eq!(listed(&runtime.diff("s").await.unwrap()), "added a [1]");
}
