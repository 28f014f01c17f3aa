//! Tool schemas on their way to a service.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zeitlich::message::Message;
use zeitlich::model::ModelErrorKind::Rejected;
use zeitlich::model::SchemaStyle::{self, Closed, Inlined, Plain};
use zeitlich::model::{Model, Request};
use zeitlich::testing::conformance::Script;
use zeitlich::tool::{Schema, ToolSpec};

use super::client::{Client, assert_error, set};
use super::services::{Api, closed, nodes};

/// A node.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Tree {
    colour: Option<Colour>,
    children: Vec<Tree>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub enum Colour {
    /// Like a rose.
    Red,
    Black,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Bed {
    labels: BTreeMap<String, u32>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
enum Sum {
    Number(u32),
    Add(Box<Sum>, Box<Sum>),
}

fn of<T: zeitlich::tool::Argument>() -> Value {
    Schema::new().argument::<T>("it", "What to plant.").into()
}

pub fn object(field: Value, definitions: Value) -> Value {
    json!({ "type": "object", "properties": { "it": field }, "required": ["it"], "$defs": definitions })
}

/// The schema as the service got it, or the words with which it was refused before any request.
async fn adapted(api: Api, style: SchemaStyle, schema: &Value) -> Result<Value, String> {
    let service = api.serve(|_| Script::new()).await;
    let model = set!(api.client(service.url()), schema_style(style));
    let (thread, tools) = ([Message::user("Hi")], [ToolSpec::new("plant", "", schema.clone())]);
    let reply = model.reply(Request::new("", &thread, &tools)).await;
    let requests = service.take_requests();
    match model.check(&tools) {
        Ok(()) => {
            reply.unwrap_or_else(|error| panic!("{error} for {schema} in the style {style:?}"));
            Ok(api.schema(&requests[0]))
        }
        Err(error) => {
            assert_error(&error, Rejected, &["`plant`"]);
            assert_eq!((reply.unwrap_err().to_string(), requests.len()), (error.to_string(), 0));
            Err(error.to_string())
        }
    }
}

async fn assert_refused(api: Api, style: SchemaStyle, schema: &Value, words: &str) {
    let why = adapted(api, style, schema).await.unwrap_err();
    assert!(why.contains(words), "{why}");
}

#[tokio::test]
async fn nested_and_recursive_types_arrive_whole() {
    for &api in Api::ALL {
        for schema in [of::<Tree>(), of::<Bed>()] {
            let mut expected = schema.to_string();
            if api == Api::Gemini {
                expected = expected.replace(r#""const":"Red""#, r#""enum":["Red"]"#);
            }
            let expected: Value = serde_json::from_str(&expected).unwrap();
            assert_eq!(adapted(api, Plain, &schema).await.unwrap(), expected);
        }
    }
}

#[tokio::test]
async fn a_top_level_is_completed_or_refused() {
    for &api in Api::ALL {
        for bare in [json!({}), json!({ "type": "object" }), json!({ "properties": {} })] {
            let completed = adapted(api, Plain, &bare).await.unwrap();
            assert_eq!(completed, json!({ "type": "object", "properties": {} }));
        }
        assert_refused(api, Plain, &json!({ "type": "object", "oneOf": [] }), "`oneOf`").await;
        assert_refused(api, Plain, &json!({ "type": "array" }), "\"array\"").await;
        assert_refused(api, Plain, &json!(true), "not a JSON object").await;
    }
    let spaced = json!({ "properties": { "a b": {} } });
    assert_refused(Api::Anthropic, Plain, &spaced, "its field `a b` needs a name").await;
}

#[tokio::test]
async fn references_are_written_out_for_a_server_that_takes_none() {
    let shared = object(
        json!({ "$ref": "#/$defs/a%20b", "description": "Mine." }),
        json!({ "a b": { "type": "array", "items": { "$ref": "#/$defs/c" }, "description": "Its." }, "c": { "type": "string" } }),
    );
    let doubling = (0..40).map(|n| {
        let next = json!({ "$ref": format!("#/$defs/{}", n + 1) });
        (n.to_string(), if n < 39 { json!({ "anyOf": [next, next] }) } else { json!({}) })
    });
    let doubling = object(json!({ "$ref": "#/$defs/20" }), doubling.collect());
    for &api in Api::ALL {
        let field =
            json!({ "type": "array", "items": { "type": "string" }, "description": "Mine." });
        let expected =
            json!({ "type": "object", "properties": { "it": field }, "required": ["it"] });
        assert_eq!(adapted(api, Inlined, &shared).await.unwrap(), expected);
        assert_refused(api, Inlined, &of::<Tree>(), "`it.children.children` is recursive").await;
        assert_refused(api, Inlined, &doubling, "`it` is too large").await;
    }
}

#[tokio::test]
async fn objects_are_closed_for_a_server_that_demands_it() {
    for &api in Api::ALL {
        let schema = adapted(api, Closed, &of::<Tree>()).await.unwrap();
        closed(&schema).unwrap();
        assert!(schema["$defs"]["Tree"]["properties"]["colour"].to_string().contains("null"));
        assert_refused(api, Closed, &of::<Bed>(), "`it.labels` is a map").await;
        assert_refused(api, Closed, &of::<Value>(), "`it` may be any value").await;
        assert_refused(api, Closed, &of::<(u8, String)>(), "`it` is a tuple").await;
    }
}

#[tokio::test]
async fn gemini_gets_no_loop_of_required_fields() {
    let schema = adapted(Api::Gemini, Plain, &of::<Sum>()).await.unwrap();
    let required = |at: usize| schema["$defs"]["Sum"]["oneOf"][at]["required"].clone();
    assert_eq!([required(0), required(1)], [json!(["Number"]), json!([])]);
    assert_eq!(schema["required"], json!(["it"]));

    let reference = json!({ "$ref": "#/$defs/a" });
    let alias = object(reference.clone(), json!({ "a": { "anyOf": [reference] } }));
    assert_refused(Api::Gemini, Plain, &alias, "`it` holds itself").await;
    assert_refused(
        Api::Gemini,
        Plain,
        &object(reference, json!({})),
        "`it` has a `$ref` to nothing",
    )
    .await;
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(tag = "kind")]
enum Shape {
    Dot,
    Group(Group),
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Group {
    shapes: Vec<Shape>,
}

#[tokio::test]
async fn what_stands_beside_a_reference_is_kept() {
    let reference = json!({ "$ref": "#/$defs/a" });
    let fields = |name: &str| json!({ "type": "object", "properties": { name: { "type": "string" } }, "required": [name] });
    let mut tagged = fields("tag");
    tagged["$ref"] = reference["$ref"].clone();
    let tagged = object(tagged, json!({ "a": fields("own") }));
    let described = json!({ "$ref": "#/$defs/a", "description": "Mine." });
    let described = object(described, json!({ "a": fields("own") }));

    let it = async |api, style, schema| {
        adapted(api, style, schema).await.unwrap()["properties"]["it"].take()
    };
    let inlined = it(Api::Chat, Inlined, &tagged).await;
    assert_eq!(inlined["required"], json!(["own", "tag"]));
    assert_eq!(Vec::from_iter(inlined["properties"].as_object().unwrap().keys()), ["own", "tag"]);
    let apart = it(Api::Gemini, Plain, &tagged).await;
    assert_eq!([&apart["required"], &apart["anyOf"]], [&json!(["tag"]), &json!([reference])]);
    assert_refused(Api::Chat, Closed, &tagged, "`it` mixes the fields of two types").await;
    for (api, style) in [(Api::Gemini, Plain), (Api::Chat, Closed)] {
        let expected = json!({ "anyOf": [reference], "description": "Mine." });
        assert_eq!(it(api, style, &described).await, expected);
    }

    let tags = |schema: &Value| schema.to_string().matches("\"kind\"").count();
    let shapes = of::<Group>();
    assert_eq!(tags(&adapted(Api::Gemini, Plain, &shapes).await.unwrap()), tags(&shapes));
}

#[tokio::test]
async fn a_reference_at_the_top_level_is_written_out() {
    let arguments = json!({ "type": "object", "properties": { "it": { "type": "string" } }, "required": ["it"] });
    let named = json!({ "$ref": "#/$defs/a", "$defs": { "a": arguments } });
    for &api in Api::ALL {
        for style in [Plain, Inlined, Closed] {
            let sent = adapted(api, style, &named).await.unwrap();
            assert_eq!((&sent["properties"], sent.get("$ref")), (&arguments["properties"], None));
        }
        assert_refused(api, Plain, &json!({ "$ref": "#" }), "leads only to others").await;
    }
    let dangling = object(json!({ "$ref": "#/$defs/a" }), json!({}));
    assert_refused(Api::Chat, Closed, &dangling, "`it` has a `$ref` to nothing").await;
}

pub fn generate(random: &mut fastrand::Rng, depth: u32) -> Value {
    let kind = random.usize(..if depth == 0 { 5 } else { 11 });
    let target = ["#/$defs/a", "#/$defs/b", "#"][random.usize(..3)];
    let required = [json!([]), json!(["x"]), json!(["x", "y/~"])][random.usize(..3)].clone();
    let mut inner = || generate(random, depth - 1);
    match kind {
        0 => json!({ "type": ["integer", "null"], "format": "uint32", "default": 1 }),
        1 => json!({ "type": "string", "const": "only" }),
        2 => json!({ "type": "string", "enum": ["a", "b"] }),
        3 => json!({ "type": "boolean" }),
        4 => json!({ "$ref": target, "title": "Another" }),
        5 => json!({ "type": "array", "items": inner() }),
        6 => json!({ "type": "array", "prefixItems": [inner(), inner()] }),
        7 => json!({ "type": "object", "additionalProperties": inner() }),
        8 => json!({ "oneOf": [inner(), inner()] }),
        _ => {
            json!({ "type": "object", "properties": { "x": inner(), "y/~": inner() }, "required": required })
        }
    }
}

#[tokio::test]
async fn a_generated_schema_is_accepted_or_refused_with_its_field() {
    let (mut random, mut counts) = (fastrand::Rng::with_seed(9), [0, 0]);
    for _ in 0..40 {
        let [field, a, b] = [(); 3].map(|()| generate(&mut random, 2));
        let schema = object(field, json!({ "a": a, "b": b }));
        for (&api, style) in
            Api::ALL.iter().flat_map(|api| [Plain, Inlined, Closed].map(|it| (api, it)))
        {
            let outcome = adapted(api, style, &schema).await;
            counts[usize::from(outcome.is_ok())] += 1;
            match (outcome, style) {
                (Err(why), _) => assert!(why.contains("its field `"), "{why}"),
                (Ok(sent), Inlined) => {
                    assert!(nodes(&sent).iter().all(|it| it.get("$ref").is_none()))
                }
                (Ok(sent), Closed) if api != Api::Gemini => closed(&sent).unwrap(),
                (Ok(_), _) => {}
            }
        }
    }
    assert!(counts[0] > 20 && counts[1] > 200, "{counts:?}");
}
