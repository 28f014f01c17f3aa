//! [`SchemaStyle::Inlined`](super::SchemaStyle::Inlined).

use std::borrow::Cow;

use serde_json::Value;

use super::references::{absorb, reference, resolve};
use super::{SchemaError, walk};

/// A few references that each use the next twice would otherwise fill the memory.
const MOST_BYTES: usize = 1 << 20;
const DEEPEST: usize = 50;

pub(super) fn inline(schema: &mut Cow<'_, Value>) -> Result<(), SchemaError> {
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
    /// The bytes of the targets so far.
    written: usize,
}

impl Inliner<'_> {
    fn write(&mut self, schema: &mut Value, depth: usize) -> Result<(), SchemaError> {
        let Some(node) = schema.as_object_mut() else { return Ok(()) };
        if self.written > MOST_BYTES || depth > DEEPEST {
            return Err(SchemaError::new(
                "is too large to be written out without `$ref`; simplify it",
            ));
        }
        node.retain(|keyword, _| keyword != "$defs" && keyword != "definitions");
        let Some(Value::String(reference)) = node.remove("$ref") else {
            return walk::each_child(node, |child| self.write(child, depth + 1));
        };
        let (pointer, target) = resolve(self.root, &reference)?;
        if self.open.contains(&pointer) {
            return Err(SchemaError::new(
                "is recursive, which needs `$ref`; flatten it, or use another `schema_style`",
            ));
        }
        self.written += target.to_string().len();
        absorb(node, target);
        self.open.push(pointer);
        self.write(schema, depth + 1)?;
        self.open.pop();
        Ok(())
    }
}
