//! Loops of references that no finite value could leave.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::SchemaError;
use super::references::{self, at, follow, resolve};

const MOST_TARGETS: usize = 500;
/// Every link has a copy of the way to it.
const LONGEST_POINTER: usize = 4096;

/// A reference that a value of some schema cannot leave out.
struct Link {
    target: String,
    /// The innermost required field on the way: the pointer of its object, and its name.
    field: Option<(String, String)>,
}

/// Makes a field optional wherever references form a loop of required ones, as those of a recursive
/// enum do. The tool still checks its arguments.
pub(crate) fn loosen_loops(schema: &mut Cow<'_, Value>) -> Result<(), SchemaError> {
    let references = references::all(schema);
    if references.len() > MOST_TARGETS {
        return Err(SchemaError::new(format!(
            "refers to more than {MOST_TARGETS} types; simplify it"
        )));
    }
    let mut links = BTreeMap::new();
    for reference in references {
        let (pointer, target) = follow(schema, reference)?;
        let mut found = Vec::new();
        required_links(schema, target, &pointer, None, &mut found)
            .map_err(|error| at(schema, reference, error))?;
        links.insert(pointer, (reference.to_owned(), found));
    }
    keep_loops(&mut links);
    for (_, found) in links.values_mut() {
        for (object, name) in found.extract_if(.., |it| it.field.is_some()).flat_map(|it| it.field)
        {
            let required = schema.to_mut().pointer_mut(&format!("{object}/required"));
            if let Some(Value::Array(required)) = required {
                required.retain(|it| *it != name);
            }
        }
    }
    keep_loops(&mut links);
    links.values().next().map_or(Ok(()), |(reference, _)| {
        let problem = "holds itself with no field between; put the inner value in a field";
        Err(at(schema, reference, SchemaError::new(problem)))
    })
}

/// Drops the targets from which no loop can be reached, and the links to them.
fn keep_loops(links: &mut BTreeMap<String, (String, Vec<Link>)>) {
    loop {
        let ends = links.extract_if(.., |_, (_, found)| found.is_empty());
        let ends: BTreeSet<_> = ends.map(|(pointer, _)| pointer).collect();
        if ends.is_empty() {
            return;
        }
        for (_, found) in links.values_mut() {
            found.retain(|it| !ends.contains(&it.target));
        }
    }
}

fn required_links(
    root: &Value,
    schema: &Value,
    pointer: &str,
    field: Option<(&str, &str)>,
    found: &mut Vec<Link>,
) -> Result<(), SchemaError> {
    if pointer.len() > LONGEST_POINTER {
        return Err(SchemaError::new("holds fields whose names are too long; shorten them"));
    }
    if let Some(Ok((target, _))) = schema["$ref"].as_str().map(|it| resolve(root, it)) {
        found
            .push(Link { target, field: field.map(|(of, name)| (of.to_owned(), name.to_owned())) });
    }
    // A name that is listed twice would double the work at every level.
    let required = schema["required"].as_array().into_iter().flatten();
    for name in BTreeSet::from_iter(required.filter_map(Value::as_str)) {
        let inner = format!("{pointer}/properties/{}", name.replace('~', "~0").replace('/', "~1"));
        required_links(root, &schema["properties"][name], &inner, Some((pointer, name)), found)?;
    }
    for keyword in ["anyOf", "oneOf", "allOf", "prefixItems"] {
        for (index, child) in schema[keyword].as_array().into_iter().flatten().enumerate() {
            required_links(root, child, &format!("{pointer}/{keyword}/{index}"), field, found)?;
        }
    }
    if schema["minItems"].as_u64().is_some_and(|least| least > 0) {
        required_links(root, &schema["items"], &format!("{pointer}/items"), field, found)?;
    }
    Ok(())
}
