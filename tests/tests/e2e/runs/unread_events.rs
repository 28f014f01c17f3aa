//! A handle that nobody reads while its run works.

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich_tests::{World, until};

use crate::stage::{Stage, call, play};

/// Reports this many mebibytes of progress.
#[tool]
async fn chatter(count: usize, call: &CallContext) {
    (0..count).for_each(|_| call.progress("a".repeat(1 << 20)));
}

agent! { Talker { system: "", tools: [chatter] } }

#[tokio::test]
async fn past_the_limit_progress_is_dropped_and_counted_and_the_rest_is_read() {
    let stage = Stage { world: World::patient(), ..Stage::new() };
    let runtime = stage.world.open(stage.builder().agent::<Talker>()).await;
    let acts = [call("chatter", json!({"count": 65}))];
    let mut run = runtime.start::<Talker>(play("r", acts)).await.unwrap();
    until(async || runtime.run_info("r").await.unwrap().status.has_ended()).await;

    let (mut missed, mut progress, mut rest) = (0, 0, Vec::new());
    while let Some(event) = run.next_event().await {
        match event.kind {
            EventKind::Missed { events, .. } => missed += events,
            EventKind::ToolProgress { .. } => progress += 1,
            EventKind::ToolStarted { .. } => rest.push("started"),
            EventKind::ToolEnded { .. } => rest.push("answered"),
            EventKind::Ended(exit) => rest.push(exit.reason()),
            _ => {}
        }
    }
    assert_eq!(rest, ["started", "answered", "completed"]);
    assert!(matches!(missed + progress, 65 | 66), "only the text before the call may go too");
    // On Temporal the handle may fetch the last of them only now.
    assert!(missed > 0 || zeitlich_tests::on_temporal());
}
