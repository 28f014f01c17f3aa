//! Where a workflow's code and its stored steps meet. They are matched by name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use serde_json::Value;

use crate::types::message::{SUBAGENT_TOOL, ToolCall, ToolResult};
use crate::types::{Failure, FailureKind, FlowError};
use crate::util::sync::lock;
use crate::util::text::excerpt;

/// The callees of the steps that are no effects. No tool can have such a name.
pub(crate) mod own {
    pub(crate) const SLEEP: &str = "flow.sleep";
    pub(crate) const SIGNAL: &str = "flow.signal";
    pub(crate) const NOW: &str = "flow.now";
    pub(crate) const RANDOM: &str = "flow.random";
    pub(crate) const RACE: &str = "flow.race";
    pub(crate) const ADOPT: &str = "flow.adopt";

    pub(crate) fn is_effect(callee: &str) -> bool {
        !callee.starts_with("flow.")
    }
}

const MAX_NAME_BYTES: usize = 1000;

/// Says why JSON is not the value that a step gives.
pub(crate) type Fits = fn(&Value) -> Result<(), String>;

/// A step as the code asks for it.
#[derive(Clone, Debug)]
pub(crate) struct Ask {
    pub(crate) call: ToolCall,
    pub(crate) fits: Fits,
    /// Whether a stored step of its name stands for it, whatever that one's arguments.
    pub(crate) may_differ: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Stage {
    #[default]
    Unreached,
    Awaited,
    Read,
    Dropped,
}

#[derive(Default)]
struct Entry {
    stage: Stage,
    waker: Option<Waker>,
    /// These three go once the code has read a value.
    ask: Option<Ask>,
    stored: Option<ToolCall>,
    result: Option<Box<ToolResult>>,
}

#[derive(Default)]
struct Book {
    entries: HashMap<String, Box<Entry>>,
    /// The steps that were not stored when the code asked for them, in that order.
    new: Vec<String>,
    /// The stored effects that the code has neither asked for nor retired.
    unreached: BTreeSet<String>,
    retired: BTreeSet<String>,
    /// The present names of tools and subagents, by their former ones.
    renamed: BTreeMap<String, String>,
    awaited: usize,
    /// Rises whenever the code begins or ends a step.
    moves: u64,
    /// Whether the code that runs now has lost a race, and so must begin nothing.
    has_lost: bool,
    /// The unknown outcome that the code has read since it last began a step.
    unknown: Option<FlowError>,
    mistake: Option<Failure>,
}

#[derive(Clone, Default)]
pub(crate) struct Ledger(Arc<Mutex<Book>>);

/// What the code does.
impl Ledger {
    /// False if the step can never have a value, since the code has a mistake or has lost a race.
    pub(crate) fn ask(&self, ask: Ask) -> bool {
        let (book, name) = (&mut *lock(&self.0), ask.call.id.clone());
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES {
            let name = excerpt(&name, 50);
            let why = format!("`{name}` cannot name a step; use 1 to {MAX_NAME_BYTES} bytes");
            return book.refuse(FailureKind::Program, why);
        }
        let entry = book.entries.entry(name.clone()).or_default();
        if entry.stage != Stage::Unreached {
            let why = format!(
                "two steps are named `{name}`; give each its own name{}, as by adding an id or a count",
                if ask.call.name == own::SIGNAL { " with `.named(...)`" } else { "" }
            );
            return book.refuse(FailureKind::Program, why);
        }
        if book.has_lost && entry.stored.is_none() {
            return false;
        }
        if ask.call.name != own::RACE {
            book.unknown = None;
        }
        (entry.stage, entry.ask) = (Stage::Awaited, Some(ask));
        if entry.stored.is_none() {
            book.new.push(name.clone());
        }
        book.unreached.remove(&name);
        book.awaited += 1;
        book.moves += 1;
        book.compare(&name)
    }

