//! `undo` never removes the only copy of a file.

use super::{Project, done, sh};
use crate::stage::bash;

#[tokio::test]
async fn what_came_from_a_path_that_is_left_out_stays() {
    let project = Project::new(
        "mkdir data; echo 1 > data/a; echo 2 > .env; echo 3 > ../outside; echo 4 > known
         printf '/data/\\n.env' > .gitignore; sleep 0.05",
    );
    let acts = [
        bash("mv data fixtures; mv .env env; mv ../outside .; mv known moved; echo 5 > new"),
        bash("echo more | tee -a env moved; touch -d 2001-01-01 unpacked"),
        bash("mv env .env.local"),
    ];
    let runtime = project.run(acts).await;
    let expected = ["known moved new unpacked", ".env.local fixtures/a outside"];
    assert_eq!(done(runtime.undo("r").await), expected);
    assert_eq!(project.sh("cat fixtures/a .env.local outside known"), "1\n2\nmore\n3\n4\n");

    project.sh("mv fixtures data; mv .env.local .env; mv outside ..");
    assert_eq!(done(runtime.undo("r").await), ["", ""]);
}

#[tokio::test]
async fn a_file_that_cannot_be_moved_back_stays() {
    let project = Project::new("echo p > p; echo q > q");
    let runtime = project.run([bash("mv q r; mv p q")]).await;
    project.sh("echo mine > p");
    assert_eq!(done(runtime.undo("r").await), ["", "p q r"]);
    project.sh("rm p");
    assert_eq!(done(runtime.undo("r").await), ["p q r", ""]);
    assert_eq!(project.sh("cat *"), "p\nq\n");
}

#[tokio::test]
async fn what_is_removed_or_replaced_is_saved() {
    let project = Project::new("echo old > edited");
    let script = "mkdir new; printf '\\0\\xff' > new/photo; echo new > edited; ln -s edited link";
    let runtime = project.run([bash(script)]).await;
    let saved = runtime.undo("r").await.unwrap().saved.unwrap();
    assert_eq!(project.sh("ls"), "edited\n");
    assert_eq!(sh(&saved, "cat edited link; od -An -tx1 new/photo"), "new\nnew\n 00 ff\n");
    assert_eq!(runtime.undo("r").await.unwrap().saved, None);
}
