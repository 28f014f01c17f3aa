//! A tool or a system prompt stalls its run, and a tool's `?` takes any error.

use zeitlich::FailureKind;
use zeitlich::testing::{Answer, ScriptedModel};

use super::*;

#[tool(approval)]
async fn transfer(
    call: &CallContext,
    bank: &Resource<Gate>,
    ledger: &Resource<Ledger>,
) -> Result<(), ToolError> {
    ledger.add(call.idempotency_key());
    if bank.is_open() { Ok(()) } else { Err(ToolError::stall("the bank is down")) }
}

#[tool]
async fn stumble(name: String) -> Result<(), ToolError> {
    match name.as_str() {
        "anyhow" => Err(anyhow::anyhow!("no route").context("cannot call"))?,
        "shared" => Err(Box::<dyn std::error::Error + Send + Sync>::from("shared"))?,
        _ => Err(Box::<dyn std::error::Error>::from("local"))?,
    }
}

agent! {
    Teller { system: "", tools: [transfer, stumble] }
    Greeter {
        system: async |run, call| {
            tokio::task::yield_now().await;
            match call.borrow::<Resource<Gate>>()?.is_open() {
                true => Ok(format!("You greet in {}.", run.run_id())),
                false => Err(ToolError::new("the profile is out of reach")),
            }
        },
    }
}

#[tokio::test]
async fn a_stalled_call_is_made_again_with_its_key_and_its_approval() {
    let set = Set::new();
    let runtime = set.open::<Teller>().await;
    let waiting = runtime.run::<Teller>(play("r", [bare("transfer")])).await.unwrap();
    let exit = rest(runtime.approve("r", &waiting.pending[0].id)).await.exit;
    assert!(matches!(&exit, Exit::Stalled(it) if it.kind() == FailureKind::Tool), "{exit:?}");
    assert!(exit.to_string().contains("the bank is down"));

    set.stage.gate.open();
    assert_eq!(rest(runtime.resume("r")).await.exit, Exit::Completed);
    assert_eq!(result_texts(&runtime, "r").await, ["done"]);
    let [first, second] = &set.ledger.lines()[..] else { panic!() };
    assert_eq!(first, second);
}

#[tokio::test]
async fn boxed_errors_and_anyhow_s_reach_the_model() {
    let set = Set::new();
    let runtime = set.open::<Teller>().await;
    let acts = ["anyhow", "shared", "local"].map(|name| with("stumble", name));
    runtime.run::<Teller>(play("r", acts)).await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["!cannot call: no route", "!shared", "!local"]);
}

#[tokio::test]
async fn a_system_prompt_is_awaited_and_its_error_stalls_the_run() {
    let set = Set::new();
    let model = ScriptedModel::from_fn(|request| Answer::text(request.system));
    let runtime = set.stage.world.open(set.builder().model(model).agent::<Greeter>()).await;
    let exit = runtime.run::<Greeter>(play("r", [])).await.unwrap().exit;
    assert!(
        matches!(exit, Exit::Stalled(_)) && exit.to_string().contains("out of reach"),
        "{exit}"
    );
    set.stage.gate.open();
    assert_eq!(rest(runtime.resume("r")).await.text, "You greet in r.");
}
