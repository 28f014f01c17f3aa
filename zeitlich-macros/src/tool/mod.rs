//! `#[tool]`.

mod expand;
mod parse;
mod rebind;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{LitStr, Type};

use crate::function::Function;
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
    let misplaced = "`#[tool]` belongs on a function\n\
        help: to make a tool of a struct, implement `Tool` for it";
    let Some(function) = mistakes.note(Function::parse_item(item.clone(), misplaced)) else {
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
    let function = rebind::given_back(function);
    quote!(#function #declaration #mistakes)
}
