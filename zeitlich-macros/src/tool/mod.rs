//! `#[tool]`.

mod expand;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, LitStr, Signature, Type, Visibility};

use crate::library::Library;
use crate::mistakes::Mistakes;

struct Tool {
    library: Library,
    function: Function,
    name: LitStr,
    /// The calls on the spec that its settings stand for.
    settings: Vec<TokenStream>,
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

impl Parameter {
    fn is_sent(&self) -> bool {
        matches!(self.source, Source::Model { .. })
    }

    fn is_state(&self) -> bool {
        matches!(self.source, Source::Library { state: true, .. })
    }
}

pub(crate) fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut mistakes = Mistakes::default();
    let Some(function) = mistakes.note(Function::parse_item(item.clone())) else {
        return quote!(#item #mistakes);
    };
    let tool = Tool::parse(arguments, function, &mut mistakes);
    let function = &tool.function;
    // A method stands in an `impl`, where no type can be declared.
    let declaration = function
        .signature
        .receiver()
        .is_none()
        .then(|| if mistakes.is_empty() { tool.expand() } else { tool.stand_in() });
    quote!(#function #declaration #mistakes)
}