    pub(crate) fn poll<T>(
        &self,
        name: &str,
        waker: &Waker,
        read: fn(&Value) -> Result<T, String>,
    ) -> Poll<Result<T, FlowError>> {
        let book = &mut *lock(&self.0);
        let Some(entry) = book.entries.get_mut(name).filter(|_| book.mistake.is_none()) else {
            return Poll::Pending;
        };
        let Some(result) = &entry.result else {
            entry.waker = Some(waker.clone());
            return Poll::Pending;
        };
        let outcome = match result.is_error {
            true => Err(FlowError::of_step(name, result.error_kind, result.text())),
            false => match read_result(&result.text(), read) {
                Ok(value) => Ok(value),
                Err(why) => {
                    let why = format_args!(
                        "the stored result of the step `{name}` does not fit `{}` ({why}); go back \
                         to the earlier build, or have the type take it",
                        std::any::type_name::<T>()
                    );
                    book.refuse(FailureKind::Misfit, why);
                    return Poll::Pending;
                }
            },
        };
        match &outcome {
            Ok(_) => **entry = Entry::default(),
            Err(error) if error.is_unknown() && !book.has_lost => {
                book.unknown = Some(error.clone())
            }
            Err(_) => {}
        }
        entry.stage = Stage::Read;
        book.awaited -= 1;
        book.moves += 1;
        Poll::Ready(outcome)
    }

    pub(crate) fn drop_step(&self, name: &str) {
        let book = &mut *lock(&self.0);
        if let Some(entry) = book.entries.get_mut(name).filter(|it| it.stage == Stage::Awaited) {
            (entry.stage, entry.waker) = (Stage::Dropped, None);
            book.awaited -= 1;
        }
    }

    pub(crate) fn retire(&self, name: &str) {
        let book = &mut *lock(&self.0);
        book.unreached.remove(name);
        book.retired.insert(name.to_owned());
    }

    /// Runs code that meets its stored steps, and begins no others.
    pub(crate) fn as_loser<T>(&self, code: impl FnOnce() -> T) -> T {
        let before = std::mem::replace(&mut lock(&self.0).has_lost, true);
        let value = code();
        lock(&self.0).has_lost = before;
        value
    }

    /// Stalls the run. The first mistake counts.
    pub(crate) fn refuse(&self, kind: FailureKind, why: impl Display) {
        lock(&self.0).refuse(kind, why);
    }
}

/// What is stored, and what follows from both.
impl Ledger {
    pub(crate) fn new(renamed: BTreeMap<String, String>) -> Self {
        Self(Arc::new(Mutex::new(Book { renamed, ..Book::default() })))
    }

    pub(crate) fn store_call(&self, call: &ToolCall) {
        let book = &mut *lock(&self.0);
        let entry = book.entries.entry(call.id.clone()).or_default();
        entry.stored = Some(call.clone());
        let is_unreached = entry.stage == Stage::Unreached && !book.retired.contains(&call.id);
        if is_unreached && own::is_effect(&call.name) {
            book.unreached.insert(call.id.clone());
        }
        book.compare(&call.id);
    }

    pub(crate) fn store_result(&self, result: ToolResult) {
        let waker = lock(&self.0).entries.get_mut(&result.call_id).and_then(|entry| {
            entry.result = Some(Box::new(result));
            entry.waker.take()
        });
        waker.into_iter().for_each(Waker::wake);
    }

    /// The steps that the code awaits, and that are not stored yet.
    pub(crate) fn new_steps(&self) -> Vec<Ask> {
        let Book { new, entries, .. } = &mut *lock(&self.0);
        let ask = |name: &String| {
            let entry = entries.get(name)?;
            entry.ask.as_ref().filter(|_| entry.stage == Stage::Awaited && entry.stored.is_none())
        };
        new.retain(|name| ask(name).is_some());
        new.iter().filter_map(ask).cloned().collect()
    }

    pub(crate) fn unreached(&self) -> Vec<ToolCall> {
        let book = lock(&self.0);
        book.unreached.iter().filter_map(|name| book.entries.get(name)?.stored.clone()).collect()
    }

    /// Whether two calls would have the same effect.
    pub(crate) fn is_same(&self, one: &ToolCall, other: &ToolCall) -> bool {
        let book = lock(&self.0);
        book.in_plain_form(one) == book.in_plain_form(other)
    }

    /// What the tool or the subagent of a call is named now.
    pub(crate) fn callee(&self, call: &ToolCall) -> String {
        lock(&self.0).in_plain_form(call).0
    }

    pub(crate) fn stage(&self, name: &str) -> Stage {
        lock(&self.0).entries.get(name).map_or(Stage::Unreached, |entry| entry.stage)
    }

