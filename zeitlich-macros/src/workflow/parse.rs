//! The settings of `#[workflow]`, and the signature of its function.

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{FnArg, GenericArgument, LitStr, Pat, PathArguments, ReturnType, Signature, Token, Type};

use super::steps::Signal;
use crate::agent::{Fields, Kind};
use crate::mistakes::Mistakes;
use crate::words::{Vocabulary, Word};
use crate::{docs, lists, values};

const KEYS: Vocabulary = Vocabulary {
    what: "a setting of `#[workflow]`",
    words: &[
        "sandbox",
        "tools",
        "subagents",
        "signals",
        "context",
        "budget",
        "name",
        "former_names",
        "crate",
    ],
    elsewhere: &[
        (&["input"], "the input is the function's second parameter; remove this"),
        (&["output"], "the output is what the function returns; remove this"),
        (&["state"], "a workflow keeps its state in local variables; remove this"),
        (
            &["system", "model", "max_turns"],
            "a workflow has no model; give this to an agent that it calls",
        ),
        (&["agents", "workflows"], "list them in `subagents`"),
        docs::NOT_A_KEY,
    ],
};

/// What only the sandbox of a child can say.
const CHILD_WORDS: [&str; 5] =
    ["source", "continuation", "init", "keep_until_parent_close", "pause_until_parent_close"];

pub(super) struct Settings {
    /// One whose sandbox rests on a parent is only ever a child.
    pub(super) kind: Kind,
    pub(super) fields: Fields,
    pub(super) keys: Vec<Word>,
    pub(super) signals: Vec<Signal>,
}

impl Settings {
    pub(super) fn parse(arguments: TokenStream, mistakes: &mut Mistakes) -> Self {
        let (mut kind, mut fields, mut signals) = (Kind::Agent, Fields::default(), Vec::new());
        let parser = |input: ParseStream<'_>| {
            Ok(lists::keyed(KEYS, input, mistakes, |key, input, mistakes| {
                values::sign('=', key, input, mistakes)?;
                match key.text {
                    "signals" => {
                        return listed_signals(key, input, mistakes).map(|it| signals = it);
                    }
                    "sandbox" if is_of_child(&input.fork()) => kind = Kind::Subagent,
                    _ => {}
                }
                fields.parse(kind, key, input, mistakes)
            }))
        };
        let keys = parser.parse2(arguments);
        Self { keys: mistakes.note(keys).unwrap_or_default(), kind, fields, signals }
    }
}

fn is_of_child(sandbox: ParseStream<'_>) -> bool {
    let is_inherit = matches!(sandbox.parse(), Ok(Type::Path(ty)) if ty.path.is_ident("inherit"));
    let Ok(TokenTree::Group(settings)) = sandbox.parse() else { return is_inherit };
    is_inherit
        || settings.stream().into_iter().any(|word| CHILD_WORDS.contains(&&*word.to_string()))
}

fn listed_signals(
    key: Word,
    input: ParseStream<'_>,
    mistakes: &mut Mistakes,
) -> syn::Result<Vec<Signal>> {
    const FORM: &str = "a signal has a name and a type\nhelp: write `booked: Booked`";
    let (list, mut signals) = (lists::bracketed(key, input)?, Vec::new());
    lists::each_entry(&list, mistakes, |entry, _| {
        let wrong = entry.error(FORM);
        let name = match entry.parse::<Option<LitStr>>()? {
            Some(name) => Ok(name),
            None => {
                Ident::parse_any(entry).map(|it| LitStr::new(&it.unraw().to_string(), it.span()))
            }
        };
        let name =
            name.and_then(|name| entry.parse::<Token![:]>().map(|_| name)).map_err(|_| wrong)?;
        signals.push(Signal { name, ty: Some(values::whole(entry, FORM)?) });
        Ok(())
    });
    Ok(signals)
}

pub(super) struct Shape {
    /// None if the function has no name for its flow.
    pub(super) flow: Option<Ident>,
    pub(super) input: Option<Type>,
    pub(super) output: Option<Type>,
}

impl Shape {
    pub(super) fn parse(signature: &Signature, mistakes: &mut Mistakes) -> Self {
        if signature.asyncness.is_none() {
            mistakes.add(signature.fn_token, "a workflow awaits its steps\nhelp: write `async fn`");
        }
        if let Some(generic) = signature.generics.type_params().next() {
            let message = "a workflow cannot be generic, since its runs are stored under one name\n\
                help: write a concrete type";
            mistakes.add(generic, message);
        }
        let mut inputs = signature.inputs.iter();
        let flow = match inputs.next() {
            Some(FnArg::Typed(first)) if is_flow(&first.ty) => match &*first.pat {
                Pat::Ident(name) => Some(name.ident.clone()),
                _ => None,
            },
            other => {
                let message =
                    "a workflow's first parameter is its flow\nhelp: write `flow: &Flow` first";
                match other {
                    Some(first) => mistakes.add(first, message),
                    None => mistakes.add(&signature.ident, message),
                }
                return Self { flow: None, input: None, output: output(signature, mistakes) };
            }
        };
        let input = match inputs.next() {
            Some(FnArg::Typed(input))
                if matches!(*input.ty, Type::Reference(_) | Type::ImplTrait(_)) =>
            {
                let message = "a workflow's input is stored, and taken by value\n\
                    help: write an owned type; a resource or a sandbox is for a `#[tool]` to take";
                mistakes.add(&input.ty, message);
                None
            }
            Some(FnArg::Typed(input)) if signature.generics.type_params().next().is_none() => {
                Some((*input.ty).clone())
            }
            _ => None,
        };
        if let Some(extra) = inputs.next() {
            mistakes.add(extra, "a workflow has one input\nhelp: put its parts into a struct");
        }
        Self { flow, input, output: output(signature, mistakes) }
    }
}

fn is_flow(ty: &Type) -> bool {
    match ty {
        Type::Group(group) => is_flow(&group.elem),
        Type::Reference(to) => {
            to.mutability.is_none()
                && matches!(&*to.elem, Type::Path(ty) if ty.path.segments.last().is_some_and(|it| it.ident == "Flow"))
        }
        _ => false,
    }
}

/// The `T` of its `Result<T, FlowError>`.
fn output(signature: &Signature, mistakes: &mut Mistakes) -> Option<Type> {
    let message = "a workflow returns a `Result<T, FlowError>`\nhelp: for no output, write `-> Result<(), FlowError>`";
    let ReturnType::Type(_, ty) = &signature.output else {
        mistakes.add(&signature.ident, message);
        return None;
    };
    let last = if let Type::Path(ty) = &**ty { ty.path.segments.last() } else { None };
    let arguments =
        match last.filter(|it| it.ident.to_string().ends_with("Result")).map(|it| &it.arguments) {
            Some(PathArguments::AngleBracketed(list)) => Vec::from_iter(&list.args),
            _ => Vec::new(),
        };
    let is_flow_error = |error: &Type| matches!(error, Type::Path(it) if it.path.segments.last().is_some_and(|it| it.ident == "FlowError"));
    match arguments[..] {
        _ if signature.generics.type_params().next().is_some() => None,
        [GenericArgument::Type(output)] => Some(output.clone()),
        [GenericArgument::Type(output), GenericArgument::Type(error)] if is_flow_error(error) => {
            Some(output.clone())
        }
        _ => {
            mistakes.add(ty, message);
            None
        }
    }
}
