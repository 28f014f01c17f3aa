use zeitlich::testing::{Answer, ScriptedModel};

use super::*;

/// Rejects its turn once the other calls have had their effects.
#[tool]
async fn reject(
    _files: &Files,
    _state: &State<Count>,
    gate: &Resource<Gate>,
) -> Result<(), ToolError> {
    while gate.arrivals() == 0 {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
    Err(ToolError::rewind("no"))
}

/// Ends the run.
#[tool]
async fn submit(name: String) -> ToolOutput {
    ToolOutput::text(name).ending_run()
}

subagent! {
    /// Waits.
    Idler { system: "Idle.", tools: [wait_at_gate], sandbox: Lab }
}

agent! {
    Guarded {
        system: "",
        tools: [count, leave_mark, reject, submit, gated],
        subagents: [Idler],
        state: Count,
        sandbox: Lab { checkpoint: latest },
    }
}

agent! { Unguarded { system: "", tools: [count, leave_mark, reject, gated], subagents: [Idler], state: Count, sandbox: Lab } }

/// One good turn, one that is rejected, and a look at what is left.
async fn rejected<A: zeitlich::agent::Agent>() -> Vec<String> {
    let set = Set::new();
    let work =
        |name: &str| Answer::call("count", json!({})).and_call("leave_mark", json!({"name": name}));
    let (gate, last) = (set.stage.gate.clone(), Answer::text("done"));
    let model = ScriptedModel::from_fn(move |request| match request.messages.len() {
        1 => work("good"),
        4 if gate.arrivals() == 0 => {
            let calls =
                work("bad").and_call("count", json!({})).and_call("gated", json!({"name": "x"}));
            calls
                .and_subagent("Idler", "Wait.")
                .and_call("reject", json!({}))
                .and_call("count", json!({}))
        }
        4 | 5 => work("again"),
        _ => last.clone(),
    });
    let model = model.when("Idle.", [Answer::call("wait_at_gate", json!({}))]);
    let runtime = set.stage.world.open(set.builder().agent::<A>().model(model)).await;
    let outcome = runtime.run::<A>(RunRequest::new("Go.").thread("t")).await.unwrap();
    assert_eq!(
        (&outcome.exit, outcome.turns, outcome.usage.output_tokens),
        (&Exit::Completed, 4, 25)
    );
    assert_eq!((Alive::listed(&set.lab, &outcome), set.ledger.lines().len()), (Alive::NOTHING, 0));
    let messages = runtime.thread("t").await.unwrap().messages;
    let notes = messages.iter().filter(|it| it.text().contains("is still there"));
    notes.map(|_| "told".to_owned()).chain(result_texts(&runtime, "t").await).collect()
}

#[tokio::test]
async fn a_rewind_takes_back_the_reply_its_results_and_the_state() {
    assert_eq!(rejected::<Unguarded>().await, ["told", "1", "[]", "2", "[bad good]"]);
}

#[tokio::test]
async fn with_a_checkpoint_the_files_go_back_too() {
    assert_eq!(rejected::<Guarded>().await, ["1", "[]", "2", "[good]"]);
}

#[tokio::test]
async fn a_tool_can_end_the_run_with_its_result() {
    let set = Set::new();
    let runtime = set.open::<Guarded>().await;
    let outcome = runtime
        .run::<Guarded>(play("r", [together([with("submit", "final"), bare("count")])]))
        .await
        .unwrap();
    assert_eq!((outcome.turns, outcome.into_output().unwrap().as_str()), (1, "final"));
    assert_eq!(result_texts(&runtime, "r").await, ["final", "1"]);
}
