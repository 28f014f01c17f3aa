//! An output's schema, in the form that services can bind an answer to.

use serde_json::Value;

use super::{Rules, SchemaStyle, adapt, walk};

/// What Claude refuses to enforce. The system prompt still has them, and serde checks the answer.
const UNENFORCED: [&str; 12] = [
    "$schema",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "multipleOf",
    "uniqueItems",
];

/// None if it is no object, or holds a map, a tuple or a value of any type.
pub(crate) fn for_output(schema: &Value, rules: Rules) -> Option<Value> {
    // A tool's schema is taken for an object's where it says nothing, and an output's is not.
    let schema =
        Some(schema).filter(|it| it["type"] == "object" && it["properties"].is_object())?;
    let mut schema = adapt(schema, SchemaStyle::Closed, rules).ok()?.into_owned();
    let loosened = walk::rewrite(&mut schema, &|node| {
        node.retain(|keyword, _| !UNENFORCED.contains(&keyword.as_str()));
        Ok(())
    });
    loosened.ok().map(|()| schema)
}
