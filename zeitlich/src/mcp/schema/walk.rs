//! Visiting the schemas within a schema, and never the data in its `default` or `enum`.

use serde_json::{Map, Value};

pub(super) type Node = Map<String, Value>;

/// The keywords whose value is schemas by their names.
pub(super) const NAMED: [&str; 5] =
    ["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"];
/// Those whose value is a list of schemas.
pub(super) const LISTS: [&str; 4] = ["allOf", "anyOf", "oneOf", "prefixItems"];
/// Those whose value is one schema. In older drafts, that of `items` may be a list.
pub(super) const SINGLE: [&str; 10] = [
    "additionalItems",
    "additionalProperties",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "propertyNames",
    "then",
    "unevaluatedProperties",
];

/// Visits each schema before those within it.
pub(super) fn each(schema: &mut Value, visit: &mut impl FnMut(&mut Node)) {
    let Some(node) = schema.as_object_mut() else { return };
    visit(node);
    for (keyword, value) in node {
        let keyword = keyword.as_str();
        let is_unnamed = LISTS.contains(&keyword) || SINGLE.contains(&keyword);
        match value {
            Value::Object(named) if NAMED.contains(&keyword) => {
                named.values_mut().for_each(|child| each(child, visit));
            }
            Value::Array(list) if is_unnamed => {
                list.iter_mut().for_each(|child| each(child, visit))
            }
            single if is_unnamed => each(single, visit),
            _ => {}
        }
    }
}
