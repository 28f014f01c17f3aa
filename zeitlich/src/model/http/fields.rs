//! The fields of a body besides the model, the thread and the tools.

use serde::Serialize;
use serde_json::{Map, Value};

use super::Family;
use crate::model::Request;
use crate::types::message::repairs::Repair;

/// Each is named by a path, in which dots lead into objects.
#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Fields {
    pub(crate) values: Map<String, Value>,
    /// The paths that the user wants left out.
    #[serde(skip)]
    removed: Vec<String>,
}

impl Fields {
    pub(crate) fn get(&self, path: &str) -> Option<&Value> {
        let mut names = path.split('.');
        let first = self.values.get(names.next()?)?;
        names.try_fold(first, |value, name| value.get(name))
    }

    /// `null` removes the field, and keeps [`suggest`](Self::suggest) from adding it.
    pub(crate) fn set(&mut self, path: &str, value: Value) {
        if value.is_null() {
            self.removed.push(path.to_owned());
        }
        let mut names = path.split('.');
        let last = names.next_back().unwrap_or(path);
        let mut fields = &mut self.values;
        for name in names {
            if value.is_null() && !fields.contains_key(name) {
                return;
            }
            let inner = fields.entry(name).or_insert(Value::Null);
            if !inner.is_object() {
                *inner = Map::new().into();
            }
            let Value::Object(inner) = inner else { return };
            fields = inner;
        }
        match value {
            Value::Null => fields.remove(last),
            value => fields.insert(last.to_owned(), value),
        };
    }

    /// Sets a field on which the user has not decided.
    pub(crate) fn suggest(&mut self, path: &str, value: impl Into<Value>) {
        let holds_it = |removed: &String| {
            path.strip_prefix(removed.as_str())
                .is_some_and(|it| it.is_empty() || it.starts_with('.'))
        };
        if self.get(path).is_none() && !self.removed.iter().any(holds_it) {
            self.set(path, value.into());
        }
    }
}

/// Has a Claude that thinks show a summary of that, which from version 4.7 on it does only if asked.
/// `path` leads to its settings for thinking.
pub(crate) fn ask_claude_for_thinking(
    fields: &mut Fields,
    path: &str,
    family: Family,
    request: Request<'_>,
) {
    let kind = format!("{path}.type");
    let thinks = match (fields.get(&kind), family) {
        (None, Family::Claude(5.., _)) => true,
        (Some(kind), Family::Claude(4, 7..) | Family::Claude(5.., _)) => kind == "adaptive",
        _ => false,
    };
    if thinks && !request.has(Repair::NoThinkingText) {
        fields.suggest(&kind, "adaptive");
        fields.suggest(&format!("{path}.display"), "summarized");
    }
}
