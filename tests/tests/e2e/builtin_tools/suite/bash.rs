use serde_json::json;
use zeitlich::tool::builtin::Bash;

use super::project::{Project, assert_says};

async fn run(project: &Project, command: &str) -> String {
    project.ok(Bash {}, json!({"command": command})).await
}

#[tokio::test]
async fn it_gives_the_exit_code_and_each_stream() {
    let project = Project::empty().await;
    assert_eq!(run(&project, "true").await, "exit code 0");
    assert_eq!(
        run(&project, "echo out; echo err >&2; exit 3").await,
        "exit code 3\n<stdout>\nout\n</stdout>\n<stderr>\nerr\n</stderr>"
    );
    assert_says(&run(&project, "no-such-program").await, &["exit code 127", "not found"]);
    assert_says(&run(&project, "if then").await, &["exit code 2", "<stderr>"]);
}

#[tokio::test]
async fn only_files_carry_over_between_calls() {
    let project = Project::with(&[("dir/given", "text")]).await;
    run(&project, "cd dir\nexport NAME=set\ncp given made").await;
    let said = run(&project, "echo \"[$NAME]\"; cat dir/made; cat").await;
    assert_eq!(said, "exit code 0\n<stdout>\n[]\ntext\n</stdout>");
}

#[tokio::test]
async fn a_time_out_keeps_the_output_so_far() {
    let call = json!({"command": "echo begun; sleep 600", "timeout_seconds": 2});
    let said = Project::empty().await.ok(Bash {}, call).await;
    assert_says(&said, &["exit code 124", "after 2 seconds; raise `timeout_seconds`", "begun"]);
}

#[tokio::test]
async fn long_output_keeps_both_ends_of_each_stream() {
    let project = Project::with(&[("f", &format!("first{}last", "€".repeat(50_000)))]).await;
    for (command, streams) in [("cat f; echo short >&2", 1), ("cat f; cat f >&2", 2)] {
        let said = run(&project, command).await;
        assert!((39_000..40_200).contains(&said.len()), "{}", said.len());
        for part in ["first€", "bytes left out", "€last"] {
            assert_eq!(said.matches(part).count(), streams);
        }
        assert!(said.ends_with("t\n</stderr>"));
    }
}

#[tokio::test]
async fn the_count_includes_what_the_sandbox_left_out() {
    let project = Project::with(&[("f", &"x".repeat(3_000_000))]).await;
    assert!(run(&project, "cat f").await.contains("x\n[… 2960000 bytes left out …]\nx"));
}
