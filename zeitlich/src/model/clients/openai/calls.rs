//! Joining the fragments of streamed tool calls.
//!
//! OpenAI numbers each call and names it once. Compatible servers leave the `index` out or use one
//! for all calls, leave out or repeat ids, and repeat the name in every fragment.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value, json};

use crate::model::http::{AttemptError, PART_SIZE};
use crate::types::message::ToolCall;

#[derive(Deserialize)]
pub(super) struct Fragment<'a> {
    index: Option<i64>,
    id: Option<String>,
    #[serde(borrow)]
    function: Option<Function<'a>>,
    /// Where Gemini puts the signature that it needs back.
    #[serde(borrow)]
    extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Function<'a> {
    name: Option<String>,
    /// A string of JSON, or from some servers the object itself.
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Default)]
pub(super) struct Calls {
    drafts: Vec<Draft>,
    /// Where the newest draft of each `index` is.
    positions: BTreeMap<i64, usize>,
}

#[derive(Default)]
struct Draft {
    id: String,
    name: String,
    arguments: String,
    native: Option<Value>,
    /// The lengths of `arguments` at which the name came again. Another call may begin there.
    named_at: Vec<usize>,
}

impl Calls {
    /// Returns the number of bytes that the fragment adds.
    pub(super) fn add(&mut self, fragment: Fragment<'_>) -> Result<usize, AttemptError> {
        let Function { name, arguments } = fragment.function.unwrap_or_default();
        let id = fragment.id.unwrap_or_default();
        let name = name.unwrap_or_default();
        let arguments = match arguments.map(RawValue::get) {
            Some(string) if string.starts_with('"') => serde_json::from_str(string)?,
            other => other.unwrap_or_default().to_owned(),
        };
        let mut size = id.len() + name.len() + arguments.len();
        if size == 0 && fragment.extra_content.is_none() {
            return Ok(0);
        }

        let current = match fragment.index {
            Some(index) => self.positions.get(&index).copied(),
            None => self.drafts.len().checked_sub(1),
        };
        let position = current.filter(|&at| self.drafts[at].goes_on_with(&id, &name));
        let position = position.unwrap_or_else(|| {
            size += PART_SIZE;
            self.drafts.push(Draft::default());
            self.drafts.len() - 1
        });
        self.positions.extend(fragment.index.map(|index| (index, position)));

        let draft = &mut self.drafts[position];
        if arguments.is_empty() && fragment.extra_content.is_none() && draft.has(&id, &name) {
            return Ok(0);
        }
        draft.extend(id, name, &arguments);
        if let Some(extra) = fragment.extra_content {
            size += extra.get().len();
            let extra: Value = serde_json::from_str(extra.get())?;
            draft.native.get_or_insert(json!({ "extra_content": extra }));
        }
        Ok(size)
    }

    pub(super) fn finish(self) -> impl Iterator<Item = ToolCall> {
        self.drafts.into_iter().flat_map(Draft::into_calls)
    }
}

impl Draft {
    /// A fragment begins another call only if it has a name, and that or its id is a new one.
    fn goes_on_with(&self, id: &str, name: &str) -> bool {
        let agree = |old: &str, new: &str| old.is_empty() || new.is_empty() || old == new;
        name.is_empty() || (agree(&self.id, id) && agree(&self.name, name))
    }

    /// Whether a fragment with only this id and name would add nothing.
    fn has(&self, id: &str, name: &str) -> bool {
        (id.is_empty() || !self.id.is_empty())
            && (name.is_empty() || self.named_at.last() == Some(&self.arguments.len()))
    }

    fn extend(&mut self, id: String, name: String, arguments: &str) {
        if self.id.is_empty() {
            self.id = id;
        }
        if !name.is_empty() {
            self.name = name;
            self.named_at.push(self.arguments.len());
        }
        self.arguments.push_str(arguments);
    }

    /// More than one call if the name came again between two whole sets of arguments.
    fn into_calls(mut self) -> Vec<ToolCall> {
        let mut starts = vec![0];
        let mut values = Deserializer::from_str(&self.arguments).into_iter::<IgnoredAny>();
        while let Some(Ok(_)) = values.next() {
            let end = values.byte_offset();
            let next = self.arguments.len() - self.arguments[end..].trim_start().len();
            let named = self.named_at.get(self.named_at.partition_point(|&at| at < end));
            if next < self.arguments.len() && named.is_some_and(|&at| at <= next) {
                starts.push(next);
            }
        }
        starts.push(self.arguments.len());
        let call = |span: &[usize]| {
            // The library replaces a repeated id anyway, and copies of a long one fill the memory.
            let id = std::mem::take(&mut self.id);
            let mut call = ToolCall::new(id, &self.name, &self.arguments[span[0]..span[1]]);
            call.native = self.native.take();
            // Kimi is misled by ids other than its own, such as `functions.add:0`, which a thread
            // cannot keep.
            let named = call.id.trim_start_matches("functions.").strip_prefix(&call.name);
            if named.and_then(|rest| rest.strip_prefix(':')?.parse::<u32>().ok()).is_some() {
                call.native.get_or_insert(json!({}))["id"] = call.id.as_str().into();
            }
            call
        };
        starts.windows(2).map(call).collect()
    }
}
