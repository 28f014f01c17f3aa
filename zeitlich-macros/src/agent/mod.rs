//! `agent!` and `subagent!`.

mod checks;
mod expand;
mod parse;
mod sandbox;

use proc_macro2::{Ident, TokenStream};
use quote::quote;
pub(crate) use sandbox::Sandbox;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Expr, LitBool, LitStr, Path, Type, Visibility};

use crate::mistakes::Mistakes;
use crate::words::Word;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Agent,
    Subagent,
}

pub(crate) struct Agent {
    pub(crate) kind: Kind,
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) ident: Ident,
    pub(crate) fields: Fields,
    /// The keys of the fields, as they were written.
    pub(crate) keys: Vec<Word>,
    pub(crate) mistakes: Mistakes,
    /// Set for a workflow: the expression that makes its `Code`.
    pub(crate) code: Option<TokenStream>,
}

#[derive(Default)]
pub(crate) struct Fields {
    pub(crate) library: Option<Path>,
    pub(crate) name: Option<LitStr>,
    pub(crate) system: Option<Expr>,
    pub(crate) model: Option<Expr>,
    pub(crate) max_turns: Option<Expr>,
    pub(crate) timeout: Option<Expr>,
    pub(crate) budget: Option<Expr>,
    pub(crate) compaction: Option<Expr>,
    pub(crate) hooks: Vec<Expr>,
    pub(crate) tools: Vec<ListedType>,
    pub(crate) subagents: Vec<ListedType>,
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) state: Option<Type>,
    pub(crate) state_name: Option<LitStr>,
    pub(crate) former_states: Vec<ListedType>,
    pub(crate) former_names: Vec<LitStr>,
    pub(crate) hands_over_to: Vec<ListedType>,
    pub(crate) context: Option<Type>,
    pub(crate) input: Option<Type>,
    pub(crate) skills: Option<Expr>,
    pub(crate) output: Option<Type>,
    pub(crate) thread: Option<Word>,
    pub(crate) from_parent: Option<LitBool>,
}

/// A type in a list, perhaps under a `cfg`.
pub(crate) struct ListedType {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) ty: Type,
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
