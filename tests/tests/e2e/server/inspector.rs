//! The inspector in a real browser. `tools/web/inspector.mjs` has the scenarios.

use futures_util::{StreamExt, stream};
use zeitlich::message::{Citation, Part, ToolCall};
use zeitlich::model::{Model, ModelError, Reply, Request, StopReason};

use super::*;

/// Runs a scenario against the page at `url`.
pub async fn browse(scenario: &str, url: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tools/web/inspector.mjs");
    let status = tokio::process::Command::new("node").args([script, scenario, url]).status().await;
    let passed = status.expect("this test needs Node.js and `npm ci` in tools/web").success();
    assert!(passed, "the scenario `{scenario}` failed; Node.js printed why");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn a_user_follows_decides_forks_and_cancels() {
    let set = Set::new();
    let (runtime, site) = set.serve().await;
    let options = json!([{"label": "Tea", "description": "hot"}, {"label": "Milk"}]);
    let acts = [
        call("FileWrite", json!({"path": "menu", "content": "one\ntwo\n"})),
        call("FileEdit", json!({"path": "menu", "old_string": "two", "new_string": "three"})),
        ask("Helper", [paying("ann")]),
        paying("bob"),
        call("AskUserQuestion", json!({"questions": [{"question": "Which?", "options": options}]})),
        say("All **done**."),
    ];
    runtime.run::<Desk>(play("r", acts)).await.unwrap();
    runtime.start::<Desk>(play("slow", [wait()])).await.unwrap();
    browse("steer", &site.api.url).await;
    assert_eq!(site.api.texts("r", "tool").await[3..], ["the call was denied: too dear", "Tea"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn a_slip_of_the_hand_or_of_the_network_does_nothing_twice() {
    let set = Set::new();
    let (runtime, site) = set.serve().await;
    let question = json!({"question": "Delete?\nIt is final.", "options": [{"label": "Yes, delete"}, {"label": "No"}]});
    let acts =
        [paying("ann"), paying("bob"), call("AskUserQuestion", json!({"questions": [question]}))];
    runtime.run::<Desk>(play("r", acts)).await.unwrap();
    runtime.run::<Desk>(play("newer", [say("other")])).await.unwrap();
    browse("slips", &site.api.url).await;
    assert_eq!(
        site.api.texts("r", "tool").await,
        ["paid ann", "the call was denied", "only the logs"]
    );
    assert_eq!(site.api.texts("r", "user").await[1..], ["Be careful."]);
    assert_eq!(column(&site.api.get("runs?thread_id=r").await.ok()["runs"], "run_id").len(), 2);
}

agent! { Worker { system: "", tools: [FileWrite, Bash, JobRead, pay, wait_at_gate], sandbox: Local } }

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn an_approver_sees_cost_changes_jobs_and_messages_and_changes_the_arguments() {
    let stage = Stage::new();
    let local = Local::new(stage.world.path("files")).shell(zeitlich::sandbox::ShellKind::Host);
    let price = zeitlich::model::Price::usd_per_million(10.0, 10.0);
    let runtime = stage
        .world
        .open(stage.builder().provider(local).price("scripted", price).agent::<Worker>())
        .await;
    let acts = [
        call("FileWrite", json!({"path": "bill", "content": ""})),
        call("FileWrite", json!({"path": "menu", "content": "soup\n"})),
        paying("ann"),
    ];
    runtime.run::<Worker>(play("r", acts)).await.unwrap();
    runtime.send("r", "Only half, please.").await.unwrap().outcome().await.unwrap();
    let job = call("Bash", json!({"command": "sleep 600", "background": true}));
    runtime.start::<Worker>(play("busy", [job, wait()])).await.unwrap();
    browse("desk", &Site::serving(&runtime).await.api.url).await;
    runtime.cancel("busy").await.unwrap();
}

async fn browse_a_run(scenario: &str, acts: impl IntoIterator<Item = Act>) {
    let set = Set::new();
    let (runtime, site) = set.serve().await;
    runtime.run::<Desk>(play("r", acts)).await.unwrap();
    browse(scenario, &site.api.url).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn markdown_and_colour_codes_are_readable() {
    let text = "f(**kwargs, **opts) in src/**/a and src/**/b\n\n~~~\n```\n~~~\n\na | b\n--|--\ncell | c\n\n\
                - a\n  - b\n    - deep\n\n1. مرحبا";
    browse_a_run("markdown", [paying("\x1b[31mred\x1b[0m"), say(text)]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn the_buttons_and_the_end_stay_in_view() {
    let long = String::from_iter((0..200).map(|line| format!("line {line}\n")));
    let turns = (0..25).map(|_| call("whoami", json!({})));
    browse_a_run("screens", [paying(&long)].into_iter().chain(turns).chain([say("The end.")]))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn the_page_outlasts_outages_and_many_tabs() {
    browse_a_run("outages", [paying("ann")]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn after_a_rewind_a_fork_starts_from_the_turn_that_was_chosen() {
    let set = Set::new();
    let (runtime, site) = set.serve().await;
    let acts = [call("object", json!({})), mark("a"), paying("x")];
    runtime.run::<Desk>(play("r", acts)).await.unwrap();
    browse("rewound", &site.api.url).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn text_stays_text() {
    let set = Set::new();
    let (runtime, site) = set.serve().await;
    let evil =
        "<img src=x onerror=alert(1)></script><script>alert(2)</script> [a](javascript:alert(3))";
    let acts = [
        call("FileWrite", json!({"path": "a", "content": evil})),
        call("FileEdit", json!({"path": "a", "old_string": "alert(1)", "new_string": evil})),
        ask("Helper", [say(evil)]),
        call(evil, json!({evil: evil})),
        together([
            paying(&format!("\u{e0041}\u{61c}\u{202e}{evil}")),
            call(
                "AskUserQuestion",
                json!({"questions": [{"question": evil, "options": [{"label": format!("\u{2067}{evil}")}]}]}),
            ),
        ]),
    ];
    runtime.run::<Desk>(play(evil, acts).metadata(evil, evil)).await.unwrap();
    browse("escape", &site.api.url).await;
}

#[cfg(all(feature = "mcp", target_os = "linux"))]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn a_user_fills_in_a_form_and_makes_a_visit() {
    use crate::mcp::fake::{Fake, booked};

    let (stage, tools) = (
        crate::stage::Stage::new(),
        Fake::start().server().only(["book"]).connect().await.unwrap(),
    );
    let runtime = stage.world.open(stage.builder().agent::<Long>().mcp::<Long>(&tools)).await;
    runtime.run::<Long>(play("r", [call("book", json!({}))])).await.unwrap();
    browse("elicitation", &Site::serving(&runtime).await.api.url).await;
    let responses = booked(&zeitlich_tests::result_texts(&runtime, "r").await[0]);
    assert_eq!(responses["a"]["content"], json!({"name": "Ada", "seats": 3}));
}

/// Calls a tool as often as its prompt says, at a cost that does not grow with the thread.
struct Counter;

impl Model for Counter {
    fn name(&self) -> &str {
        "counter"
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let turn = request.messages.len() / 2 + 1;
        let mut parts = vec![Part::Text(format!("Reply {turn}."))];
        if turn < request.messages[0].text().parse().unwrap() {
            parts.push(Part::Call(ToolCall::new("", "whoami", "")));
        }
        Ok(Reply::new(parts, StopReason::Finished, zeitlich::Usage::new(turn as u64, 5)))
    }
}

agent! { Long { system: "", tools: [whoami], max_turns: 2000 } }

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn the_page_stays_small_with_ten_thousand_runs_and_two_thousand_turns() {
    let world = zeitlich_tests::World::new();
    let builder = Runtime::builder().model(Counter).agent::<Long>();
    let runtime = builder.embedded(world.database()).await.unwrap();
    let short = async |n| drop(runtime.run::<Long>(RunRequest::new("1").id(format!("n{n}"))).await);
    stream::iter(0..10_000).for_each_concurrent(100, short).await;
    runtime.run::<Long>(RunRequest::new("2000").id("long")).await.unwrap();
    browse("scale", &Site::serving(&runtime).await.api.url).await;
}

/// Thinks aloud for ever on a first prompt. To a second it replies with two sources.
struct Thinker;

impl Model for Thinker {
    fn name(&self) -> &str {
        "thinker"
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        while request.messages.len() == 1 {
            request.stream_thinking("Hm <b>");
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        let parts = vec![Part::Native(json!({"thinking": "So <i>"})), Part::Text("Found.".into())];
        let mut reply = Reply::new(parts, StopReason::Finished, zeitlich::Usage::new(1, 1));
        reply.citations = ["https://example.com/", "javascript:alert(1)"]
            .map(|url| Citation::new(url, "", 0..6))
            .into();
        Ok(reply)
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn thinking_is_shown_as_it_comes_and_sources_are_listed() {
    let world = zeitlich_tests::World::new();
    let builder = Runtime::builder().model(Thinker).agent::<Long>();
    let runtime = builder.embedded(world.database()).await.unwrap();
    runtime.start::<Long>(RunRequest::new("Go.").id("r")).await.unwrap();
    browse("thinking", &Site::serving(&runtime).await.api.url).await;
}
