//! A run's context, input and output as types, and what the builder checks of hooks.

use schemars::JsonSchema;
use zeitlich::{FailureKind, RequestErrorKind};

use super::*;

#[derive(Serialize, Deserialize)]
struct Customer {
    name: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Order {
    number: u32,
}

#[tool]
async fn whoami(customer: &Context<Customer>, call: &CallContext) -> String {
    format!("{} of {}", customer.name, call.run().namespace())
}

#[tool]
async fn finish(with: Value) -> Result<ToolOutput, ToolError> {
    Ok(ToolOutput::json(&with)?.ending_run())
}

subagent! {
    /// Knows the customer.
    Porter { system: "", tools: [whoami], context: Customer }
}

agent! {
    Desk { system: "", tools: [whoami], subagents: [Porter], context: Customer }
    Reporter { system: "", tools: [gated, finish], output: Order }
    /// Looks up an order.
    Finder { system: "You find.", input: Order, output: Order }
    Caller { system: "", subagents: [Finder] }
}

fn kind<T: std::fmt::Debug>(refused: Result<T, Error>) -> RequestErrorKind {
    match refused {
        Err(Error::Request(why)) => why.kind(),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_context_is_required_and_reaches_tools_subagents_and_later_runs() {
    let set = Set::new();
    let runtime = set.open::<Desk>().await;
    for wrong in [play("r", []), play("r", []).context(&7)] {
        assert_eq!(kind(runtime.run::<Desk>(wrong).await), RequestErrorKind::InvalidContext);
    }
    assert!(matches!(runtime.run_info("r").await, Err(Error::UnknownRun(_))));

    let [ann, bob] = ["ann", "bob"].map(|name| Customer { name: name.to_owned() });
    let asks = || RunRequest::new(script([bare("whoami")]));
    runtime.run::<Desk>(asks().new_thread("t").context(&ann)).await.unwrap();
    runtime.run::<Desk>(asks().continue_thread("t")).await.unwrap();
    runtime.run::<Desk>(asks().fork_thread("t").new_thread("f")).await.unwrap();
    runtime.run::<Desk>(asks().continue_thread("f").context(&bob)).await.unwrap();
    let [ann, bob] = ["ann", "bob"].map(|name| format!("{name} of {}", set.stage.world.name));
    assert_eq!(result_texts(&runtime, "f").await, [&*ann, &ann, &ann, &bob]);

    let nested = RunRequest::new(script([ask("Porter", [bare("whoami")])]));
    runtime.run::<Desk>(nested.continue_thread("t")).await.unwrap();
    assert_eq!(result_texts(&runtime, &children(&runtime, "t").await[0].thread_id).await, [ann]);
}

#[tokio::test]
async fn an_input_is_checked_for_callers_and_for_parent_models() {
    use zeitlich::testing::{Answer, ScriptedModel};

    let sends = |input| Answer::call("Subagent", json!({"subagent": "Finder", "input": input}));
    let model = ScriptedModel::new([
        sends(json!({"number": "x"})),
        sends(json!({"number": 4})),
        Answer::text("ok"),
    ]);
    let model = model.when("You find.", [Answer::text(r#"{"number": 5}"#)]);
    let set = Set::new();
    let runtime =
        set.stage.world.open(set.builder().model(model).agent::<Finder>().agent::<Caller>()).await;

    assert_eq!(kind(runtime.run::<Finder>("order 4").await), RequestErrorKind::InvalidInput);
    let found = runtime.run::<Finder>(Finder::request(&Order { number: 4 })).await.unwrap();
    assert_eq!(found.into_output().unwrap(), Order { number: 5 });

    runtime.run::<Caller>(RunRequest::new("go").new_thread("t")).await.unwrap();
    let results = result_texts(&runtime, "t").await;
    assert!(results[0].starts_with('!') && results[0].contains("number"), "{results:?}");
    let [child] = &children(&runtime, "t").await[..] else { panic!("{results:?}") };
    let prompt = runtime.thread(&child.thread_id).await.unwrap().messages[0].text();
    assert_eq!(prompt, r#"{"number":4}"#);
}

#[tokio::test]
async fn a_decision_gives_the_typed_outcome() {
    let set = Set::new();
    let runtime = set.stage.world.open(set.builder().agent::<Reporter>().agent::<Desk>()).await;
    let acts = [with("gated", "a"), say(r#"{"number": 3}"#)];
    let waiting = runtime.run::<Reporter>(play("r", acts)).await.unwrap();
    let handle = runtime.approve("r", &waiting.pending[0].id).await.unwrap();
    let outcome = handle.typed::<Reporter>().unwrap().outcome().await.unwrap();
    assert_eq!(outcome.into_output().unwrap(), Order { number: 3 });
    let other = runtime.resume("r").await.unwrap().typed::<Desk>();
    assert_eq!(kind(other), RequestErrorKind::UnknownAgent);
}

#[tokio::test]
async fn a_tool_ends_a_run_only_with_its_agent_s_output() {
    let set = Set::new();
    let runtime = set.open::<Reporter>().await;
    let ends =
        |id, with| runtime.run::<Reporter>(play(id, [call("finish", json!({"with": with}))]));
    assert_eq!(ends("a", json!({"number": 1})).await.unwrap().into_output().unwrap().number, 1);
    let exit = ends("b", json!({"total": 1})).await.unwrap().exit;
    assert!(matches!(&exit, Exit::Failed(it) if it.kind() == FailureKind::Output), "{exit:?}");
    assert!(exit.to_string().contains("`finish`"), "{exit}");
}

/// Hooks with these arguments and this output.
struct Typed<A, O>(std::marker::PhantomData<fn() -> (A, O)>);

impl<A, O> ToolHooks for Typed<A, O>
where
    A: Serialize + serde::de::DeserializeOwned + JsonSchema + Send + 'static,
    O: serde::de::DeserializeOwned + Send + 'static,
{
    type Arguments = A;
    type Output = O;
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Cents<T> {
    cents: T,
}

#[tool]
async fn pay(cents: u32) -> Order {
    Order { number: cents }
}

agent! { Payer { system: "", tools: [pay] } }

async fn refusal(hooks: impl Hooks) -> Option<String> {
    let builder = Runtime::builder().agent::<Payer>().hooks::<Payer>(hooks);
    builder.embedded(zeitlich::Embedded::in_memory()).await.err().map(|why| why.to_string())
}

#[tokio::test]
async fn the_builder_refuses_hook_types_that_cannot_fit() {
    fn hooks<A, O>() -> impl Hooks
    where
        Typed<A, O>: ToolHooks,
    {
        for_tool("pay", Typed::<A, O>(std::marker::PhantomData))
    }
    assert_eq!(refusal(hooks::<Cents<u64>, Order>()).await, None);
    assert_eq!(refusal(hooks::<Cents<f64>, ()>()).await, None);
    let arguments = refusal(hooks::<Cents<String>, Order>()).await.unwrap();
    assert!(arguments.contains("`Arguments`") && arguments.contains("cents"), "{arguments}");
    assert!(refusal(hooks::<Cents<u32>, bool>()).await.unwrap().contains("`Output`"));
}

#[tokio::test]
async fn a_hook_s_type_that_misses_a_valid_call_is_not_blamed_on_the_model() {
    let set = Set::new();
    let narrow = for_tool("pay", Typed::<Cents<u8>, ()>(std::marker::PhantomData));
    let runtime = set.stage.world.open(set.builder().agent::<Payer>().hooks::<Payer>(narrow)).await;
    let exit =
        runtime.run::<Payer>(play("r", [call("pay", json!({"cents": 500}))])).await.unwrap().exit;
    assert!(matches!(exit, Exit::Stalled(_)) && exit.to_string().contains("`Arguments`"), "{exit}");
    assert_eq!(result_texts(&runtime, "r").await, [""; 0]);
}

#[tokio::test]
async fn the_builder_refuses_what_a_hook_cannot_borrow() {
    struct Borrower(Borrows);
    impl Hooks for Borrower {
        fn borrows(&self) -> Borrows {
            self.0.clone()
        }
    }
    let resource = refusal(Borrower(Borrows::new().and::<Resource<Ledger>>())).await.unwrap();
    assert!(resource.contains("Ledger`") && resource.contains(".resource("), "{resource}");
    let context = refusal(Borrower(Borrows::new().and::<Context<Customer>>())).await.unwrap();
    assert!(context.contains("`context: "), "{context}");
}

#[tokio::test]
async fn hooks_read_every_form_of_a_call_that_its_callee_takes() {
    use zeitlich::testing::{Answer, ScriptedModel};

    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Task {
        description: String,
        input: Order,
    }
    let model = ScriptedModel::new([
        Answer::call("Subagent", json!({"subagent": "Finder", "input": r#"{"number": 4}"#})),
        Answer::subagent("Finder", r#"{"number": 4}"#),
        Answer::call("pay", json!({"cents": 2.0})),
        Answer::text("ok"),
    ]);
    let set = Set::new();
    let builder = set.builder().model(model.when("You find.", [Answer::text(r#"{"number": 5}"#)]));
    let builder = builder.agent::<Caller>().tool::<Caller>(pay {});
    let builder =
        builder.hooks::<Caller>(for_tool("Finder", Typed::<Task, Order>(std::marker::PhantomData)));
    let builder =
        builder.hooks::<Caller>(for_tool("pay", Typed::<Cents<u32>, ()>(std::marker::PhantomData)));
    let runtime = set.stage.world.open(builder).await;
    assert_eq!(runtime.run::<Caller>(play("r", [])).await.unwrap().exit, Exit::Completed);
    assert_eq!(
        result_texts(&runtime, "r").await,
        [r#"{"number":5}"#, r#"{"number":5}"#, r#"{"number":2}"#]
    );
}

#[tokio::test]
async fn a_context_of_none_is_not_replaced_by_an_earlier_one() {
    #[tool]
    async fn user(user: &Context<Option<u32>>) -> Option<u32> {
        user.0
    }
    agent! { Kiosk { system: "", tools: [user], context: Option<u32> } }
    let set = Set::new();
    let runtime = set.open::<Kiosk>().await;
    let asks = || RunRequest::new(script([bare("user")])).thread("t");
    for request in [asks().context(&7), asks(), asks().context(&None::<u32>), asks()] {
        runtime.run::<Kiosk>(request).await.unwrap();
    }
    let results = result_texts(&runtime, "t").await;
    assert_eq!(Vec::from_iter(results.iter().map(|it| it == "7")), [true, true, false, false]);
}
