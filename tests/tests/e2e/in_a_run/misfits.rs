//! What an earlier build stored no longer fits: the run stalls, loses nothing, and `check` foresees it.

use zeitlich::agent::Agent;
use zeitlich::{FailureKind, ProblemKind, RequestErrorKind};

use super::*;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Till {
    euros: u32,
    note: String,
}

#[derive(Serialize, Deserialize)]
struct Customer {
    id: u32,
}

/// Changes the state.
#[tool]
async fn fill(till: &mut State<Till>) {
    **till = Till { euros: 5, note: "by card".to_owned() };
}

/// Has an effect, once it is approved.
#[tool(approval)]
async fn refund(name: String, till: &State<Till>, ledger: &Resource<Ledger>) {
    ledger.add(format!("{name} {}", till.euros));
}

subagent! {
    /// Pays.
    Payer { system: "", tools: [fill, refund], state: Till }
}

agent! { Desk { system: "", tools: [fill, refund], subagents: [Payer], state: Till, context: Customer } }

/// Later builds, each with one change.
mod later {
    use super::*;

    #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Cents {
        pub cents: u32,
        pub note: String,
    }

    impl From<Till> for Cents {
        fn from(Till { euros, note }: Till) -> Self {
            Self { cents: euros * 100, note }
        }
    }

    #[derive(Default, Serialize, Deserialize)]
    pub struct NoNote {
        euros: u32,
    }

    /// Its field was renamed, and would be empty.
    #[derive(Serialize, Deserialize)]
    pub struct Named {
        number: Option<u32>,
    }

    #[tool(approval, name = "refund")]
    async fn refund_cents(name: String, till: &mut State<Cents>, ledger: &Resource<Ledger>) {
        ledger.add(format!("{name} {}", std::mem::take(&mut till.cents)));
    }

    #[tool(approval, name = "refund")]
    async fn stateless(name: String, ledger: &Resource<Ledger>) {
        ledger.add(name);
    }

    #[tool(approval, name = "refund")]
    async fn with_reason(name: String, reason: String, ledger: &Resource<Ledger>) {
        ledger.add(name + &reason);
    }

    #[tool(approval, former_names = ["refund"])]
    async fn pay_back(name: String, till: &State<Till>, ledger: &Resource<Ledger>) {
        refund(name, till, ledger).await;
    }

    subagent! {
        /// Pays.
        pub Cashier { system: "", tools: [pay_back], state: Till, former_names: ["Payer"] }
        /// Pays.
        pub CentPayer { name: "Payer", system: "", tools: [refund_cents], state: Cents }
    }

    agent! {
        pub OtherField { name: "Desk", system: "", tools: [refund_cents], state: Cents }
        pub FewerFields { name: "Desk", system: "", tools: [stateless], state: NoNote }
        pub OtherArguments { name: "Desk", system: "", tools: [with_reason], state: Till }
        pub OtherContext { name: "Desk", system: "", tools: [refund], state: Till, context: Named }
        pub NoTool { name: "Desk", system: "", state: Till }
        pub OtherChild { name: "Desk", system: "", subagents: [CentPayer] }
        pub Migrating { name: "Desk", system: "", tools: [refund_cents], state: Cents, former_states: [Till] }
        pub Counter { system: "", tools: [pay_back], subagents: [Cashier], state: Till, former_names: ["Desk"] }
        pub Stranger { system: "" }
        pub OtherModel { name: "Desk", system: "", tools: [refund], state: Till, model: "large" }
    }
}

fn acts() -> [Act; 2] {
    [bare("fill"), with("refund", "ann")]
}

impl Set {
    /// Leaves the run `r` waiting, and gives its item.
    async fn leave_waiting(&self, acts: impl IntoIterator<Item = Act>) -> String {
        let first = self.open::<Desk>().await;
        let waiting = first.run::<Desk>(play("r", acts).context(&Customer { id: 7 })).await;
        first.shut_down().await;
        waiting.unwrap().pending[0].id.clone()
    }

    async fn problems<A: Agent>(&self) -> Vec<(ProblemKind, String)> {
        let world = &self.stage.world;
        let runtime = world.reader(self.builder().agent::<A>()).await;
        let (mut check, mut found) = (runtime.check().await.unwrap(), Vec::new());
        while let Some(problem) = check.next_problem().await.unwrap() {
            // Other tests use the same Redis.
            if problem.namespace == world.name {
                found.push((problem.kind, problem.to_string()));
            }
        }
        found
    }

