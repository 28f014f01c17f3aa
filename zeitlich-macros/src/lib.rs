//! The macros of `zeitlich`. Use them through that crate, which documents them.
//!
//! Each macro parses its input into a small model, and expands it to calls of ordinary library
//! code. Rules about sandboxes are not here: the expansion has the library's table evaluate them.

mod agent;
mod check;
mod docs;
mod function;
mod library;
mod lists;
mod mistakes;
mod provider;
mod spans;
#[cfg(test)]
mod tests;
mod tool;
mod values;
mod words;
mod workflow;

use proc_macro::TokenStream;

#[proc_macro_attribute]
#[expect(missing_docs, reason = "documented where `zeitlich` re-exports it")]
pub fn sandbox_provider(arguments: TokenStream, item: TokenStream) -> TokenStream {
    provider::expand(provider::Kind::Provider, arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
#[expect(missing_docs, reason = "documented where `zeitlich` re-exports it")]
pub fn sandbox_slot(arguments: TokenStream, item: TokenStream) -> TokenStream {
    provider::expand(provider::Kind::Slot, arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
#[expect(missing_docs, reason = "documented where `zeitlich` re-exports it")]
pub fn tool(arguments: TokenStream, item: TokenStream) -> TokenStream {
    tool::expand(arguments.into(), item.into()).into()
}

#[proc_macro]
#[expect(missing_docs, reason = "documented where `zeitlich` re-exports it")]
pub fn agent(input: TokenStream) -> TokenStream {
    agent::expand(agent::Kind::Agent, input.into()).into()
}

#[proc_macro]
#[expect(missing_docs, reason = "documented where `zeitlich` re-exports it")]
pub fn subagent(input: TokenStream) -> TokenStream {
    agent::expand(agent::Kind::Subagent, input.into()).into()
}

#[proc_macro_attribute]
#[expect(missing_docs, reason = "documented where `zeitlich` re-exports it")]
pub fn workflow(arguments: TokenStream, item: TokenStream) -> TokenStream {
    workflow::expand(arguments.into(), item.into()).into()
}
