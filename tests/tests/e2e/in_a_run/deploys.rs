//! A new version of the program takes over a run that waits.

use super::*;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Old {
    visits: u32,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct New {
    visits: u32,
    label: Option<String>,
}

/// Changes the state.
#[tool]
async fn visit(state: &mut State<Old>) {
    state.visits += 1;
}

/// Changes the field that the new version added.
#[tool]
async fn label(name: String, state: &mut State<New>) {
    state.label = Some(name);
}

agent! { First { name: "Desk", system: "Old.", tools: [create, gated, visit], state: Old } }
agent! { Second { name: "Desk", system: "New.", tools: [create, gated, label], state: New } }

#[tokio::test]
async fn a_waiting_run_goes_on_with_a_new_prompt_tool_and_state_field() {
    let set = Set::new();
    let first = set.open::<First>().await;
    let calls = together([bare("visit"), with("create", "a"), with("gated", "b")]);
    let waiting = first.run::<First>(play("r", [calls, with("label", "c")])).await.unwrap();
    first.shut_down().await;

    let second = set.open::<Second>().await;
    assert_eq!(rest(second.approve("r", &waiting.pending[0].id)).await.exit, Exit::Completed);
    assert_eq!(set.ledger.lines(), ["a", "b"]);
    assert_eq!(set.stage.model.requests(), 3);
    let state: New = second.thread("r").await.unwrap().state().unwrap();
    assert_eq!(state, New { visits: 1, label: Some("c".to_owned()) });
}
