//! The arguments of calls, on their whole way through a run.

use serde_json::json;
use zeitlich::Usage;
use zeitlich::message::{Part, ToolCall};
use zeitlich::model::{Reply, StopReason};
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich_tests::{Fuzzer, World, builder, results};

subagent! {
    /// Answers at once.
    Helper { system: "Help.", thread: continue }
}

agent! {
    Caller {
        system: "Call.",
        tools: [FileRead, FileWrite, FileMultiEdit, Glob, Grep, TaskCreate, TaskUpdate, TaskList],
        subagents: [Helper],
        sandbox: InMemory,
    }
}

#[tokio::test]
async fn each_call_gets_a_result_and_the_thread_can_be_read() {
    let edit = json!({"old_string": "one", "new_string": "1", "replace_all": true});
    let task = json!({"subject": "s", "description": "d", "metadata": {"k": [1]}});
    let valid = [
        ("FileWrite", json!({"path": "f", "content": "one\ntwo\n"})),
        ("FileRead", json!({"path": "f", "offset": 2, "limit": 1})),
        ("FileMultiEdit", json!({"path": "f", "edits": [edit]})),
        ("Glob", json!({"pattern": "*", "root": "."})),
        ("Grep", json!({"pattern": "o", "path": "f", "context": 1, "max_matches": 1})),
        ("ReadSkill", json!({"skill_name": "tea", "resource": "é", "offset": 1})),
        ("TaskCreate", task.clone()),
        ("TaskCreate", task),
        ("TaskUpdate", json!({"task_id": "1", "status": "completed", "add_blocks": ["2"]})),
        ("TaskList", json!({})),
        ("Subagent", json!({"subagent": "Helper", "description": "d", "prompt": "p"})),
    ];
    let damaged = |fuzzer: &mut Fuzzer| {
        let calls = valid.iter().map(|(tool, with)| {
            let with = if fuzzer.u8(..4) == 0 { with.to_string() } else { fuzzer.json_text(with) };
            Part::Call(ToolCall::new("c", *tool, &with))
        });
        Answer::from(Reply::new(calls.collect(), StopReason::Finished, Usage::default()))
    };
    let replies = Vec::from_iter(Fuzzer::rounds(20).map(|mut fuzzer| damaged(&mut fuzzer)));
    let rounds = replies.len();
    let model = ScriptedModel::from_fn(move |request| match (request.system, request.messages) {
        ("Call.", [prompt]) => replies[prompt.text().parse::<usize>().unwrap()].clone(),
        _ => Answer::text("Done."),
    });
    let skills = Skills::new([Skill::new("tea", "Brews.", "Boil.").resource("é", "éé")]).unwrap();
    let builder = builder().agent::<Caller>().skills::<Caller>(skills).provider(InMemory::new());
    let world = World::new();
    let runtime = world.open(builder.model(model)).await;

    let mut successes = 0;
    for round in (0..rounds).map(|round| round.to_string()) {
        let outcome = runtime.run::<Caller>(RunRequest::new(&round).thread(&*round)).await.unwrap();
        let results = results(&runtime, &*round).await;
        assert_eq!((outcome.exit, results.len()), (Exit::Completed, valid.len()), "{round}");
        for result in results {
            let text = result.text();
            assert!(!text.contains("internal error") && !text.contains("unexpectedly"), "{round}");
            successes += usize::from(!result.is_error);
        }
    }
    assert!(successes > 40, "{successes}");
}
