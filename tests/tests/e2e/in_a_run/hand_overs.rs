//! An agent passes its conversation to another.

use zeitlich::testing::{Answer, ScriptedModel, Trial, crash_test};

use super::*;

agent! {
    /// Finds out what the customer wants.
    Triage { system: "You sort.", tools: [leave_mark], sandbox: Lab, hands_over_to: [Billing] }
    /// Handles money.
    Billing {
        system: "You bill.",
        tools: [gated, count, leave_mark],
        state: Count,
        sandbox: Lab,
        hands_over_to: [Triage],
    }
    Manager { system: "", subagents: [Billing] }
}

fn hand_over(agent: &str) -> Act {
    call("HandOver", json!({"agent": agent}))
}

#[tokio::test]
async fn the_new_agent_has_the_run_its_sandbox_and_the_next_message() {
    let set = Set::new();
    let first = set.open::<Triage>().await;
    let acts = [mark("a"), bare("count"), hand_over("Billing"), with("gated", "paid"), mark("b")];
    let waiting = first.run::<Triage>(play("r", acts)).await.unwrap();
    assert_eq!(waiting.handed_to.as_deref(), Some("Billing"));
    first.shut_down().await;

    let second = set.open::<Triage>().await;
    assert_eq!(rest(second.approve("r", &waiting.pending[0].id)).await.exit, Exit::Completed);
    let results = result_texts(&second, "r").await;
    assert!(results[1].starts_with("!there is no tool"), "{results:?}");
    assert_eq!(results[3..], ["paid", "[a]"]);

    let back = rest(second.chat::<Triage>("r", script([bare("count"), hand_over("Triage")]))).await;
    assert_eq!(back.handed_to.as_deref(), Some("Triage"));
    rest(second.chat::<Triage>("r", script([bare("count")]))).await;
    assert_eq!(json!(second.thread("r").await.unwrap().states()), json!({"Billing": 1}));
    assert_eq!(Alive::at(&set.lab), Alive::NOTHING);
}

#[tokio::test]
async fn only_a_listed_agent_can_take_over_and_a_rewind_undoes_it() {
    #[tool]
    async fn reject() -> Result<(), ToolError> {
        Err(ToolError::rewind("no"))
    }
    let asked = Mutex::new(0);
    let model = ScriptedModel::from_fn(move |request| {
        let mut asked = asked.lock().unwrap();
        *asked += 1;
        match *asked {
            1 => Answer::hand_over("Manager"),
            2 => Answer::hand_over("Billing").and_call("reject", json!({})),
            _ => Answer::text(request.system),
        }
    });
    let set = Set::new();
    let builder = set.builder().model(model).agent::<Triage>().tool::<Triage>(reject {});
    let runtime = set.stage.world.open(builder).await;
    let outcome = runtime.run::<Triage>(play("r", [])).await.unwrap();
    assert_eq!((outcome.text.as_str(), outcome.handed_to), ("You sort.", None));
    assert_eq!(runtime.thread("r").await.unwrap().handed_to, None);
    assert!(result_texts(&runtime, "r").await[0].contains("they are: Billing"));
}

#[tokio::test]
async fn an_agent_serves_as_a_subagent_and_hands_over_there() {
    let set = Set::new();
    let runtime = set.open::<Manager>().await;
    let task = ask("Billing", [mark("a"), hand_over("Triage"), mark("b"), say("sorted")]);
    runtime.run::<Manager>(play("r", [task])).await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["sorted"]);
    assert_eq!(sights_of_children(&runtime, "r").await, ["[] [a]"]);
    assert_eq!(Alive::at(&set.lab), Alive::NOTHING);
    assert!(runtime.start_named("Billing", "hi").await.is_err());
}

#[tokio::test]
async fn no_crash_undoes_a_hand_over() {
    let report = crash_test::<Triage>(async || {
        let model = ScriptedModel::from_fn(|request| match request.messages.len() {
            1 => Answer::hand_over("Billing"),
            _ => Answer::text(request.system),
        });
        Trial::new(Set::new().builder().model(model), "My bill is wrong.").then("And now?")
    });
    assert!(report.await.unwrap().unknown.is_empty());
}
