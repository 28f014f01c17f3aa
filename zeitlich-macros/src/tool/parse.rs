use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{
    Error, FnArg, GenericArgument, GenericParam, LitStr, Pat, PatType, PathArguments, ReturnType,
    Safety, Signature, Type,
};

use super::{Function, Parameter, Source, Tool};
use crate::library::Library;
use crate::mistakes::Mistakes;
use crate::words::Vocabulary;
use crate::{docs, lists, values};

const KEYS: Vocabulary = Vocabulary {
    what: "a setting of `#[tool]`",
    words: &[
        "idempotent",
        "approval",
        "by_caller",
        "name",
        "former_names",
        "timeout",
        "deadline",
        "crate",
    ],
    elsewhere: &[docs::NOT_A_KEY],
};

impl Tool {
    pub(super) fn parse(
        arguments: TokenStream,
        function: Function,
        mistakes: &mut Mistakes,
    ) -> Self {
        let mut settings = Vec::new();
        let (mut name, mut former_names) = (None, Vec::new());
        let mut library = None;
        let parser = |input: ParseStream<'_>| {
            Ok(lists::keyed(KEYS, input, mistakes, |key, input, mistakes| {
                let setter = quote::format_ident!("{}", key.text);
                if matches!(key.text, "idempotent" | "approval" | "by_caller") {
                    settings.push(quote::quote!(.#setter()));
                    let message =
                        format!("`{setter}` takes no value\nhelp: write it alone, or leave it out");
                    return if input.peek(syn::Token![=]) {
                        Err(input.error(message))
                    } else {
                        Ok(())
                    };
                }
                values::sign('=', key, input, mistakes)?;
                match key.text {
                    "name" => name = Some(values::string(key, input)?),
                    "former_names" => former_names = lists::names(key, input, mistakes)?,
                    "timeout" | "deadline" => {
                        let wait = values::duration(key, input)?;
                        settings.push(quote::quote!(.#setter(#wait)));
                    }
                    _ => library = Some(values::library(input)?),
                }
                Ok(())
            }))
        };
        let parsed = parser.parse2(arguments);
        let is_by_caller =
            mistakes.note(parsed).iter().flatten().any(|key| key.text == "by_caller");

        let parameters = parameters(&function.signature, is_by_caller, mistakes);
        let ident = &function.signature.ident;
        let name = name.unwrap_or_else(|| LitStr::new(&ident.unraw().to_string(), ident.span()));
        Self {
            library: Library::new(library),
            function,
            name,
            settings,
            former_names,
            is_by_caller,
            parameters,
        }
    }
}

fn parameters(
    signature: &Signature,
    is_by_caller: bool,
    mistakes: &mut Mistakes,
) -> Vec<Parameter> {
    if let Safety::Unsafe(keyword) = signature.safety {
        let message = "a tool cannot be `unsafe`, since a model chooses its arguments\n\
            help: check them in the body, and use an `unsafe` block there";
        mistakes.add(keyword, message);
    }
    let mut generics = signature.generics.params.iter();
    if let Some(generic) = generics.find(|it| !matches!(it, GenericParam::Lifetime(_))) {
        mistakes.add(generic, GENERIC);
    }
    if let ReturnType::Type(_, ty) = &signature.output
        && references(ty.to_token_stream()).contains(&Reference::Borrowed)
    {
        let message = "a tool cannot return what it borrows\n\
            help: return an owned type, such as `String` for `&str`";
        mistakes.add(ty, message);
    }
    let mut parameters: Vec<Parameter> = Vec::new();
    for input in &signature.inputs {
        let FnArg::Typed(input) = input else {
            let message = "a tool cannot take `self`\n\
                help: write a free function, and take the value as `&Resource<T>`";
            mistakes.add(input, message);
            continue;
        };
        let Some(new) = mistakes.note(Parameter::parse(input)) else { continue };
        if new.state().is_some() && parameters.iter().any(|it| it.state().is_some()) {
            mistakes.add(&input.ty, "an agent has one state\nhelp: take it once");
        }
        if new.context().is_some() && parameters.iter().any(|it| it.context().is_some()) {
            mistakes.add(&input.ty, "an agent has one context\nhelp: take it once");
        }
        if is_by_caller && matches!(new.source, Source::State { mutable: true, .. }) {
            let message = "a `by_caller` tool only checks its arguments, and cannot change the state\n\
               help: remove `mut`";
            mistakes.add(&input.ty, message);
        }
        if new.is_sent()
            && parameters.iter().any(|parameter| parameter.is_sent() && parameter.name == new.name)
        {
            let message = format!("the model would see two arguments named `{}`", new.name);
            mistakes.add(&input.pat, message + "\nhelp: rename one");
        }
        parameters.push(new);
    }
    parameters
}

const BY_VALUE: &str = "the model's arguments are taken by value";
const GENERIC: &str = "a tool cannot be generic, since the model needs one schema for it\n\
    help: write a concrete type, such as `String`";

impl Parameter {
    fn parse(input: &PatType) -> syn::Result<Self> {
        if let Some(cfg) = input.attrs.iter().find(|attribute| attribute.path().is_ident("cfg")) {
            let message = "a tool's parameter cannot have a `cfg`\nhelp: put it on the function";
            return Err(Error::new_spanned(cfg, message));
        }
        let name = match &*input.pat {
            Pat::Ident(pattern) => Some(pattern.ident.unraw().to_string()),
            _ => None,
        };
        // The underscore of an unused parameter is not for the model.
        let name = name.map(|name| name.strip_prefix('_').map(str::to_owned).unwrap_or(name));
        match ungrouped(&input.ty) {
            Type::ImplTrait(ty) => Err(Error::new_spanned(ty, GENERIC)),
            Type::Reference(reference) => {
                let ty = ungrouped(&reference.elem).clone();
                if let Some(owned) = owned_form(&ty) {
                    let message = format!("{BY_VALUE}\nhelp: write `{owned}`");
                    return Err(Error::new_spanned(reference, message));
                }
                let mutable = reference.mutability.is_some();
                let source = match (wrapped_in("State", &ty), wrapped_in("Context", &ty)) {
                    (Some(inner), _) => Source::State { mutable, inner },
                    (_, Some(_)) if mutable => {
                        let message = "a run's context cannot be changed\n\
               help: remove `mut`, and keep what changes in the agent's `state`";
                        return Err(Error::new_spanned(reference, message));
                    }
                    (_, Some(inner)) => Source::Context { inner },
                    (None, None) => Source::Library { mutable },
                };
                Ok(Self { name: name.unwrap_or_else(|| "lent".to_owned()), ty, source })
            }
            ty if !references(ty.to_token_stream()).is_empty() => {
                let message =
                    format!("{BY_VALUE}\nhelp: write an owned type, such as `String` for `&str`");
                Err(Error::new_spanned(ty, message))
            }
            ty => {
                let unnamed = "the model needs a name for this argument\nhelp: write `name: Type`";
                let name = name.ok_or_else(|| Error::new_spanned(&input.pat, unnamed))?;
                let source = Source::Model { description: docs::text(&input.attrs) };
                Ok(Self { name, ty: ty.clone(), source })
            }
        }
    }
}

/// Looks through the invisible group around a type that came from a `macro_rules!` fragment.
fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        _ => ty,
    }
}

#[derive(PartialEq)]
enum Reference {
    Static,
    Borrowed,
}

/// The references that are spelt out anywhere in a type.
fn references(ty: TokenStream) -> Vec<Reference> {
    let tokens: Vec<_> = ty.into_iter().collect();
    let found = tokens.iter().enumerate().flat_map(|(at, token)| match token {
        TokenTree::Group(group) => references(group.stream()),
        TokenTree::Punct(mark) if mark.as_char() == '&' => {
            let rest = tokens[at + 1..].iter().cloned().collect::<TokenStream>().to_string();
            vec![if rest.starts_with("'static") { Reference::Static } else { Reference::Borrowed }]
        }
        _ => Vec::new(),
    });
    found.collect()
}

fn owned_form(ty: &Type) -> Option<&'static str> {
    match ty {
        Type::Slice(_) => Some("Vec<...>"),
        Type::Path(ty) if ty.path.is_ident("str") => Some("String"),
        Type::Path(ty) if ty.path.is_ident("Path") => Some("PathBuf"),
        _ => None,
    }
}

/// The `T` of a `Name<T>`. This goes by spelling. An alias is no way round a check: the library lends
/// a state only this way, and the builder checks a context again.
fn wrapped_in(name: &str, ty: &Type) -> Option<Box<Type>> {
    let Type::Path(ty) = ty else { return None };
    let last = ty.path.segments.last().filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    match Vec::from_iter(&list.args)[..] {
        [GenericArgument::Type(inner)] => Some(Box::new(inner.clone())),
        _ => None,
    }
}