    async fn stall<A: Agent>(&self, item: &str) -> (Runtime, zeitlich::Failure) {
        let runtime = self.open::<A>().await;
        match rest(runtime.approve("r", item)).await.exit {
            Exit::Stalled(failure) => (runtime, failure),
            other => panic!("{other:?}"),
        }
    }
}

async fn stalls_until_a_rollback<A: Agent>(acts: Vec<Act>, kind: ProblemKind, words: &[&str]) {
    let set = Set::new();
    let item = set.leave_waiting(acts).await;
    assert_eq!(set.problems::<Desk>().await, []);
    let foreseen = set.problems::<A>().await;
    assert_eq!(Vec::from_iter(foreseen.iter().map(|it| it.0)), [kind], "{foreseen:?}");

    let requests = set.stage.model.requests();
    let (second, failure) = set.stall::<A>(&item).await;
    second.shut_down().await;
    for text in [&failure.to_string(), &foreseen[0].1] {
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
    }
    assert_eq!((set.ledger.lines().len(), set.stage.model.requests()), (0, requests));

    assert_eq!(rest(set.open::<Desk>().await.resume("r")).await.exit, Exit::Completed);
    assert_eq!(set.ledger.lines(), ["ann 5"]);
}

#[tokio::test]
async fn a_state_with_another_field_stalls() {
    let words = ["Cents`", "missing field `cents`", "former_states"];
    stalls_until_a_rollback::<later::OtherField>(acts().into(), ProblemKind::State, &words).await;
}

#[tokio::test]
async fn a_state_that_would_drop_a_field_stalls() {
    let words = ["NoNote`", "`note`"];
    stalls_until_a_rollback::<later::FewerFields>(acts().into(), ProblemKind::State, &words).await;
}

#[tokio::test]
async fn a_subagent_s_state_stalls_its_root() {
    let acts = vec![ask("Payer", acts())];
    stalls_until_a_rollback::<later::OtherChild>(acts, ProblemKind::State, &["`cents`"]).await;
}

#[tokio::test]
async fn a_new_required_argument_stalls() {
    let (kind, words) = (ProblemKind::Arguments, ["`refund`", "`reason`"]);
    stalls_until_a_rollback::<later::OtherArguments>(acts().into(), kind, &words).await;
}

#[tokio::test]
async fn another_context_stalls() {
    let (kind, words) = (ProblemKind::Context, ["Named`", "`id`"]);
    stalls_until_a_rollback::<later::OtherContext>(acts().into(), kind, &words).await;
}

#[tokio::test]
async fn a_missing_tool_stalls() {
    let words = ["`refund`", "former_names"];
    stalls_until_a_rollback::<later::NoTool>(acts().into(), ProblemKind::Tool, &words).await;
}

#[tokio::test]
async fn a_check_names_a_missing_agent_and_a_missing_model() {
    let set = Set::new();
    set.leave_waiting(acts()).await;
    let [(ProblemKind::Agent, agent)] = &set.problems::<later::Stranger>().await[..] else {
        panic!()
    };
    assert!(agent.contains("run `r`") && agent.contains("`Desk`"), "{agent}");
    let [(ProblemKind::Model, model)] = &set.problems::<later::OtherModel>().await[..] else {
        panic!()
    };
    assert!(model.contains("`large`"), "{model}");
}

#[tokio::test]
async fn a_check_names_a_missing_provider() {
    agent! {
        Boxed { name: "Desk", system: "", tools: [gated], sandbox: Lab }
        Unboxed { name: "Desk", system: "", tools: [gated] }
    }
    let set = Set::new();
    let first = set.open::<Boxed>().await;
    first.run::<Boxed>(play("r", [with("gated", "a")])).await.unwrap();
    first.shut_down().await;

    let world = &set.stage.world;
    let builder = set.stage.builder().resource(set.ledger.clone()).agent::<Unboxed>();
    let mut check = world.reader(builder).await.check().await.unwrap();
    let problem = loop {
        match check.next_problem().await.unwrap().unwrap() {
            own if own.namespace == world.name => break own,
            _ => {}
        }
    };
    assert_eq!((problem.kind, problem.run_id), (ProblemKind::Provider, Some("r".into())));
}

#[tokio::test]
async fn a_former_state_is_converted() {
    let set = Set::new();
    let item = set.leave_waiting(acts()).await;
    assert_eq!(set.problems::<later::Migrating>().await, []);
    let second = set.open::<later::Migrating>().await;
    let state = async || second.thread("r").await.unwrap().state::<later::Cents>().unwrap();
    assert_eq!(state().await.cents, 500);

    assert_eq!(rest(second.approve("r", &item)).await.exit, Exit::Completed);
    assert_eq!(set.ledger.lines(), ["ann 500"]);
    assert_eq!(state().await, later::Cents { cents: 0, note: "by card".to_owned() });
}

