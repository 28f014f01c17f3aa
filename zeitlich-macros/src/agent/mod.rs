//! `agent!` and `subagent!`.

mod checks;
mod expand;
mod parse;
mod sandbox;

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use sandbox::Sandbox;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Expr, LitBool, LitStr, Path, Type, Visibility};

use crate::mistakes::Mistakes;
use crate::words::Word;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Agent,
    Subagent,
}

struct Agent {
    kind: Kind,
    attributes: Vec<Attribute>,
    visibility: Visibility,
    ident: Ident,
    fields: Fields,
    /// The keys of the fields, as they were written.
    keys: Vec<Word>,
    mistakes: Mistakes,
}

#[derive(Default)]
struct Fields {
    library: Option<Path>,
    name: Option<LitStr>,
    system: Option<Expr>,
    model: Option<Expr>,
    max_turns: Option<Expr>,
    timeout: Option<Expr>,
    budget: Option<Expr>,
    compaction: Option<Expr>,
    hooks: Vec<Expr>,
    tools: Vec<ListedType>,
    subagents: Vec<ListedType>,
    sandbox: Option<Sandbox>,
    state: Option<Type>,
    state_name: Option<LitStr>,
    former_states: Vec<ListedType>,
    former_names: Vec<LitStr>,
    hands_over_to: Vec<ListedType>,
    context: Option<Type>,
    input: Option<Type>,
    skills: Option<Expr>,
    output: Option<Type>,
    thread: Option<Word>,
    from_parent: Option<LitBool>,
}

/// A type in a list, perhaps under a `cfg`.
struct ListedType {
    attributes: Vec<Attribute>,
    ty: Type,
}

pub(crate) fn expand(kind: Kind, input: TokenStream) -> TokenStream {
    let mut agents = Vec::new();
    let parser = |input: ParseStream<'_>| loop {
        agents.push(Agent::parse(kind, input)?);
        if input.is_empty() {
            return Ok(());
        }
    };
    let error = parser.parse2(input).err().map(syn::Error::into_compile_error);
    let agents = agents.into_iter().map(Agent::expand);
    quote!(#(#agents)* #error)
}
