//! Making every `$ref` point into `$defs`, so that no later change moves its target.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::walk;

/// Targets may hold each other, so their copies can be far larger than the schema.
const MAX_BYTES: usize = 1 << 20;

/// A reference to nothing, or to another document, is dropped. Its value may then be anything.
pub(super) fn gather(schema: &mut Value) -> Result<(), String> {
    let original = schema.clone();
    let mut gatherer =
        Gatherer { original: &original, names: BTreeMap::new(), waiting: Vec::new() };
    gatherer.repoint(schema);
    let (mut definitions, mut bytes) = (Map::new(), 0);
    while let Some((name, target)) = gatherer.waiting.pop() {
        let mut target = target.clone();
        gatherer.repoint(&mut target);
        bytes += target.to_string().len();
        if bytes > MAX_BYTES {
            return Err(format!("refers to more than {} MiB", MAX_BYTES >> 20));
        }
        definitions.insert(name, target);
    }
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
    Ok(())
}

/// The target of a reference that has been gathered.
pub(super) fn target<'a>(root: &'a Value, node: &Value) -> Option<&'a Value> {
    root.pointer(node["$ref"].as_str()?.strip_prefix('#')?)
}

struct Gatherer<'a> {
    original: &'a Value,
    /// Each target's name in `$defs`, by its pointer.
    names: BTreeMap<String, String>,
    /// The targets that have yet to be copied there.
    waiting: Vec<(String, &'a Value)>,
}

impl Gatherer<'_> {
    fn repoint(&mut self, schema: &mut Value) {
        walk::each(schema, &mut |node| {
            node.retain(|keyword, _| keyword != "$defs" && keyword != "definitions");
            if let Some(name) = node.remove("$ref").and_then(|it| self.name(it.as_str()?)) {
                node.insert("$ref".to_owned(), json!(format!("#/$defs/{name}")));
            }
        });
    }

    fn name(&mut self, reference: &str) -> Option<String> {
        let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy();
        if let Some(name) = self.names.get(&*pointer) {
            return Some(name.clone());
        }
        let target = self.original.pointer(&pointer).filter(|target| target.is_object())?;
        let last = pointer.rsplit('/').next().filter(|it| !it.is_empty()).unwrap_or("Arguments");
        let mut name = last.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        while self.names.values().any(|taken| *taken == name) {
            name = format!("{name}_{}", self.names.len());
        }
        self.names.insert(pointer.into_owned(), name.clone());
        self.waiting.push((name.clone(), target));
        Some(name)
    }
}