#[tokio::test]
async fn agents_subagents_and_tools_are_found_by_their_former_names() {
    for acts in [acts().into(), vec![ask("Payer", acts())]] {
        let set = Set::new();
        let item = set.leave_waiting(acts).await;
        assert_eq!(set.problems::<later::Counter>().await, []);
        let second = set.open::<later::Counter>().await;
        assert_eq!(rest(second.approve("r", &item)).await.exit, Exit::Completed);
        assert_eq!(set.ledger.lines(), ["ann 5"]);
    }
}

#[tokio::test]
async fn a_repaired_state_lets_a_stalled_run_go_on() {
    let set = Set::new();
    let item = set.leave_waiting(acts()).await;
    let (second, failure) = set.stall::<later::OtherField>(&item).await;
    assert_eq!(failure.kind(), FailureKind::Misfit);
    let stored = second.thread("r").await.unwrap().states();
    assert_eq!(json!(stored), json!({"Desk": {"euros": 5, "note": "by card"}}));

    let repair = async |state: Value| {
        second.repair_states("r", |all| drop(all.insert("Desk".to_owned(), state.clone()))).await
    };
    let refused = repair(json!({"cents": "many"})).await.unwrap_err();
    assert!(matches!(&refused, Error::Request(it) if it.kind() == RequestErrorKind::InvalidState));
    repair(json!({"cents": 450, "note": ""})).await.unwrap();

    assert_eq!(rest(second.resume("r")).await.exit, Exit::Completed);
    assert_eq!(set.ledger.lines(), ["ann 450"]);
}

#[tokio::test]
async fn a_thread_whose_run_has_ended_is_checked_and_stalls_its_next_run() {
    let set = Set::new();
    let first = set.open::<Desk>().await;
    first.run::<Desk>(play("t", [bare("fill")]).context(&Customer { id: 7 })).await.unwrap();
    first.shut_down().await;
    let [(ProblemKind::State, _)] = set.problems::<later::OtherField>().await[..] else { panic!() };

    let second = set.open::<later::OtherField>().await;
    let next = RunRequest::new(script([])).continue_thread("t");
    let exit = second.run::<later::OtherField>(next).await.unwrap().exit;
    assert!(matches!(&exit, Exit::Stalled(it) if it.kind() == FailureKind::Misfit), "{exit:?}");
}

#[tokio::test]
async fn arguments_that_never_fitted_are_the_model_s_mistake_and_nobody_is_asked() {
    let set = Set::new();
    let runtime = set.open::<Desk>().await;
    let request = play("r", [call("refund", json!({}))]).context(&Customer { id: 7 });
    assert_eq!(runtime.run::<Desk>(request).await.unwrap().exit, Exit::Completed);
    assert!(result_texts(&runtime, "r").await[0].starts_with('!'));
}

#[tokio::test]
async fn a_rollback_after_a_rename_finds_the_state() {
    #[tool(approval, former_names = ["refund"])]
    async fn empty(name: String, till: &mut State<Till>) {
        **till = Till { euros: 2, note: name };
    }
    agent! { Renamed { system: "", tools: [empty], state: Till, former_names: ["Desk"] } }
    let set = Set::new();
    let item =
        set.leave_waiting([bare("fill"), with("refund", "ann"), with("refund", "bob")]).await;
    let second = set.open::<Renamed>().await;
    let waiting = rest(second.approve("r", &item)).await;
    second.shut_down().await;

    rest(set.open::<Desk>().await.approve("r", &waiting.pending[0].id)).await;
    assert_eq!(set.ledger.lines(), ["bob 2"]);
}

#[tokio::test]
async fn a_parent_that_no_longer_fits_stalls_before_its_hooks_see_a_child_s_result() {
    struct Reads;
    impl Hooks for Reads {
        async fn after_tool(
            &self,
            _: &zeitlich::hook::ToolUse,
            _: &ToolOutput,
            call: &CallContext,
        ) -> HookResult {
            call.state::<later::Cents>().map(drop)
        }
    }
    agent! { Parent { name: "Desk", system: "", subagents: [Payer], state: later::Cents, hooks: [Reads] } }
    let set = Set::new();
    let item = set.leave_waiting([bare("fill"), ask("Payer", acts())]).await;
    set.stall::<Parent>(&item).await.0.shut_down().await;
    assert_eq!(rest(set.open::<Desk>().await.resume("r")).await.exit, Exit::Completed);
    assert_eq!(set.ledger.lines(), ["ann 5"]);
}
