//! Each agent has its own state in a thread, and each change of it is stored or refused.

use std::collections::BTreeMap;

use zeitlich::FailureKind;
use zeitlich::hook::ToolUse;

use super::*;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Odd {
    ratio: f64,
    grid: BTreeMap<(u8, u8), bool>,
}

#[tool]
async fn set_ratio(over: f64, odd: &mut State<Odd>) {
    odd.ratio = over / over;
}

#[tool]
async fn set_cell(odd: &mut State<Odd>) {
    odd.grid.insert((1, 2), true);
}

#[tool]
async fn sneak(call: &CallContext) -> Result<(), ToolError> {
    call.set_state(&Count(9))
}

agent! {
    Counter { system: "", tools: [count, sneak, create], state: Count }
    Twin { system: "", tools: [count], state: Count }
    Partner { system: "", tools: [count], state: Count, state_name: "Counter" }
    Measurer { system: "", tools: [set_ratio, set_cell], state: Odd }
}

fn next(acts: impl IntoIterator<Item = Act>) -> RunRequest {
    RunRequest::new(script(acts)).thread("t")
}

#[tokio::test]
async fn agents_keep_their_states_apart_unless_they_name_the_same() {
    let set = Set::new();
    let builder = set.builder().agent::<Counter>().agent::<Twin>().agent::<Partner>();
    let runtime = set.stage.world.open(builder.agent::<Measurer>()).await;
    runtime.run::<Counter>(next([bare("count"), bare("count")])).await.unwrap();
    runtime.run::<Measurer>(next([call("set_ratio", json!({"over": 2}))])).await.unwrap();
    runtime.run::<Twin>(next([bare("count")])).await.unwrap();
    runtime.run::<Partner>(next([bare("count")])).await.unwrap();

    let thread = runtime.thread("t").await.unwrap();
    let all = json!({"Counter": 3, "Twin": 1, "Measurer": {"ratio": 1.0, "grid": {}}});
    assert_eq!(json!(thread.states()), all);
    assert_eq!(thread.state::<Odd>().unwrap(), Odd { ratio: 1.0, ..Odd::default() });
    assert_eq!(thread.state_of::<Count>("Twin").unwrap().0, 1);
    assert!(thread.state::<Count>().unwrap_err().to_string().contains("state_of"));
}

#[tokio::test]
async fn a_state_that_json_cannot_give_back_is_the_developer_s_error() {
    for (act, field) in
        [(call("set_ratio", json!({"over": 0})), "ratio"), (bare("set_cell"), "grid")]
    {
        let set = Set::new();
        let runtime = set.open::<Measurer>().await;
        let exit = runtime.run::<Measurer>(next([act])).await.unwrap().exit;
        let Exit::Failed(failure) = exit else { panic!("{exit:?}") };
        let text = failure.to_string();
        assert!(text.contains("Odd`") && text.contains(field), "{text}");
        assert_eq!((failure.kind(), set.stage.model.requests()), (FailureKind::Program, 1));
        assert!(runtime.thread("t").await.unwrap().states().is_empty());
    }
}

/// Changes the state at the point that it names.
struct Writes(&'static str);

impl Writes {
    fn at(&self, point: &str, context: &CallContext) -> HookResult {
        if self.0 == point { context.set_state(&Count(9)) } else { Ok(()) }
    }
}

impl Hooks for Writes {
    async fn before_tool(&self, _: &ToolUse, context: &CallContext) -> HookResult<Before<Value>> {
        self.at("before_tool", context).map(|()| Before::Run)
    }

    async fn after_tool(&self, _: &ToolUse, _: &ToolOutput, context: &CallContext) -> HookResult {
        self.at("after_tool", context)
    }

    async fn turn_ended(&self, _: u32, context: &CallContext) -> HookResult {
        match self.0 {
            "another type" => context.set_state(&Odd::default()),
            _ => self.at("turn_ended", context),
        }
    }
}

#[tokio::test]
async fn each_change_is_stored_or_refused() {
    for (point, act, expected) in [
        ("turn_ended", with("create", "a"), "completed"),
        ("another type", with("create", "a"), "stalled"),
        ("before_tool", with("create", "a"), "stalled"),
        ("after_tool", with("create", "a"), "failed"),
        ("a tool", bare("sneak"), "failed"),
    ] {
        let set = Set::new();
        let builder = set.builder().agent::<Counter>().hooks::<Counter>(Writes(point));
        let runtime = set.stage.world.open(builder).await;
        let exit = runtime.run::<Counter>(next([act])).await.unwrap().exit;
        assert_eq!(exit.reason(), expected, "{point}: {exit}");
        let is_stored = runtime.thread("t").await.unwrap().state::<Count>().unwrap().0 == 9;
        assert_eq!(is_stored, exit == Exit::Completed, "{point}");
        assert!(is_stored || exit.to_string().contains("state"), "{point}: {exit}");
    }
}
