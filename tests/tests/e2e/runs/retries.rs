//! A tool's retry policy comes before its agent's, and that before the runtime's.

use serde_json::json;
use zeitlich::testing::Answer;
use zeitlich::{Error, RetryPolicy};
use zeitlich_tests::{World, builder};

use super::*;

/// Is always busy.
#[tool]
async fn knock(ledger: &Resource<Ledger>) -> Result<(), ToolError> {
    ledger.add("knock");
    Err(ToolError::transient("busy"))
}

/// Is always busy too.
#[tool]
async fn ring(ledger: &Resource<Ledger>) -> Result<(), ToolError> {
    ledger.add("ring");
    Err(ToolError::transient("busy"))
}

agent! { Patient { system: "", tools: [knock, ring] } }
agent! { Ordinary { system: "", tools: [knock, ring] } }

fn attempts(most: u32) -> RetryPolicy {
    RetryPolicy::new().attempts(most).waits(Duration::from_millis(1), Duration::from_millis(1))
}

#[tokio::test]
async fn the_nearest_policy_holds_for_tools_and_the_model() {
    for (agent, knocks_and_requests) in [("Patient", 5), ("Ordinary", 3)] {
        let calls = Answer::call("knock", json!({})).and_call("ring", json!({}));
        let model = ScriptedModel::new([calls, Answer::error(error(ModelErrorKind::Transient))]);
        let (world, ledger) = (World::new(), Ledger::default());
        let builder = builder()
            .agent::<Patient>()
            .agent::<Ordinary>()
            .agent_retry::<Patient>(attempts(5))
            .tool_retry("ring", attempts(2));
        let runtime = world.open(builder.model(model.clone()).resource(ledger.clone())).await;
        runtime.start_named(agent, named("r")).await.unwrap().outcome().await.unwrap();

        let count = |tool| ledger.lines().iter().filter(|line| *line == tool).count();
        assert_eq!([count("knock"), model.requests() - 1], [knocks_and_requests; 2], "{agent}");
        assert_eq!(count("ring"), 2, "{agent}");
    }
}

#[tokio::test]
async fn a_policy_for_an_unknown_tool_is_refused() {
    let refusal = World::new().connect(builder().tool_retry("nope", attempts(2)), true).await;
    assert!(matches!(refusal, Err(Error::Setup(why)) if why.contains("`nope`")));
}
