//! Finding the types of [`ToolHooks`](super::ToolHooks) that cannot fit their tool.
//!
//! A hook's type is given a sample of the tool's schema. Only an error about the kind of a value
//! counts, since a sample is no valid date or address.

use serde_json::{Map, Value, json};

/// Stands for a value whose shape the schema leaves open. An error about it shows nothing.
const UNKNOWN: i64 = -7_777_777;

pub(crate) type Parse = fn(&Value) -> Result<(), String>;

/// Why some valid arguments would not parse. `is_exact` says that a `number` may be a fraction.
pub(crate) fn of_arguments(schema: &Value, is_exact: bool, parse: Parse) -> Option<String> {
    let Value::Object(all) = sample(schema, is_exact) else { return None };
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|it| it.contains(&name.into()));
    let mut required = all.clone();
    required.retain(|name, _| is_required(name));
    sure_misfit(parse, &all.into()).or_else(|| {
        let why = sure_misfit(parse, &required.into())?;
        Some(format!("{why}, which is optional; make it an `Option`"))
    })
}

/// Why no result would parse.
pub(crate) fn of_result(schema: &Value, parse: Parse) -> Option<String> {
    match sample(schema, true) {
        // Text may be the JSON of anything.
        Value::String(_) => None,
        Value::Null => sure_misfit(parse, &Value::Null),
        // A type that takes text can take a result as the model reads it.
        sample => sure_misfit(parse, &json!("text")).and(sure_misfit(parse, &sample)),
    }
}

fn sure_misfit(parse: Parse, sample: &Value) -> Option<String> {
    let is_about_kind = |why: &str| why.contains("invalid type") || why.contains("missing field");
    parse(sample).err().filter(|why| is_about_kind(why) && !why.contains(&UNKNOWN.to_string()))
}

fn sample(schema: &Value, has_fractions: bool) -> Value {
    let kind = match &schema["type"] {
        Value::Array(kinds) => match Vec::from_iter(kinds.iter().filter(|it| *it != "null"))[..] {
            [only] => only.as_str(),
            _ => None,
        },
        kind => kind.as_str(),
    };
    let is_open = ["oneOf", "anyOf", "allOf", "prefixItems"].iter().any(|it| !schema[it].is_null());
    match (kind.filter(|_| !is_open), schema["properties"].as_object()) {
        (Some("null"), _) => Value::Null,
        (Some("boolean"), _) => json!(true),
        (Some("number"), _) if has_fractions => json!(1.5),
        (Some("integer" | "number"), _) => json!(1),
        (Some("string"), _) => schema["enum"].get(0).cloned().unwrap_or_else(|| json!("text")),
        (Some("array"), _) => json!([sample(&schema["items"], has_fractions)]),
        (Some("object"), Some(fields)) => {
            let fields = fields.iter().map(|(name, it)| (name.clone(), sample(it, has_fractions)));
            Map::from_iter(fields).into()
        }
        _ => json!(UNKNOWN),
    }
}
