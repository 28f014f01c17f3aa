//! Nested types in the tools of a run, for services that take only some schemas.

use std::collections::BTreeMap;

use serde::Deserialize;
use zeitlich::Error;
use zeitlich::agent::Agent;
use zeitlich::model::SchemaStyle::{self, Closed, Inlined, Plain};
use zeitlich::testing::conformance::{Dialect, Received, Refusal, Trouble};
use zeitlich_tests::result_texts;

use super::*;
use crate::models::client::{Client, set};
use crate::models::schemas::{Colour, Tree};
use crate::models::services::{closed, nodes};

#[derive(Deserialize, schemars::JsonSchema)]
struct Pot {
    /// How wide the pot is.
    width: u32,
    colour: Option<Colour>,
}

type Labels = BTreeMap<String, u32>;

fn width_if_plain(pot: Pot) -> Option<u32> {
    pot.colour.is_none().then_some(pot.width)
}

/// Has every kind of type.
#[tool]
async fn plant(pot: Pot, _labels: Labels, _tree: Tree) -> Option<u32> {
    width_if_plain(pot)
}

/// Has no recursive type.
#[tool]
async fn label(pot: Pot, _labels: Labels) -> Option<u32> {
    width_if_plain(pot)
}

/// Has no map.
#[tool]
async fn prune(pot: Pot, _tree: Tree) -> Option<u32> {
    width_if_plain(pot)
}

#[derive(Debug, PartialEq, Deserialize, schemars::JsonSchema)]
struct Report {
    pots: u32,
}

agent! { Gardener { system: "", tools: [plant], output: Report } }

agent! { Labeller { system: "", tools: [label], output: Report } }

agent! { Pruner { system: "", tools: [prune], output: Report } }

subagent! {
    /// Plants.
    Hand { system: "", tools: [plant] }
}

agent! { Foreman { system: "", subagents: [Hand] } }

/// A service that refuses every schema that is not in this style.
struct Picky(Api, SchemaStyle);

impl Dialect for Picky {
    fn stream(&self, request: &Received, script: &Script) -> Result<Vec<u8>, String> {
        let schema = self.0.schema(request);
        if self.1 == Inlined && nodes(&schema).iter().any(|it| it.get("$ref").is_some()) {
            return Err("`$ref` is not supported".to_owned());
        }
        if self.1 == Closed {
            closed(&schema)?;
        }
        self.0.stream(request, script)
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        self.0.refuse(trouble)
    }
}

const POT: &str = r#""pot":{"width":7,"colour":null}"#;
const LABELS: &str = r#""labels":{"a":1}"#;
const TREE: &str = r#""tree":{"colour":null,"children":[{"colour":"Red","children":[]}]}"#;

async fn works<A: Agent<Output = Report>>(
    api: Api,
    style: SchemaStyle,
    tool: &str,
    fields: &[&str],
) {
    let call = Script::new().call("a", tool, &[&format!("{{{}}}", fields.join(","))]);
    let scripts = Mutex::new(vec![Script::new().say("{\"pots\"").say(":1}"), call]);
    let answer = move |_: &Received| scripts.lock().unwrap().pop().unwrap();
    let (world, service) =
        (World::new(), FakeService::start(Picky(api, style), answer).await.unwrap());
    let model = set!(api.client(service.url()), schema_style(style));
    let runtime = world.open(zeitlich_tests::builder().agent::<A>().model(model)).await;
    let outcome = runtime.run::<A>(go()).await.unwrap();

    assert_eq!(service.refusals(), [""; 0], "{api:?} in the style {style:?}");
    assert_eq!(outcome.into_output().unwrap(), Report { pots: 1 });
    assert_eq!(result_texts(&runtime, "t").await, ["7"]);
    assert!(service.take_requests()[0].body.contains("How wide the pot is."));
}

#[tokio::test]
async fn nested_types_are_adapted_and_null_parses() {
    for &api in Api::ALL {
        works::<Gardener>(api, Plain, "plant", &[POT, LABELS, TREE]).await;
        works::<Labeller>(api, Inlined, "label", &[POT, LABELS]).await;
        works::<Pruner>(api, Closed, "prune", &[POT, TREE]).await;
    }
}

#[tokio::test]
async fn what_cannot_be_adapted_is_refused_before_the_first_request() {
    for &api in Api::ALL {
        for (style, fault) in [
            (Inlined, "the tool `plant`: its field `tree.children.children` is recursive"),
            (Closed, "the tool `plant`: its field `labels` is a map"),
        ] {
            let (world, service) = (World::new(), scripted(api, []).await);
            let model = set!(api.client(service.url()), schema_style(style));
            let builder = zeitlich_tests::builder().agent::<Gardener>().agent::<Foreman>();
            let runtime = world.open(builder.model(model)).await;
            let own = runtime.run::<Gardener>(go()).await.unwrap_err();
            for error in [own, runtime.run::<Foreman>(go()).await.unwrap_err()] {
                assert!(matches!(&error, Error::Setup(why) if why.contains(fault)), "{error}");
            }
            assert!(service.take_requests().is_empty());
        }
    }
}
