//! Converting a tool's schema to the form that every model service takes.
//!
//! The result may allow more than the original does. The server checks its arguments anyway.

mod keywords;
mod references;
mod top;
mod walk;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::util::json::too_deep;

pub(super) struct Converted {
    pub(super) schema: Value,
    /// The server's names for the arguments that got new ones.
    pub(super) own_arguments: BTreeMap<String, String>,
}

/// The error goes after "its schema".
pub(super) fn convert(original: &Value) -> Result<Converted, String> {
    let mut schema = match original {
        Value::Object(_) => original.clone(),
        // Servers write these for a tool without arguments.
        Value::Null | Value::Bool(true) => json!({}),
        Value::Array(items) if items.is_empty() => json!({}),
        _ => return Err("is not a JSON object".to_owned()),
    };
    references::gather(&mut schema)?;
    if let Some(why) = too_deep(&schema) {
        return Err(why);
    }
    walk::each(&mut schema, &mut keywords::update);
    top::flatten(&schema)
}

#[cfg(test)]
mod tests;
