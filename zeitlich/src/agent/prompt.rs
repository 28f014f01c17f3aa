//! The forms of an agent's `system`.

use futures_util::future::BoxFuture;

use crate::hook::HookResult;
use crate::tool::CallContext;
use crate::types::RunContext;

/// What a closure can give as a system prompt. `Form` only keeps the two impls apart.
#[diagnostic::on_unimplemented(
    message = "a system prompt must be text",
    label = "this does not give a `&str` or a `String`, or one in `Ok`",
    note = "write a string, or a closure that returns one: `|run| ...` or `async |run| ...`"
)]
pub trait Prompt<Form> {
    /// The text.
    fn into_text(self) -> HookResult<String>;
}

#[diagnostic::do_not_recommend]
impl<T: Into<String>> Prompt<String> for T {
    fn into_text(self) -> HookResult<String> {
        Ok(self.into())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Into<String>> Prompt<HookResult<String>> for HookResult<T> {
    fn into_text(self) -> HookResult<String> {
        self.map(Into::into)
    }
}

type Computed = dyn Fn(&RunContext) -> HookResult<String> + Send + Sync;
type Awaited = fn(&CallContext) -> BoxFuture<'_, HookResult<String>>;

/// An agent's `system`.
#[expect(missing_debug_implementations, reason = "it holds closures")]
pub enum System {
    /// The same for every run.
    Fixed(String),
    /// Computed from the run.
    Computed(Box<Computed>),
    /// The same, by an `async` closure.
    Awaited(Awaited),
}

/// A prompt that is the same for every run.
pub fn fixed(prompt: impl Prompt<String>) -> System {
    System::Fixed(prompt.into_text().unwrap_or_default())
}

/// A prompt that is computed from the run.
pub fn computed<T: Prompt<Form>, Form>(
    prompt: impl Fn(&RunContext) -> T + Send + Sync + 'static,
) -> System {
    System::Computed(Box::new(move |run| prompt(run).into_text()))
}

/// A prompt that is awaited. The macro boxes the future, since only there is it known to be `Send`.
pub fn awaited(prompt: Awaited) -> System {
    System::Awaited(prompt)
}

/// Calls an `async |run| ...`.
pub async fn of_run<T>(prompt: impl AsyncFnOnce(&RunContext) -> T, call: &CallContext) -> T {
    prompt(call.run()).await
}

/// Calls an `async |run, call| ...`.
pub async fn of_call<T>(
    prompt: impl AsyncFnOnce(&RunContext, &CallContext) -> T,
    call: &CallContext,
) -> T {
    prompt(call.run(), call).await
}

/// The text of what one of those has given.
pub fn text<Form>(prompt: impl Prompt<Form>) -> HookResult<String> {
    prompt.into_text()
}
