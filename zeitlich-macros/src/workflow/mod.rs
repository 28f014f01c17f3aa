//! `#[workflow]`. It declares an agent whose model is the function.

mod foreign;
mod parse;
mod steps;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Block, Item, Stmt};

use self::parse::{Settings, Shape};
use self::steps::{Signal, Steps};
use crate::agent::{Agent, ListedType};
use crate::function::Function;
use crate::library::Library;
use crate::mistakes::Mistakes;
use crate::{docs, spans};

pub(crate) fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut mistakes = Mistakes::default();
    let misplaced = "`#[workflow]` belongs on an `async fn`";
    let Some(function) = mistakes.note(Function::parse_item(item.clone(), misplaced)) else {
        return quote!(#item #mistakes);
    };
    let Settings { kind, mut fields, keys, signals } = Settings::parse(arguments, &mut mistakes);
    let Shape { flow, input, output } = Shape::parse(&function.signature, &mut mistakes);
    // A method stands in an `impl`, where no type can be declared.
    if function.signature.receiver().is_some() {
        return quote!(#item #mistakes);
    }
    let mut imports = Vec::new();
    let mut steps = Steps::new(signals);
    if let (Some(flow), Ok(body)) = (&flow, syn::parse2::<Block>(function.body.clone())) {
        foreign::check(flow, &body, &mut mistakes);
        steps.find(flow, &body);
        imports.extend(body.stmts.into_iter().filter(|it| matches!(it, Stmt::Item(Item::Use(_)))));
    }
    add_new(&mut fields.tools, std::mem::take(&mut steps.tools));
    add_new(&mut fields.subagents, std::mem::take(&mut steps.children));
    (fields.input, fields.output) = (input, output);

    let Function { attributes, visibility, signature, .. } = function;
    let code = code(&Library::new(fields.library.clone()), &signature.ident, &fields, &steps);
    let attributes = attributes.into_iter().filter(docs::is_doc).collect();
    let ident = spans::type_named_like(&signature.ident);
    let agent =
        Agent { kind, attributes, visibility, ident, fields, keys, mistakes, code: Some(code) };
    let declaration = agent.expand_with(&quote!(#(#[allow(unused_imports)] #imports)*));
    quote!(#item #declaration)
}

fn add_new(list: &mut Vec<ListedType>, found: Vec<ListedType>) {
    let spelling = |it: &ListedType| it.ty.to_token_stream().to_string();
    for entry in found {
        match list.iter_mut().find(|known| spelling(known) == spelling(&entry)) {
            Some(known) if entry.attributes.is_empty() => known.attributes.clear(),
            Some(_) => {}
            None => list.push(entry),
        }
    }
}

fn code(
    library: &Library,
    function: &Ident,
    fields: &crate::agent::Fields,
    steps: &Steps,
) -> TokenStream {
    let (input, pattern, argument) = match &fields.input {
        Some(input) => (input.to_token_stream(), quote!(__input), quote!(__input)),
        None => (quote!(()), quote!(()), TokenStream::new()),
    };
    let future =
        spans::over(function, quote!(::std::boxed::Box::pin(#function(__flow, #argument))));
    let output = &fields.output;
    let signals = steps.signals.iter().map(|Signal { name, ty }| match ty {
        Some(ty) => quote!(.signal::<#ty>(#name)),
        None => quote!(.untyped_signal(#name)),
    });
    let others = steps.has_unseen_signals.then(|| quote!(.other_signals()));
    quote!(#library::__private::Code::new::<#input, #output>(|__flow, #pattern| #future) #(#signals)* #others)
}
