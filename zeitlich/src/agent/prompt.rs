//! The two forms of an agent's `system`.

use crate::types::RunContext;

/// What a system prompt can be: anything that converts into a `String`.
#[diagnostic::on_unimplemented(
    message = "a system prompt must be text",
    label = "this does not give a `&str` or a `String`",
    note = "write a string, or a closure that returns one: `|run| my_prompt(run)`"
)]
pub trait Prompt: Into<String> {}

#[diagnostic::do_not_recommend]
impl<T: Into<String>> Prompt for T {}

/// A prompt that is the same for every run.
pub fn fixed(prompt: impl Prompt) -> String {
    prompt.into()
}

/// A prompt that is computed from the run.
pub fn computed<T: Prompt>(
    prompt: impl Fn(&RunContext) -> T + Send + Sync + 'static,
) -> Box<dyn Fn(&RunContext) -> String + Send + Sync> {
    Box::new(move |run| prompt(run).into())
}
