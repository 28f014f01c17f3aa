//! [`SchemaStyle::Closed`](super::SchemaStyle::Closed).

use serde_json::{Value, json};

use super::references::{self, set_apart};
use super::walk::{self, Node};
use super::{SchemaError, has_type};

const OR_PLAIN: &str = "or use another `schema_style`";

pub(super) fn close(schema: &mut Value) -> Result<(), SchemaError> {
    walk::rewrite(schema, &close_node)?;
    references::all(schema).into_iter().try_for_each(|it| references::follow(schema, it).map(drop))
}

/// An `Option` stays optional, since its schema allows `null`.
fn close_node(node: &mut Node) -> Result<(), SchemaError> {
    let refuse = |what: &str, fix: &str| {
        Err(SchemaError::new(format!(
            "{what}, which a closed schema cannot hold; {fix}, {OR_PLAIN}"
        )))
    };
    node.remove("default");
    set_apart(node)?;
    if node.contains_key("$ref") {
        return Ok(());
    }
    // Each would be closed against the fields of the other, and no value would fit both.
    if ["properties", "anyOf", "oneOf"].iter().filter(|it| node.contains_key(**it)).count() > 1 {
        return refuse("mixes the fields of two types", "give the inner one a field of its own");
    }
    if let Some(choices) = node.remove("oneOf") {
        node.insert("anyOf".to_owned(), choices);
    }
    if !has_type(node, "string") {
        node.remove("format");
    }
    if let Some(keyword) = ["allOf", "not", "if"].into_iter().find(|it| node.contains_key(*it)) {
        return refuse(&format!("has `{keyword}`"), "simplify it");
    }
    if !["type", "anyOf", "enum", "const"].iter().any(|it| node.contains_key(*it)) {
        return refuse("may be any value", "give it a type");
    }
    if has_type(node, "array") && !node.get("items").is_some_and(Value::is_object) {
        return refuse("is a tuple or a list of anything", "give its items one type");
    }
    if !has_type(node, "object") {
        return Ok(());
    }
    let is_map = match node.get("additionalProperties") {
        Some(others) => *others != false,
        None => !node.contains_key("properties"),
    };
    if is_map || node.contains_key("patternProperties") {
        return refuse("is a map", "make it a list of entries");
    }
    let fields = node.entry("properties").or_insert_with(|| json!({})).as_object_mut();
    let mut names = Vec::new();
    for (name, field) in fields.into_iter().flatten() {
        names.push(Value::from(name.as_str()));
        if *field == true {
            // The same schema, in the form that is visited.
            *field = json!({});
        }
    }
    node.insert("required".to_owned(), names.into());
    node.insert("additionalProperties".to_owned(), false.into());
    Ok(())
}
