//! Runs that the `temporal` command starts with plain JSON.

use serde_json::{Value, json};
use zeitlich::ThreadFilter;
use zeitlich_tests::result_texts;

use super::*;

/// Runs `temporal workflow VERB` with `input`, which is in a file since it may be large.
async fn send(
    site: &Site,
    verb: &str,
    agent: &str,
    run: &str,
    input: Option<&str>,
) -> (bool, Value) {
    let (queue, file) = (&site.stage.world.name, site.stage.world.path(run));
    let mut arguments = vec![verb, "--type", agent, "--task-queue", queue];
    if let Some(input) = input {
        std::fs::write(&file, input).unwrap();
        arguments.extend(["--input-file", file.to_str().unwrap()]);
    }
    let output = site.workflow(run).try_command(&arguments).await;
    let printed = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.success(), printed)
}

fn prompt(acts: &[Act]) -> String {
    json!(acts).to_string()
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn execute_takes_a_prompt_and_prints_the_answer() {
    let site = Site::new();
    let runtime = site.worker().await;
    let input = json!(prompt(&[echoing("a"), say("Hello.")])).to_string();
    for _again in 0..2 {
        let (succeeded, printed) = send(&site, "execute", "Lead", "r", Some(&input)).await;
        let result = &printed["result"];
        assert!(succeeded, "{printed}");
        assert_eq!(result["exit_reason"], "completed");
        assert_eq!((&result["text"], &result["turns"]), (&json!("Hello."), &json!(2)));
        assert_eq!(result_texts(&runtime, result["thread_id"].as_str().unwrap()).await, ["a"]);
        assert_eq!(site.stage.model.requests(), 2);
    }

    let other = json!(prompt(&[say("Goodbye.")])).to_string();
    assert!(!send(&site, "execute", "Lead", "r", Some(&other)).await.0);
    let history = site.workflow("r").history().await;
    assert!(history.failure().contains("differs in its `prompt`"), "{}", history.failure());
    assert!(
        history.plain_text().contains("BadRequest") && !history.plain_text().contains("Hello.")
    );
    assert_eq!(runtime.run_info("r").await.unwrap().text, "Hello.");
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn start_takes_a_request_and_a_client_can_follow_it() {
    let site = Site::new();
    let runtime = site.worker().await;
    runtime.run::<Lead>(play("t", [echoing("earlier")])).await.unwrap();
    let request = json!({
        "prompt": prompt(&[wait(), say("never")]),
        "fork_thread": "t", "thread_id": "f", "max_turns": 1, "metadata": {"k": "v"}, "context": 7,
    });
    assert!(send(&site, "start", "Lead", "r", Some(&request.to_string())).await.0);
    site.stage.gate.reached_by(1).await;
    let run = site.client().await.resume("r").await.unwrap();
    site.stage.gate.open();

    assert_eq!(run.outcome().await.unwrap().exit, Exit::MaxTurns);
    assert_eq!(result_texts(&runtime, "f").await, ["earlier", "passed"]);
    assert_eq!(runtime.run_info("r").await.unwrap().metadata["k"], "v");
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_bad_request_fails_its_workflow_before_any_side_effect() {
    let site = Site::new();
    let runtime = site.worker().await;
    let with = |field: &str| format!(r#"{{"prompt": "[]", {field}}}"#);
    let nested = |depth| with(&format!(r#""context": {}{}"#, "[".repeat(depth), "]".repeat(depth)));
    // Each of these numbers grows fourfold when it is written again.
    let growing = with(&format!(r#""context": [{}1]"#, "1e15,".repeat(200_000)));
    let cases = [
        ("Lead", None, "send a prompt as a JSON string"),
        ("Lead", Some("7".to_owned()), "has no prompt"),
        ("Lead", Some("{}".to_owned()), "missing field `prompt`"),
        ("Lead", Some(r#"" ""#.to_owned()), "the prompt is blank"),
        ("Lead", Some(with(r#""thred": "t""#)), "unknown field `thred`"),
        ("Lead", Some(with(r#""max_turns": -1"#)), "max_turns: invalid value"),
        ("Lead", Some(with(r#""fork_thread": "nope""#)), "there is no thread `nope`"),
        ("Lead", Some(with(r#""sandbox": "s""#)), "has no sandbox"),
        ("Lead", Some(json!("x".repeat(1 << 20)).to_string()), "at most 1 MiB"),
        ("Lead", Some(growing), "at most 1 MiB"),
        ("Lead", Some(nested(125)), "nested too deeply"),
        ("Lead", Some(r#"{"zeitlich": 1}"#.to_owned()), "has no run"),
        ("Helper", Some(r#""[]""#.to_owned()), "there is no agent `Helper`"),
    ];
    for (run, (agent, input, cause)) in cases.into_iter().enumerate() {
        let (succeeded, printed) =
            send(&site, "execute", agent, &run.to_string(), input.as_deref()).await;
        let message =
            printed["closeEvent"]["workflowExecutionFailedEventAttributes"]["failure"]["message"]
                .to_string();
        assert!(!succeeded && message.contains(cause), "{cause}: {printed}");
    }
    assert!(runtime.runs(RunFilter::new()).await.unwrap().is_empty());
    assert!(runtime.threads(ThreadFilter::new()).await.unwrap().is_empty());
    assert_eq!((site.stage.model.requests(), site.lab.calls()), (0, vec![]));
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn an_id_under_which_no_client_would_find_the_workflow_is_refused() {
    let site = Site::new();
    let (_worker, name) = (site.worker().await, &site.stage.world.name);
    let workflow = Workflow { id: format!("{name} a::r") };
    workflow
        .command(&["start", "--type", "Lead", "--task-queue", name, "--input", r#""[]""#])
        .await;

    assert_eq!(workflow.ending().await, "FAILED");
    assert!(workflow.history().await.failure().ends_with(&format!("`{name}~20a::r`")));
    assert_eq!(site.stage.model.requests(), 0);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_fuzzed_request_is_refused_as_bad_or_its_run_completes() {
    let site = Site::new();
    let model = zeitlich::testing::ScriptedModel::from_fn(|_| zeitlich::testing::Answer::text("."));
    let runtime = site.open(site.builder().model(model), site.settings()).await;
    let valid = json!({
        "prompt": "Go.", "thread_id": "t", "max_turns": 2, "metadata": {"k": "v"}, "context": {"a": [1]},
    });
    for (run, mut fuzzer) in zeitlich_tests::Fuzzer::rounds(10).enumerate() {
        let (run, input) = (run.to_string(), fuzzer.json(&valid).to_string());
        let (succeeded, printed) = send(&site, "execute", "Lead", &run, Some(&input)).await;
        assert!(succeeded || printed.to_string().contains("BadRequest"), "{input}: {printed}");
        assert_eq!(runtime.run_info(&*run).await.is_ok(), succeeded, "{input}");
    }
}
