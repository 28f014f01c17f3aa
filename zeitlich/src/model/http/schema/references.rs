//! Following a `$ref`, and keeping what stands beside it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::SchemaError;
use super::walk::{self, Node};

/// How many references in a row may stand for the top level.
const LONGEST_CHAIN: usize = 8;

pub(super) fn reference(node: &Node) -> Option<&str> {
    node.get("$ref")?.as_str()
}

pub(super) fn all(schema: &Value) -> BTreeSet<&str> {
    let mut references = BTreeSet::new();
    walk::any(schema, &mut |node| {
        references.extend(reference(node));
        false
    });
    references
}

/// The JSON pointer of a reference's target, and the target.
pub(super) fn resolve<'a>(
    root: &'a Value,
    reference: &str,
) -> Result<(String, &'a Value), SchemaError> {
    let pointer = reference.strip_prefix('#').map(|it| percent_decode_str(it).decode_utf8_lossy());
    let found = pointer.and_then(|it| Some((it.to_string(), root.pointer(&it)?)));
    found.ok_or_else(|| {
        SchemaError::new("has a `$ref` to nothing in the schema; put its target in `$defs`")
    })
}

/// [`resolve`], with the flaw placed at a field.
pub(super) fn follow<'a>(
    root: &'a Value,
    reference: &str,
) -> Result<(String, &'a Value), SchemaError> {
    resolve(root, reference).map_err(|error| at(root, reference, error))
}

/// Places a flaw at a field that has this reference. Arguments are tried before definitions.
pub(super) fn at(schema: &Value, wanted: &str, error: SchemaError) -> SchemaError {
    let stop_there = |node: &mut Node| match reference(node) {
        Some(found) if found == wanted => Err(SchemaError::new(&error.problem)),
        _ => Ok(()),
    };
    let arguments = json!({ "properties": schema["properties"] });
    let placed =
        [arguments, schema.clone()].iter_mut().try_for_each(|it| walk::rewrite(it, &stop_there));
    placed.err().unwrap_or(error)
}

/// Adds a target's keywords to the node that referred to it. Both may have fields, as when an
/// enum's tag stands beside its variant's type.
pub(super) fn absorb(node: &mut Node, target: &Value) {
    for (keyword, theirs) in target.as_object().into_iter().flatten() {
        match (keyword.as_str(), node.get_mut(keyword), theirs) {
            (_, None, _) => {
                node.insert(keyword.clone(), theirs.clone());
            }
            ("properties", Some(Value::Object(own)), Value::Object(theirs)) => {
                for (name, field) in theirs {
                    own.entry(name).or_insert_with(|| field.clone());
                }
            }
            ("required", Some(Value::Array(own)), Value::Array(theirs)) => {
                let names = BTreeSet::from_iter(own.iter().chain(theirs).filter_map(Value::as_str));
                *own = names.into_iter().map(Value::from).collect();
            }
            _ => {}
        }
    }
}

/// Writes out a `$ref` at the top level, where generators put one for a recursive type.
pub(super) fn open_top(schema: &Value) -> Result<Cow<'_, Value>, SchemaError> {
    let Some(mut top) = schema.as_object().filter(|top| top.contains_key("$ref")).cloned() else {
        return Ok(Cow::Borrowed(schema));
    };
    for _ in 0..=LONGEST_CHAIN {
        let Some(Value::String(reference)) = top.remove("$ref") else {
            return Ok(Cow::Owned(top.into()));
        };
        absorb(&mut top, resolve(schema, &reference)?.1);
    }
    Err(SchemaError::new("is a `$ref` that leads only to others; make it an object"))
}

/// Makes a `$ref` the only choice of an `anyOf`, for a service that takes nothing beside one.
pub(crate) fn set_apart(node: &mut Node) -> Result<(), SchemaError> {
    if node.keys().all(|keyword| keyword.starts_with('$')) {
        return Ok(());
    }
    let Some(reference) = node.remove("$ref") else { return Ok(()) };
    match node.insert("anyOf".to_owned(), json!([{ "$ref": reference }])) {
        None => Ok(()),
        Some(_) => Err(SchemaError::new("has both `$ref` and `anyOf`; keep one of them")),
    }
}
