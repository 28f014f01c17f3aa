//! What is done about `$ref`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Flaw;
use super::walk::{self, Node};

/// A few references that each use the next twice would otherwise fill the memory.
const MOST_INLINED: usize = 10_000;
const DEEPEST_INLINED: usize = 50;
const MOST_TARGETS: usize = 500;

fn reference(node: &Node) -> Option<&str> {
    node.get("$ref")?.as_str()
}

/// The JSON pointer of a reference's target, and the target.
fn resolve<'a>(root: &'a Value, reference: &str) -> Result<(String, &'a Value), Flaw> {
    let pointer = reference.strip_prefix('#').map(|it| percent_decode_str(it).decode_utf8_lossy());
    let found = pointer.and_then(|it| Some((it.to_string(), root.pointer(&it)?)));
    found.ok_or_else(|| {
        Flaw::new("has a `$ref` to nothing in the schema; put its target in `$defs`")
    })
}

pub(super) fn inline(schema: &mut Cow<'_, Value>) -> Result<(), Flaw> {
    if !walk::any(schema, &mut |node| reference(node).is_some()) {
        return Ok(());
    }
    let mut inlined = schema.clone().into_owned();
    Inliner { root: schema, open: vec![String::new()], written: 0 }.write(&mut inlined, 0)?;
    *schema = Cow::Owned(inlined);
    Ok(())
}

struct Inliner<'a> {
    root: &'a Value,
    /// The targets that are being written out.
    open: Vec<String>,
    written: usize,
}

impl Inliner<'_> {
    fn write(&mut self, schema: &mut Value, depth: usize) -> Result<(), Flaw> {
        let Some(node) = schema.as_object_mut() else { return Ok(()) };
        self.written += 1;
        if self.written > MOST_INLINED || depth > DEEPEST_INLINED {
            return Err(Flaw::new("is too large to be written out without `$ref`; simplify it"));
        }
        node.retain(|keyword, _| keyword != "$defs" && keyword != "definitions");
        let Some(Value::String(reference)) = node.remove("$ref") else {
            return walk::each_child(node, |child| self.write(child, depth + 1));
        };
        let (pointer, target) = resolve(self.root, &reference)?;
        if self.open.contains(&pointer) {
            return Err(Flaw::new(
                "is recursive, which needs `$ref`; flatten it, or use another `schema_style`",
            ));
        }
        for (keyword, value) in target.as_object().into_iter().flatten() {
            node.entry(keyword).or_insert_with(|| value.clone());
        }
        self.open.push(pointer);
        self.write(schema, depth + 1)?;
        self.open.pop();
        Ok(())
    }
}

/// A reference that a value of some schema cannot leave out.
struct Link {
    target: String,
    /// The innermost required field on the way: the pointer of its object, and its name.
    field: Option<(String, String)>,
}

/// Makes a field optional wherever references form a loop of required ones, as those of a recursive
/// enum do. The tool still checks its arguments.
pub(crate) fn loosen_loops(schema: &mut Cow<'_, Value>) -> Result<(), Flaw> {
    let mut references = BTreeSet::new();
    walk::any(schema, &mut |node| {
        references.extend(reference(node));
        false
    });
    if references.len() > MOST_TARGETS {
        return Err(Flaw::new(format!("refers to more than {MOST_TARGETS} types; simplify it")));
    }
    let mut links = BTreeMap::new();
    for reference in references {
        let (pointer, target) =
            resolve(schema, reference).map_err(|flaw| at(schema, reference, flaw))?;
        let mut found = Vec::new();
        required_links(schema, target, &pointer, None, &mut found);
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
        Err(at(schema, reference, Flaw::new(problem)))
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
        links.values_mut().for_each(|(_, found)| found.retain(|it| !ends.contains(&it.target)));
    }
}

fn required_links(
    root: &Value,
    schema: &Value,
    pointer: &str,
    field: Option<(&str, &str)>,
    found: &mut Vec<Link>,
) {
    if let Some(Ok((target, _))) = schema["$ref"].as_str().map(|it| resolve(root, it)) {
        found
            .push(Link { target, field: field.map(|(of, name)| (of.to_owned(), name.to_owned())) });
    }
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        let inner = format!("{pointer}/properties/{}", name.replace('~', "~0").replace('/', "~1"));
        required_links(root, &schema["properties"][name], &inner, Some((pointer, name)), found);
    }
    for keyword in ["anyOf", "oneOf", "allOf", "prefixItems"] {
        for (index, child) in schema[keyword].as_array().into_iter().flatten().enumerate() {
            required_links(root, child, &format!("{pointer}/{keyword}/{index}"), field, found);
        }
    }
    if schema["minItems"].as_u64().is_some_and(|least| least > 0) {
        required_links(root, &schema["items"], &format!("{pointer}/items"), field, found);
    }
}

/// Places a flaw at a field that has this reference. Arguments are tried before definitions.
fn at(schema: &Value, wanted: &str, flaw: Flaw) -> Flaw {
    let stop_there = |node: &mut Node| match reference(node) {
        Some(found) if found == wanted => Err(Flaw::new(&flaw.problem)),
        _ => Ok(()),
    };
    let arguments = serde_json::json!({ "properties": schema["properties"] });
    let placed =
        [arguments, schema.clone()].iter_mut().try_for_each(|it| walk::rewrite(it, &stop_there));
    placed.err().unwrap_or(flaw)
}
