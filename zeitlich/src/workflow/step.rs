//! The futures of single steps.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::agent::ledger::{Ask, Ledger, own};
use crate::types::message::ToolCall;
use crate::types::{FailureKind, FlowError};
use crate::util::json::too_deep;
use crate::util::lossless;
use crate::util::time::millis;

/// As for a prompt, which a child's is.
const MAX_ARGUMENT_BYTES: usize = 32 << 20;

/// A step of a workflow, which gives a `T`. It begins when it is first awaited.
///
/// Dropping a step that has begun cancels it.
#[must_use = "a step does nothing until it is awaited"]
pub struct Step<'a, T> {
    ledger: &'a Ledger,
    name: String,
    phase: Phase,
    read: fn(&Value) -> Result<T, String>,
}

enum Phase {
    /// The error says why the arguments cannot be stored.
    New(Result<Box<Ask>, String>),
    Asked,
    Over,
}

pub(super) fn fits<T: DeserializeOwned>(json: &Value) -> Result<(), String> {
    lossless::parse::<T>(json).map(drop)
}

impl<'a, T> Step<'a, T> {
    pub(super) fn new(
        ledger: &'a Ledger,
        name: &str,
        callee: &str,
        arguments: Result<Value, String>,
    ) -> Self
    where
        T: DeserializeOwned,
    {
        let ask = arguments.and_then(storable).map(|arguments| {
            let call = ToolCall::new(name, callee, &arguments);
            Box::new(Ask { call, fits: fits::<T>, may_differ: false })
        });
        Self { ledger, name: name.to_owned(), phase: Phase::New(ask), read: lossless::parse }
    }

    /// The same step, whose stored value `read` makes a `U` of.
    pub(super) fn read_with<U>(mut self, read: fn(&Value) -> Result<U, String>) -> Step<'a, U> {
        let phase = std::mem::replace(&mut self.phase, Phase::Over);
        Step { ledger: self.ledger, name: std::mem::take(&mut self.name), phase, read }
    }

    /// Keeps a stored step of this name although the code now gives it other arguments, as after a
    /// prompt was reworded. Without this such a run stalls.
    pub fn even_if_changed(mut self) -> Self {
        if let Phase::New(Ok(ask)) = &mut self.phase {
            ask.may_differ = true;
        }
        self
    }
}

fn storable(mut arguments: Value) -> Result<String, String> {
    if let Some(why) = too_deep(&arguments) {
        return Err(format!("an argument {why}"));
    }
    // The order of a map must not make another step of it.
    arguments.sort_all_objects();
    let too_large = || format!("its arguments may take at most {} MiB", MAX_ARGUMENT_BYTES >> 20);
    Some(arguments.to_string()).filter(|it| it.len() <= MAX_ARGUMENT_BYTES).ok_or_else(too_large)
}

impl<T> Future for Step<'_, T> {
    type Output = Result<T, FlowError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { ledger, name, phase, read } = self.get_mut();
        let is_asked = match std::mem::replace(phase, Phase::Over) {
            Phase::New(Ok(ask)) => ledger.ask(*ask),
            Phase::New(Err(why)) => {
                ledger.refuse(FailureKind::Program, format_args!("in the step `{name}`, {why}"));
                false
            }
            Phase::Asked => true,
            Phase::Over => false,
        };
        let polled =
            if is_asked { ledger.poll(name, context.waker(), *read) } else { Poll::Pending };
        if is_asked && polled.is_pending() {
            *phase = Phase::Asked;
        }
        polled
    }
}

impl<T> Drop for Step<'_, T> {
    fn drop(&mut self) {
        if let Phase::Asked = self.phase {
            self.ledger.drop_step(&self.name);
        }
    }
}

impl<T> fmt::Debug for Step<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.name).finish()
    }
}

/// The step that waits for a signal, whose value is a `T`.
#[must_use = "a step does nothing until it is awaited"]
pub struct Signal<'a, T> {
    step: Step<'a, T>,
    signal: String,
}

impl<'a, T: DeserializeOwned> Signal<'a, T> {
    pub(super) fn new(ledger: &'a Ledger, step: &str, signal: &str) -> Self {
        let step = Step::new(ledger, step, own::SIGNAL, Ok(json!({"signal": signal})));
        Self { step, signal: signal.to_owned() }
    }

    /// Names the step, which otherwise has the signal's name. Each step takes one signal, so this
    /// is how to wait for several of one name.
    pub fn named(self, step: impl AsRef<str>) -> Self {
        Self::new(self.step.ledger, step.as_ref(), &self.signal)
    }

    /// Gives `None` unless the signal comes within this time.
    pub fn within(self, wait: Duration) -> Step<'a, Option<T>> {
        let arguments = json!({"signal": self.signal, "within_ms": millis(wait)});
        let step = Step::<T>::new(self.step.ledger, &self.step.name, own::SIGNAL, Ok(arguments));
        // In a list, since the signal's own value may be null.
        step.read_with(|json| lossless::parse(json).map(|all: Vec<T>| all.into_iter().next()))
    }
}

impl<T> Future for Signal<'_, T> {
    type Output = Result<T, FlowError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.get_mut().step).poll(context)
    }
}

impl<T> fmt::Debug for Signal<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signal").field(&self.signal).finish()
    }
}
