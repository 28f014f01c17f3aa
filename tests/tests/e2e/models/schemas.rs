//! Tool schemas on their way to a service.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zeitlich::message::Message;
use zeitlich::model::ModelErrorKind::Rejected;
use zeitlich::model::{Model, Request};
use zeitlich::tool::{Schema, ToolSpec};
use zeitlich_tests::Dialect;

use super::client::{Client, assert_error, sent};
use super::fake::Fake;

/// A node.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Tree {
    colour: Option<Colour>,
    labels: BTreeMap<String, u32>,
    children: Vec<Tree>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
enum Colour {
    Red,
    Black,
}

async fn as_sent(dialect: Dialect, schema: &Value) -> Value {
    let fake = Fake::start().await;
    let (thread, tools) = ([Message::user("Hi")], [ToolSpec::new("plant", "", schema.clone())]);
    let seen =
        sent(&fake, &Client::new(dialect, &fake.url), Request::new("", &thread, &tools)).await;
    assert!(!seen.text.contains("strict"), "strict mode refuses maps and optional fields");
    match dialect {
        Dialect::Anthropic => seen.body["tools"][0]["input_schema"].clone(),
        Dialect::OpenAi => seen.body["tools"][0]["function"]["parameters"].clone(),
    }
}

#[tokio::test]
async fn nested_and_recursive_types_arrive_whole() {
    let schema = Value::from(Schema::new().argument::<Tree>("tree", "What to plant."));
    assert!(schema["$defs"]["Tree"].is_object());
    for dialect in Dialect::BOTH {
        assert_eq!(as_sent(dialect, &schema).await, schema);
    }
}

#[tokio::test]
async fn a_bare_top_level_is_completed() {
    for dialect in Dialect::BOTH {
        for bare in [json!({}), json!({ "type": "object" }), json!({ "properties": {} })] {
            assert_eq!(
                as_sent(dialect, &bare).await,
                json!({ "type": "object", "properties": {} })
            );
        }
    }
}

#[tokio::test]
async fn a_top_level_that_services_refuse_is_named_before_any_request() {
    let fake = Fake::start().await;
    for (schema, fault) in [
        (json!({ "type": "object", "oneOf": [] }), "`oneOf`"),
        (json!({ "type": "array" }), "\"array\""),
        (json!(true), "not a JSON object"),
    ] {
        let (thread, tools) = ([Message::user("Hi")], [ToolSpec::new("plant", "", schema)]);
        for dialect in Dialect::BOTH {
            let model = Client::new(dialect, &fake.url);
            let error = model.reply(Request::new("", &thread, &tools)).await.unwrap_err();
            assert_error(&error, Rejected, &["`plant`", fault]);
        }
    }
    assert_eq!(fake.seen().len(), 0);
}
