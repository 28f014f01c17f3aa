//! An agent's `output`, enforced by the service where that is safe.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use zeitlich::agent::Agent;
use zeitlich::testing::conformance::Received;

use super::*;
use crate::models::client::Client;

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Verdict {
    score: u8,
    note: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Tree {
    branches: Vec<Tree>,
}

agent! { Judge { system: "You judge.", tools: [now], output: Verdict } }
agent! { Gardener { system: "You prune.", tools: [now], output: Tree } }
agent! { Lister { system: "You list.", tools: [now], output: Vec<u8> } }

/// Whether the request binds the answer, and whether it offers tools.
fn shape(request: &Received) -> (bool, bool) {
    let paths = [
        "/output_config/format",
        "/response_format",
        "/text/format",
        "/generationConfig/responseJsonSchema",
        "/outputConfig/textFormat",
    ];
    let body: Value = request.json();
    assert!(request.body.contains("JSON that fits this schema"));
    (paths.iter().any(|it| body.pointer(it).is_some()), request.body.contains("Takes no arguments"))
}

async fn shapes<A: Agent>(
    api: Api,
    connect: fn(Api, &str) -> Client,
    scripts: Vec<Script>,
) -> Vec<(bool, bool)> {
    let (service, world) = (scripted(api, scripts).await, World::new());
    let builder = zeitlich_tests::builder().agent::<A>().model(connect(api, service.url()));
    assert_eq!(
        world.open(builder).await.run::<A>(go()).await.unwrap().exit,
        Exit::Completed,
        "{api:?}"
    );
    service.take_requests().iter().map(shape).collect()
}

fn say(text: &str) -> Script {
    Script::new().say(text)
}

#[tokio::test]
async fn a_vendors_own_model_is_bound_beside_its_tools() {
    for &api in Api::ALL {
        let scripts =
            vec![Script::new().call("a", "now", &[]), say(r#"{"score": 1, "note": null}"#)];
        assert_eq!(shapes::<Judge>(api, Api::newest, scripts).await, [(true, true); 2], "{api:?}");
    }
}

#[tokio::test]
async fn another_model_is_bound_only_to_correct_itself_without_tools() {
    let scripts = vec![say("One."), say(r#"{"score": 1}"#)];
    assert_eq!(
        shapes::<Judge>(Api::Chat, Api::client, scripts).await,
        [(false, true), (true, false)]
    );
}

#[tokio::test]
async fn a_schema_that_has_no_form_or_is_refused_stays_in_the_prompt() {
    assert_eq!(
        shapes::<Lister>(Api::Responses, Api::newest, vec![say("[1]")]).await,
        [(false, true)]
    );
    let scripts =
        vec![say("refused"), Script::new().call("a", "now", &[]), say(r#"{"branches": []}"#)];
    let expected = [(true, true), (false, true), (false, true)];
    assert_eq!(shapes::<Gardener>(Api::Anthropic, Api::newest, scripts).await, expected);
}

#[tokio::test]
async fn the_rest_of_a_cut_answer_is_not_bound() {
    let scripts =
        vec![say(r#"{"score""#).ending(Some(zeitlich::model::StopReason::TokenLimit)), say(": 1}")];
    assert_eq!(
        shapes::<Judge>(Api::Responses, Api::newest, scripts).await,
        [(true, true), (false, true)]
    );
}