    /// Whether nothing will read the step's result.
    pub(crate) fn is_given_up(&self, name: &str) -> bool {
        match self.stage(name) {
            Stage::Unreached => lock(&self.0).retired.contains(name),
            stage => stage == Stage::Dropped,
        }
    }

    pub(crate) fn asked(&self, name: &str) -> Option<Ask> {
        lock(&self.0).entries.get(name)?.ask.clone()
    }

    pub(crate) fn stored(&self, name: &str) -> Option<ToolCall> {
        lock(&self.0).entries.get(name)?.stored.clone()
    }

    pub(crate) fn awaits_a_step(&self) -> bool {
        lock(&self.0).awaited > 0
    }

    pub(crate) fn moves(&self) -> u64 {
        lock(&self.0).moves
    }

    pub(crate) fn last_unknown(&self) -> Option<FlowError> {
        lock(&self.0).unknown.clone()
    }

    pub(crate) fn mistake(&self) -> Option<Failure> {
        lock(&self.0).mistake.clone()
    }
}

impl Book {
    fn refuse(&mut self, kind: FailureKind, why: impl Display) -> bool {
        self.mistake.get_or_insert_with(|| Failure::new(kind, why));
        false
    }

    /// False if the code asks for something else than is stored under this name.
    fn compare(&mut self, name: &str) -> bool {
        let Some(Entry { ask: Some(ask), stored: Some(stored), .. }) =
            self.entries.get(name).map(AsRef::as_ref)
        else {
            return true;
        };
        if (&ask.call.name, ask.call.arguments()) == (&stored.name, stored.arguments()) {
            return true;
        }
        let ((was, old), (is, new)) = (self.in_plain_form(stored), self.in_plain_form(&ask.call));
        let why = match difference(&old, &new) {
            _ if was != is => format!(
                "the step `{name}` was a call of `{was}`, and is now one of `{is}`; go back to the \
                 earlier build, or give the new step another name"
            ),
            Some(path) if !ask.may_differ => format!(
                "the arguments of the step `{name}` differ from the stored ones at `{}`; go back to \
                 the earlier build, or keep the stored step with `.even_if_changed()`; if the code \
                 is the same, look for what varies, such as the order of a `HashMap`",
                excerpt(&path, 200)
            ),
            _ => return true,
        };
        self.refuse(FailureKind::Misfit, why)
    }

    /// The present name of a call's tool or subagent, and its other arguments.
    fn in_plain_form(&self, call: &ToolCall) -> (String, Value) {
        let mut arguments: Value = serde_json::from_str(call.arguments()).unwrap_or_default();
        let child = arguments.as_object_mut().filter(|_| call.name == SUBAGENT_TOOL);
        let child = child.and_then(|arguments| arguments.remove("subagent"));
        let callee = child.as_ref().and_then(Value::as_str).unwrap_or(&call.name);
        (
            self.renamed.get(callee).map_or(callee, String::as_str).to_owned(),
            without_nulls(arguments),
        )
    }
}

pub(crate) fn read_json<T>(json: &str, read: fn(&Value) -> Result<T, String>) -> Result<T, String> {
    read(&serde_json::from_str(json).map_err(|why| format!("it is not JSON: {why}"))?)
}

/// JSON that a person or a hook has given as a result comes as text.
pub(crate) fn read_result<T>(
    json: &str,
    read: fn(&Value) -> Result<T, String>,
) -> Result<T, String> {
    read_json(json, read).or_else(|why| {
        let text = serde_json::from_str::<String>(json).ok();
        let inner = text.and_then(|text| serde_json::from_str(&text).ok());
        inner.map_or(Err(why), |inner| read(&inner))
    })
}

/// So that a new optional field changes nothing.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, field)| !field.is_null());
            set.map(|(name, field)| (name, without_nulls(field))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

/// The path of the first place at which two values differ.
fn difference(old: &Value, new: &Value) -> Option<String> {
    let below = |key: &dyn Display, old, new| {
        difference(old, new).map(|rest| format!("{key}.{rest}").trim_end_matches('.').to_owned())
    };
    match (old, new) {
        (Value::Object(one), Value::Object(other)) => {
            one.keys().chain(other.keys()).find_map(|key| below(key, &old[key], &new[key]))
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => {
            one.iter().zip(other).enumerate().find_map(|(at, (old, new))| below(&at, old, new))
        }
        _ => (old != new).then(String::new),
    }
}
