//! `#[tool]`.

mod expand;
mod function;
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
    former_names: Vec<LitStr>,
    is_by_caller: bool,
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

/// Who fills a parameter. A state and a context have the type that they wrap.
enum Source {
    Model { description: TokenStream },
    Library { mutable: bool },
    State { mutable: bool, inner: Box<Type> },
    Context { inner: Box<Type> },
}

impl Parameter {
    fn is_sent(&self) -> bool {
        matches!(self.source, Source::Model { .. })
    }

    fn state(&self) -> Option<&Type> {
        if let Source::State { inner, .. } = &self.source { Some(inner) } else { None }
    }

    fn context(&self) -> Option<&Type> {
        if let Source::Context { inner } = &self.source { Some(inner) } else { None }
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
