//! What `#[tool]` accepts, and what the model sees of it.

use serde_json::{Value, json};
use zeitlich::prelude::*;
use zeitlich::tool::Tool;

/// Looks up a customer's orders.
///
/// The newest is first.
#[tool(idempotent)]
async fn open_orders(
    /// The customer's number.
    customer: u8,
    _unused: Option<bool>,
    _call: &CallContext,
) -> Result<Vec<u8>, String> {
    if customer == 0 { Err("no such customer".to_owned()) } else { Ok(vec![customer]) }
}

/// Has words of Rust for names, and a parameter that is named like itself.
#[tool]
fn r#match(mut r#type: String, r#match: String) -> String {
    r#type += &r#match;
    r#type
}

/// Counts its calls.
#[tool(name = "Count")]
async fn count<'a>(calls: &'a mut State<u32>, _: &'a CallContext) {
    **calls += 1;
}

/// Greets.
#[tool]
fn greet() -> &'static str {
    "hello"
}

#[tool]
#[cfg(false)]
fn absent(_: Missing) {}

macro_rules! from_fragments {
    ($name:ident, $parameter:ident: $sent:ty, $lent:ty => $value:ty) => {
        #[tool]
        async fn $name($parameter: $sent, _call: $lent) -> $value {
            $parameter
        }
    };
}
from_fragments!(echo, number: u8, &CallContext => u8);

async fn call(tool: impl Tool, arguments: Value, call: &CallContext) -> Result<String, String> {
    let arguments = arguments.as_object().cloned().unwrap_or_default().into();
    let output = tool.call(arguments, call).await;
    output.map(|output| output.to_text()).map_err(|error| error.to_string())
}

#[test]
fn doc_comments_become_the_description_and_the_schema() {
    let spec = open_orders {}.spec();
    assert_eq!(spec.name(), "open_orders");
    assert_eq!(spec.description(), "Looks up a customer's orders.\n\nThe newest is first.");
    assert!(spec.is_idempotent() && !count {}.spec().is_idempotent());
    assert_eq!(count {}.spec().name(), "Count");

    let properties = spec.schema()["properties"].as_object().unwrap();
    assert_eq!(properties.keys().collect::<Vec<_>>(), ["customer", "unused"]);
    assert_eq!(properties["customer"]["description"], "The customer's number.");
    assert_eq!(spec.schema()["required"], json!(["customer"]));
}

#[tokio::test]
async fn the_function_stays_callable() {
    assert_eq!(open_orders(7, None, &CallContext::detached()).await, Ok(vec![7]));
}

#[tokio::test]
async fn a_value_or_an_error_reaches_the_model() {
    let context = &CallContext::detached();
    let orders = |customer: u8| call(open_orders {}, json!({ "customer": customer }), context);
    assert_eq!(orders(7).await.unwrap(), "[7]");
    assert_eq!(orders(0).await.unwrap_err(), "no such customer");
    assert_eq!(
        call(r#match {}, json!({ "type": "a", "match": "b" }), context).await.unwrap(),
        "ab"
    );
    assert_eq!(call(echo {}, json!({ "number": 3 }), context).await.unwrap(), "3");
    assert_eq!(call(greet {}, json!({}), context).await.unwrap(), "hello");
}

#[tokio::test]
async fn a_changed_state_is_handed_back() {
    let context = &CallContext::detached();
    assert_eq!(call(count {}, json!({}), context).await.unwrap(), "done");
    assert_eq!(context.state(), Ok(1));
}
