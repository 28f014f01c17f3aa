//! Visiting the schemas within a schema, and never the data in its `default` or `enum`.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::SchemaError;

pub(super) type Node = Map<String, Value>;

/// Whether a keyword's value is schemas by their names.
fn holds_named(keyword: &str) -> bool {
    matches!(keyword, "properties" | "patternProperties" | "$defs" | "definitions")
}

/// Whether a keyword's value is a schema, or a list of them.
fn holds_unnamed(keyword: &str) -> bool {
    matches!(keyword, "items" | "prefixItems" | "contains" | "additionalProperties")
        || matches!(keyword, "anyOf" | "oneOf" | "allOf" | "not" | "if" | "then" | "else")
}

pub(super) fn any<'a>(schema: &'a Value, test: &mut impl FnMut(&'a Node) -> bool) -> bool {
    let Some(node) = schema.as_object() else { return false };
    test(node)
        || node.iter().any(|(keyword, value)| match value {
            Value::Object(named) if holds_named(keyword) => named.values().any(|it| any(it, test)),
            Value::Array(list) if holds_unnamed(keyword) => list.iter().any(|it| any(it, test)),
            single => holds_unnamed(keyword) && any(single, test),
        })
}

pub(super) fn each_child(
    node: &mut Node,
    mut visit: impl FnMut(&mut Value) -> Result<(), SchemaError>,
) -> Result<(), SchemaError> {
    node.iter_mut().try_for_each(|(keyword, value)| match value {
        Value::Object(named) if holds_named(keyword) => named
            .iter_mut()
            .try_for_each(|(name, child)| visit(child).map_err(|error| error.within(Some(name)))),
        Value::Array(list) if holds_unnamed(keyword) => list.iter_mut().try_for_each(&mut visit),
        single if holds_unnamed(keyword) => visit(single),
        _ => Ok(()),
    })
}

/// Changes each schema before those within it.
pub(super) fn rewrite(
    schema: &mut Value,
    change: &impl Fn(&mut Node) -> Result<(), SchemaError>,
) -> Result<(), SchemaError> {
    let Some(node) = schema.as_object_mut() else { return Ok(()) };
    change(node)?;
    each_child(node, |child| rewrite(child, change))
}

/// Changes the schemas that need it. If none does, nothing is copied.
pub(crate) fn mend(
    schema: &mut Cow<'_, Value>,
    needs_it: fn(&Node) -> bool,
    change: fn(&mut Node) -> Result<(), SchemaError>,
) -> Result<(), SchemaError> {
    if !any(schema, &mut |node| needs_it(node)) {
        return Ok(());
    }
    rewrite(schema.to_mut(), &|node| if needs_it(node) { change(node) } else { Ok(()) })
}
