use serde_json::json;
use tokio::sync::Barrier;
use zeitlich::Usage;
use zeitlich::testing::Answer;
use zeitlich::tool::{Arguments, Schema, Tool, ToolSpec};
use zeitlich_tests::{World, builder, result_texts};

use super::*;

/// Returns only when three calls are in it at once.
#[tool]
async fn meet(wait_ms: u64, barrier: &Resource<Barrier>) -> u64 {
    barrier.wait().await;
    tokio::time::sleep(Duration::from_millis(wait_ms)).await;
    wait_ms
}

/// Panics.
#[tool]
async fn explode() -> String {
    panic!("the password is hunter2")
}

/// Fails for a while.
#[tool]
async fn flaky(
    times: usize,
    call: &CallContext,
    ledger: &Resource<Ledger>,
) -> Result<usize, ToolError> {
    let attempt = ledger.add(call.idempotency_key());
    if attempt <= times { Err(ToolError::transient("busy")) } else { Ok(attempt) }
}

/// Has an effect, and returns 5 MiB as its value or as its error.
#[tool]
async fn flood(fails: bool, ledger: &Resource<Ledger>) -> Result<String, String> {
    ledger.add("flood");
    let text = fill(5 << 20).await;
    if fails { Err(text) } else { Ok(text) }
}

/// Tells what it knows of its run.
#[tool]
async fn whoami(call: &CallContext) -> Result<ToolOutput, ToolError> {
    let run = call.run();
    let text = format!(
        "{} {} {:?} {}",
        run.run_id(),
        run.thread_id(),
        run.metadata("k"),
        run.context::<u32>()?
    );
    Ok(ToolOutput::text(text).with_usage(Usage::new(100, 0)))
}

struct Slow;

impl Tool for Slow {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("slow", "Takes too long.", Schema::new()).timeout(Duration::from_millis(20))
    }

    async fn call(&self, _: Arguments, _: &CallContext) -> Result<ToolOutput, ToolError> {
        std::future::pending().await
    }
}

agent! {
    Caller {
        system: "You call.",
        tools: [meet, explode, flaky, whoami, mark, note, flood, FileWrite, FileEdit, Bash],
        state: Notes,
        sandbox: InMemory,
    }
}

async fn run(calls: &[(&str, serde_json::Value)]) -> (Runtime, Vec<String>, Ledger, World) {
    let first =
        calls.iter().fold(Answer::text(""), |all, (name, json)| all.and_call(name, json.clone()));
    let (world, ledger) = (World::patient(), Ledger::default());
    let builder = builder()
        .agent::<Caller>()
        .tool::<Caller>(Slow)
        .model(ScriptedModel::new([first, Answer::text("Done.")]))
        .provider(InMemory::new())
        .resource(Barrier::new(3))
        .resource(ledger.clone());
    let runtime = world.open(builder).await;
    let outcome = runtime.run::<Caller>(named("r").metadata("k", "v").context(&7)).await.unwrap();
    assert_eq!(outcome.exit, Exit::Completed);
    let results = result_texts(&runtime, "t").await;
    (runtime, results, ledger, world)
}

#[tokio::test]
async fn calls_run_in_parallel_and_answer_in_order() {
    let calls = [40, 0, 20].map(|wait| ("meet", json!({"wait_ms": wait})));
    assert_eq!(run(&calls).await.1, ["40", "0", "20"]);
}

#[tokio::test]
async fn changes_of_state_are_ordered_and_commit_only_with_a_success() {
    let (runtime, results, _, _world) =
        run(&["a", "bad", "b"].map(|it| ("note", json!({"text": it})))).await;
    assert_eq!(results, ["a", "!refused", "a,b"]);
    let thread = runtime.thread("t").await.unwrap();
    assert_eq!(thread.state::<Notes>().unwrap().0, ["a", "b"]);
    // On Temporal, the place of the thread's files is a change too.
    let (unchanged, _, _, _world) = run(&[("note", json!({"text": "bad"}))]).await;
    assert_eq!(thread.state_version, unchanged.thread("t").await.unwrap().state_version + 2);
}

#[tokio::test]
async fn edits_in_one_reply_do_not_lose_one_another() {
    let edit = |old, new| ("FileEdit", json!({"path": "f", "old_string": old, "new_string": new}));
    let write = ("FileWrite", json!({"path": "f", "content": "one two"}));
    let calls = [write, edit("one", "1"), edit("two", "2"), ("Bash", json!({"command": "cat f"}))];
    assert!(run(&calls).await.1[3].contains("1 2"));
}

#[tokio::test]
async fn a_panic_and_a_time_out_are_results() {
    let (_, results, ..) = run(&[("explode", json!({})), ("slow", json!({}))]).await;
    assert_eq!(results[0], "!the tool failed with an internal error");
    assert!(results[1].starts_with("!the call was stopped after 20ms"));
}

#[tokio::test]
async fn a_transient_error_is_retried_alone_and_under_one_key() {
    let calls =
        [("mark", json!({})), ("flaky", json!({"times": 2})), ("flaky", json!({"times": 9}))];
    let (_, results, ledger, _) = run(&calls).await;
    assert_eq!(results, ["default", "3", "!busy"]);
    assert_eq!(ledger.lines().len(), 1 + 3 + 3);
}

#[tokio::test]
async fn a_tool_knows_its_run_and_adds_to_its_usage() {
    let (runtime, results, _, _world) = run(&[("whoami", json!({}))]).await;
    assert_eq!(results, [r#"r t Some("v") 7"#]);
    assert_eq!(runtime.run_info("r").await.unwrap().usage, Usage::new(120, 10));
}

#[tokio::test]
async fn an_oversized_result_or_error_keeps_its_ends() {
    let calls = [json!(false), json!(true), json!("y".repeat(5 << 20))];
    let (_, results, ledger, _) = run(&calls.map(|it| ("flood", json!({"fails": it})))).await;
    for (result, start) in results.iter().zip(["startx", "!startx"]) {
        assert!(result.starts_with(start) && result.ends_with("xend"));
        assert!(result.contains("bytes left out"));
    }
    assert!(results[2].starts_with("!the argument `fails` is wrong"));
    assert!(results.iter().all(|result| result.len() < 51_000));
    assert_eq!(ledger.lines(), ["flood"; 2]);
}

#[tokio::test]
async fn dollar_signs_reach_the_file_and_survive_a_move_onto_itself() {
    let new = r"$$ $& $1 ${x} $' $` \1";
    let edit = |old, all| {
        (
            "FileEdit",
            json!({"path": "d/f", "old_string": old, "new_string": new, "replace_all": all}),
        )
    };
    let write = ("FileWrite", json!({"path": "d/f", "content": "ONCE,MARK,MARK"}));
    let read = ("Bash", json!({"command": "mv d/f d/f; cp -r d d/inner; cat d/f"}));
    let (_, results, ..) = run(&[write, edit("ONCE", false), edit("MARK", true), read]).await;
    assert!(results[3].contains(&[new; 3].join(",")), "{results:?}");
}
