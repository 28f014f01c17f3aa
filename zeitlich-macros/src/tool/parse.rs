use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Error, FnArg, GenericParam, LitStr, Pat, PatType, Type};

use super::{Function, Parameter, Source, Tool};
use crate::docs;
use crate::library::Library;
use crate::mistakes::Mistakes;
use crate::words::{Vocabulary, equals};

const KEYS: Vocabulary =
    Vocabulary::new("a setting of `#[tool]`", &["idempotent", "name", "timeout", "crate"]);

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        Ok(Self {
            attributes: input.call(Attribute::parse_outer)?,
            visibility: input.parse()?,
            signature: input.parse()?,
            body: input.parse()?,
        })
    }
}

impl Tool {
    pub(super) fn parse(
        arguments: TokenStream,
        item: TokenStream,
        mistakes: &mut Mistakes,
    ) -> Option<Self> {
        let misplaced = "`#[tool]` belongs on a function\n\
            help: to make a tool of a struct, implement `Tool` for it";
        let function = syn::parse2(item).map_err(|_| Error::new(Span::call_site(), misplaced));
        let mut function: Function = mistakes.note(function)?;

        let (mut idempotent, mut name, mut timeout, mut library) = (false, None, None, None);
        let parser = |input: ParseStream<'_>| {
            KEYS.parse_keys(input, mistakes, |key, input, _| {
                if key.text == "idempotent" {
                    idempotent = true;
                    return Ok(());
                }
                equals(key, input)?;
                match key.text {
                    "name" => name = Some(input.parse()?),
                    "timeout" => timeout = Some(input.parse()?),
                    _ => library = Some(input.parse()?),
                }
                Ok(())
            });
            Ok(())
        };
        let parsed = parser.parse2(arguments);
        mistakes.note(parsed);

        let signature = &mut function.signature;
        let mut generics = signature.generics.params.iter();
        if let Some(generic) = generics.find(|it| !matches!(it, GenericParam::Lifetime(_))) {
            mistakes.add(generic, GENERIC);
        }
        let mut parameters = Vec::new();
        for input in &mut signature.inputs {
            let FnArg::Typed(input) = input else {
                let message = "a tool cannot take `self`\n\
                    help: write a free function, and take the value as `&Resource<T>`";
                mistakes.add(input, message);
                return None;
            };
            parameters.extend(mistakes.note(Parameter::parse(input)));
            // rustc allows no doc comment on a parameter.
            input.attrs.retain(|attribute| !docs::is_doc(attribute));
        }

        if let Some(second) = parameters.iter().filter(|it| it.is_state()).nth(1) {
            mistakes.add(&second.ty, "an agent has one state\nhelp: take it once");
        }

        let ident = &signature.ident;
        let name = name.unwrap_or_else(|| LitStr::new(&ident.unraw().to_string(), ident.span()));
        let library = Library::new(library);
        Some(Self { library, function, name, idempotent, timeout, parameters })
    }
}

const GENERIC: &str = "a tool cannot be generic, since the model needs one schema for it\n\
    help: name the type";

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
                    let message =
                        format!("the model's arguments are taken by value\nhelp: write `{owned}`");
                    return Err(Error::new_spanned(reference, message));
                }
                let state = is_state(&ty);
                let source = Source::Library { mutable: reference.mutability.is_some(), state };
                Ok(Self { name: name.unwrap_or_else(|| "lent".to_owned()), ty, source })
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

fn owned_form(ty: &Type) -> Option<&'static str> {
    match ty {
        Type::Slice(_) => Some("Vec<...>"),
        Type::Path(ty) if ty.path.is_ident("str") => Some("String"),
        Type::Path(ty) if ty.path.is_ident("Path") => Some("PathBuf"),
        _ => None,
    }
}

/// Goes by spelling. An alias is no way round the check: the library lends a state only this way.
fn is_state(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "State"))
}
