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
    odd.ratio = 2.0 / over;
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
    Sharer { name: "Twin", system: "", tools: [count], state: Count, state_name: "Counter" }
    Renamed { system: "", tools: [count], state: Count, former_names: ["Twin"] }
    Merged { system: "", tools: [count], state: Count, former_names: ["Counter", "Twin"] }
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

impl Set {
    /// Counts once in a build that has only this agent, and gives the thread's states.
    async fn count_as<A: zeitlich::agent::Agent>(&self) -> (Exit, Value) {
        let runtime = self.open::<A>().await;
        let exit = runtime.run::<A>(next([bare("count")])).await.unwrap().exit;
        let states = json!(runtime.thread("t").await.unwrap().states());
        runtime.shut_down().await;
        (exit, states)
    }
}

#[tokio::test]
async fn a_state_has_one_copy_through_deploys_and_rollbacks() {
    let set = Set::new();
    set.count_as::<Twin>().await;
    set.count_as::<Renamed>().await;
    assert_eq!(set.count_as::<Twin>().await, (Exit::Completed, json!({"Twin": 3})));

    let runtime = set.open::<Renamed>().await;
    let repair = async |name: &str| {
        runtime.repair_states("t", |all| drop(all.insert(name.to_owned(), json!(1)))).await
    };
    assert!(repair("Renmaed").await.unwrap_err().to_string().contains("`Renmaed`"));
    repair("Renamed").await.unwrap();
    assert_eq!(json!(runtime.thread("t").await.unwrap().states()), json!({"Twin": 1}));
    runtime.shut_down().await;

    // A shared state outlasts the agent that first had it.
    set.count_as::<Sharer>().await;
    assert_eq!(set.count_as::<Partner>().await, (Exit::Completed, json!({"Counter": 3})));
    assert!(matches!(set.count_as::<Twin>().await.0, Exit::Stalled(_)));
}

#[tokio::test]
async fn an_agent_that_seems_renamed_does_not_begin_again() {
    let set = Set::new();
    set.count_as::<Twin>().await;
    let (exit, states) = set.count_as::<Counter>().await;
    assert!(matches!(&exit, Exit::Stalled(why) if why.to_string().contains("`Twin`")), "{exit}");
    assert_eq!(states, json!({"Twin": 1}));
}

#[tokio::test]
async fn two_states_that_have_become_one_wait_to_be_merged() {
    let set = Set::new();
    let apart = set.stage.world.open(set.builder().agent::<Counter>().agent::<Twin>()).await;
    apart.run::<Counter>(next([bare("count")])).await.unwrap();
    apart.run::<Twin>(next([bare("count")])).await.unwrap();
    apart.shut_down().await;

    let (exit, states) = set.count_as::<Sharer>().await;
    assert!(matches!(&exit, Exit::Stalled(why) if why.to_string().contains("merge")), "{exit}");
    assert_eq!(states, json!({"Counter": 1, "Twin": 1}));

    let merged = set.open::<Merged>().await;
    merged.repair_states("t", |all| drop(all.insert("Merged".to_owned(), json!(2)))).await.unwrap();
    assert_eq!(json!(merged.thread("t").await.unwrap().states()), json!({"Counter": 2}));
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
