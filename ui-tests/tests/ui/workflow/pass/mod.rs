//! What `#[workflow]` accepts. Compiling is the test, apart from what the macro finds.

use std::time::Duration;

use zeitlich::prelude::*;

mod bank {
    #[zeitlich::tool]
    pub(super) async fn pay(r#type: u8, _unused: Option<String>) -> std::io::Result<u8> {
        Ok(r#type)
    }
}

#[tool]
fn opaque() -> impl serde::Serialize {
    [1, 2]
}

#[tool(by_caller)]
fn confirm() {}

#[tool]
fn hidden() {}

agent! { Writer { system: "Write." } }

type FlowResult<T> = Result<T, FlowError>;

async fn helper(flow: &Flow) -> FlowResult<()> {
    flow.call("hidden", hidden::with()).await?;
    flow.signal("with-dash").await
}

#[workflow(tools = [hidden], signals = ["with-dash": (), other: u8], name = "all-forms", former_names = ["old"], budget = Budget::new().tokens(9))]
async fn all_forms(steps: &Flow, (count, text): (u8, String)) -> FlowResult<Option<u8>> {
    use bank::pay;

    #[derive(serde::Deserialize)]
    struct Local {
        number: u8,
    }

    helper(steps).await?;
    let _: serde_json::Value = steps.call("opaque", opaque::with()).await?;
    let _: String = steps.call("confirm", confirm::with()).await?;
    #[cfg(any())]
    steps.call("absent", absent::with()).await?;
    let local: Local = steps.signal("local").await?;
    let mut waiting = Vec::new();
    for number in 0..count {
        waiting.push(steps.call(number.to_string(), pay::with(local.number, None)));
    }
    for step in waiting {
        step.await?;
    }
    let mut last = None;
    for round in ["a", "b"] {
        if let Some(step) = last.take() {
            let () = Box::pin(step).await?;
        }
        last = Some(steps.sleep(round, Duration::ZERO));
    }
    let write = async |name: &str| steps.agent::<Writer>(name, &text).await;
    println!("{}", write("first").await?.parse::<u8>()? + async { 1 }.await);
    let late: Option<u8> = steps.signal("late").within(Duration::ZERO).await?;
    Ok(late)
}

#[test]
fn the_tools_and_children_that_the_body_names_are_registered() {
    let program = Runtime::builder().workflow::<all_forms>().describe().unwrap();
    let found = program.agent("old").unwrap();
    let tools = Vec::from_iter(found.tools.iter().map(|tool| tool.name()));
    assert_eq!(tools, ["hidden", "opaque", "confirm", "pay", "Subagent"]);
    assert!(found.is_workflow && found.subagents == ["Writer"]);
}

struct Desk<'a>(&'a Flow);

impl<'a> Desk<'a> {
    async fn open(flow: &'a Flow) -> Result<Self, FlowError> {
        flow.now("opened").await.map(|_| Self(flow))
    }

    async fn count(&self) -> Result<u32, FlowError> {
        self.0.call("count", generation::with(1)).await
    }
}

#[tool]
async fn generation(r#gen: u32) -> u32 {
    r#gen
}

/// An awaited value may hold the flow.
#[workflow(tools = [generation])]
async fn through_a_helper(flow: &Flow) -> Result<u32, FlowError> {
    let desk = Desk::open(flow).await?;
    desk.count().await
}
