//! Some models send a number, a list or an object as a string of JSON.

use serde_json::Value;

/// Bounds the walk through a schema whose references form a loop.
const MAX_CHOICES: usize = 256;
/// Strings within strings could otherwise nest without limit.
const MAX_DEPTH: usize = 32;

/// Takes JSON out of each string in `value` where `schema` wants its type, and takes no string.
pub(crate) fn unquote(value: &mut Value, schema: &Value) {
    unquote_as(value, vec![schema], schema, 0);
}

fn unquote_as<'a>(value: &mut Value, schemas: Vec<&'a Value>, root: &'a Value, depth: usize) {
    if schemas.is_empty() || depth > MAX_DEPTH {
        return;
    }
    let choices = choices(schemas, root);
    if let Value::String(text) = value
        && choices.iter().all(|it| it.get("type").is_some() && !has_type(it, "string"))
        && let Ok(inner) = serde_json::from_str(text)
        && choices.iter().any(|choice| fits(&inner, choice))
    {
        *value = inner;
    }
    let inner = |pick: &dyn Fn(&'a Value) -> Option<&'a Value>| {
        Vec::from_iter(choices.iter().copied().filter_map(pick))
    };
    match value {
        Value::Array(items) => {
            for (at, item) in items.iter_mut().enumerate() {
                let schemas = inner(&|it| it["prefixItems"].get(at).or(it.get("items")));
                unquote_as(item, schemas, root, depth + 1);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let others =
                    |it: &'a Value| it.get("additionalProperties").filter(|it| **it != false);
                let schemas = inner(&|it| it["properties"].get(name).or(others(it)));
                unquote_as(field, schemas, root, depth + 1);
            }
        }
        _ => {}
    }
}

/// The schemas that `open` stand for, with references followed and choices spelled out.
fn choices<'a>(mut open: Vec<&'a Value>, root: &'a Value) -> Vec<&'a Value> {
    let mut choices = Vec::new();
    for _ in 0..MAX_CHOICES {
        let Some(schema) = open.pop() else { return choices };
        let target = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
        let members =
            ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|it| schema[it].as_array());
        let before = open.len();
        open.extend(target.into_iter().chain(members.flatten()));
        if open.len() == before || schema.get("type").is_some() {
            choices.push(schema);
        }
    }
    Vec::new()
}

fn has_type(schema: &Value, wanted: &str) -> bool {
    let listed = schema["type"].as_array().into_iter().flatten();
    listed.chain([&schema["type"]]).any(|kind| kind == wanted)
}

fn fits(value: &Value, schema: &Value) -> bool {
    match value {
        Value::Null => has_type(schema, "null"),
        Value::Bool(_) => has_type(schema, "boolean"),
        Value::Number(_) => has_type(schema, "number") || has_type(schema, "integer"),
        Value::String(_) => false,
        Value::Array(_) => has_type(schema, "array"),
        Value::Object(_) => has_type(schema, "object"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(schemars::JsonSchema)]
    #[expect(dead_code)]
    struct Arguments {
        limit: Option<u32>,
        force: bool,
        text: String,
        maybe_text: Option<String>,
        anything: Value,
        edits: Vec<Edit>,
        inner: Option<Box<Self>>,
    }

    #[derive(schemars::JsonSchema)]
    #[expect(dead_code)]
    struct Edit {
        line: u32,
        new: String,
    }

    fn unquoted(mut value: Value) -> Value {
        unquote(&mut value, schemars::schema_for!(Arguments).as_value());
        value
    }

    #[test]
    fn json_of_the_right_type_is_taken_out_at_any_depth() {
        let sent = json!({
            "limit": "2", "force": "true", "edits": r#"[{"line": "7", "new": "8"}]"#, "inner": {"limit": "null"},
        });
        let meant = json!({
            "limit": 2, "force": true, "edits": [{"line": 7, "new": "8"}], "inner": {"limit": null},
        });
        assert_eq!(unquoted(sent), meant);
    }

    #[test]
    fn a_string_stays_where_one_may_stand_or_its_json_has_another_type() {
        let sent = json!({
            "text": "[1]", "maybe_text": "null", "anything": "1", "unknown": "1", "limit": "[2]", "force": "yes",
        });
        assert_eq!(unquoted(sent.clone()), sent);
    }

    #[test]
    fn a_loop_of_references_ends() {
        let mut value = json!("1");
        unquote(
            &mut value,
            &json!({ "anyOf": [{ "$ref": "#" }, { "$ref": "#" }, { "type": "integer" }] }),
        );
        assert_eq!(value, "1");
    }
}
