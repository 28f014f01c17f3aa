//! The keywords of older drafts and of careless generators, in the terms of draft 2020-12.

use serde_json::{Value, json};

use super::walk::{LISTS, NAMED, Node, SINGLE};

const COUNTS: [&str; 6] =
    ["maxItems", "maxLength", "maxProperties", "minItems", "minLength", "minProperties"];
const BOUNDS: [(&str, &str); 2] =
    [("exclusiveMaximum", "maximum"), ("exclusiveMinimum", "minimum")];

pub(super) fn update(node: &mut Node) {
    if let Some(members) = node.get("items").filter(|items| items.is_array()).cloned() {
        node.insert("prefixItems".to_owned(), members);
        let rest = node.remove("additionalItems");
        node.insert("items".to_owned(), rest.unwrap_or_default());
    }
    for (exclusive, bound) in BOUNDS {
        if node.get(exclusive) == Some(&json!(true)) {
            let bound = node.remove(bound);
            node.insert(exclusive.to_owned(), bound.unwrap_or_default());
        }
    }
    update_type(node);
    update_required(node);
    for (keyword, value) in node.iter_mut() {
        match value {
            Value::Object(named) if NAMED.contains(&keyword.as_str()) => {
                named.values_mut().for_each(make_schema)
            }
            Value::Array(list) if LISTS.contains(&keyword.as_str()) => {
                list.iter_mut().for_each(make_schema)
            }
            _ => {}
        }
    }
    node.retain(|keyword, value| is_sound(keyword, value));
}

fn update_type(node: &mut Node) {
    let written = match node.remove("type") {
        Some(Value::Array(kinds)) => kinds,
        kind => Vec::from_iter(kind),
    };
    // One that is unknown, such as `any`, allows everything.
    let known: Option<Vec<_>> = written.iter().map(|kind| type_name(kind.as_str()?)).collect();
    let kind = match &distinct(known.unwrap_or_default())[..] {
        [] => return,
        [kind] => json!(kind),
        kinds => json!(kinds),
    };
    node.insert("type".to_owned(), kind);
}

fn type_name(written: &str) -> Option<&'static str> {
    Some(match written.to_ascii_lowercase().as_str() {
        "array" | "list" => "array",
        "boolean" | "bool" => "boolean",
        "integer" | "int" | "long" => "integer",
        "null" => "null",
        "number" | "double" | "float" => "number",
        "object" | "dict" | "map" => "object",
        "string" | "str" | "text" => "string",
        _ => return None,
    })
}

/// In draft 3, a field says of itself that it is required.
fn update_required(node: &mut Node) {
    let fields = node.get("properties").and_then(Value::as_object).into_iter().flatten();
    let marked =
        fields.filter(|(_, field)| field["required"] == true).map(|(name, _)| name.as_str());
    let listed = node.get("required").and_then(Value::as_array);
    let names =
        distinct(listed.into_iter().flatten().filter_map(Value::as_str).chain(marked).collect());
    if listed.is_some() || !names.is_empty() {
        let names = json!(names);
        node.insert("required".to_owned(), names);
    }
}

fn distinct(mut names: Vec<&str>) -> Vec<&str> {
    let mut seen = std::collections::BTreeSet::new();
    names.retain(|name| seen.insert(*name));
    names
}

/// A schema may be given as just its type, or as `true`, which some services refuse.
fn make_schema(value: &mut Value) {
    if !value.is_object() {
        *value = json!({"type": value.as_str()});
    }
}

/// Whether the keyword may stay, with this value.
fn is_sound(keyword: &str, value: &Value) -> bool {
    match keyword {
        "$anchor" | "$id" | "$schema" | "additionalItems" => false,
        "const" | "default" => true,
        "description" | "format" | "pattern" | "title" => value.is_string(),
        "exclusiveMaximum" | "exclusiveMinimum" | "maximum" | "minimum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|it| it > 0.0),
        "deprecated" | "readOnly" | "uniqueItems" | "writeOnly" => value.is_boolean(),
        "examples" | "required" => value.is_array(),
        _ if keyword == "enum" || LISTS.contains(&keyword) => {
            value.as_array().is_some_and(|it| !it.is_empty())
        }
        _ if COUNTS.contains(&keyword) => value.is_u64(),
        _ if NAMED.contains(&keyword) => value.is_object(),
        _ if SINGLE.contains(&keyword) => value.is_object() || value.is_boolean(),
        _ => !value.is_null(),
    }
}
