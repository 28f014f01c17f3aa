//! `#[tool]`.

mod expand;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Expr, LitStr, Signature, Type, Visibility};

use crate::library::Library;
use crate::mistakes::Mistakes;

struct Tool {
    library: Library,
    function: Function,
    name: LitStr,
    idempotent: bool,
    timeout: Option<Expr>,
    parameters: Vec<Parameter>,
}

/// A function whose body stays unparsed, so that half-typed code in it passes through.
struct Function {
    attributes: Vec<Attribute>,
    visibility: Visibility,
    signature: Signature,
    body: TokenStream,
}

struct Parameter {
    name: String,
    /// The type, without the reference if it is lent.
    ty: Type,
    source: Source,
}

enum Source {
    Model { description: TokenStream },
    Library { mutable: bool, state: bool },
}

pub(crate) fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut mistakes = Mistakes::default();
    let expansion = match Tool::parse(arguments, item.clone(), &mut mistakes) {
        Some(tool) if mistakes.is_empty() => tool.expand(),
        Some(tool) => tool.stand_in(),
        None => item,
    };
    quote!(#expansion #mistakes)
}
