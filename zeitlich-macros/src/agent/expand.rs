use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Expr, Type};

use super::{Agent, Fields, Kind, ListedType, Sandbox};
use crate::library::Library;
use crate::{docs, spans, values};

impl Agent {
    pub(super) fn expand(mut self) -> TokenStream {
        let library = Library::new(self.fields.library.take());
        let Self { attributes, visibility, ident, mistakes, fields, .. } = &self;
        let role = match (self.kind, &fields.output) {
            (Kind::Subagent, _) => quote!(impl #library::agent::Subagent for #ident {}),
            (Kind::Agent, output) => {
                let string = quote!(::std::string::String);
                let output = output.as_ref().map_or(string, Type::to_token_stream);
                quote!(impl #library::agent::Agent for #ident { type Output = #output; })
            }
        };
        // What was understood of a declaration with a mistake may look wrong in further ways.
        let checks = if mistakes.is_empty() { self.checks(&library) } else { Vec::new() };
        let outline = self.outline(&library);
        let definition = self.definition(&library);
        let subagents = fields.subagents.iter().map(|ListedType { attributes, ty }| {
            let kept = spans::kept(ty);
            let entry = spans::over(ty, quote!(<#kept as #library::agent::Subagent>::ENTRY));
            quote!(#(#attributes)* #entry)
        });
        let cfgs = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let cfgs = quote!(#(#cfgs)*);
        quote! {
            #(#attributes)*
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
            #visibility struct #ident;

            #cfgs
            #[automatically_derived]
            impl #library::agent::DeclaredAgent for #ident {
                const OUTLINE: #library::__private::Outline = #outline;
                const SUBAGENTS: &'static [#library::__private::SubagentEntry] = &[#(#subagents),*];

                fn definition() -> #library::__private::Definition {
                    #definition
                }
            }

            #cfgs
            #[automatically_derived]
            #role

            #(#cfgs const _: () = { #checks };)*

            #mistakes
        }
    }

    /// The method that is named like a field, placed at the field's key for the compiler to blame.
    fn setter(&self, field: &str) -> Ident {
        let key = self.keys.iter().find(|key| key.text == field);
        Ident::new(field, key.map_or_else(Span::call_site, |key| key.span))
    }

    fn outline(&self, library: &Library) -> TokenStream {
        let Fields { name, tools, sandbox, state, thread, from_parent, .. } = &self.fields;
        let kind = if self.kind == Kind::Agent { quote!(agent) } else { quote!(subagent) };
        let label = self.ident.unraw().to_string();
        let description = docs::text(&self.attributes);
        let mut outline = quote!(#library::__private::Outline::#kind(#label, #description));
        outline.extend(name.as_ref().map(|name| quote!(.name(#name))));
        if !self.mistakes.is_empty() {
            return self.mention_types(outline);
        }
        let setter = self.setter("state");
        outline.extend(state.as_ref().map(|state| quote!(.#setter::<#state>())));
        if !tools.is_empty() {
            let state = state.as_ref().map_or(quote!(()), Type::to_token_stream);
            let tools = tools.iter().map(|ListedType { attributes, ty }| {
                let (kept, state) = (spans::kept(ty), spans::kept(&state));
                let entry = quote!(<#kept as #library::__private::ToolFor<#state>>::ENTRY);
                let entry = spans::over(ty, entry);
                quote!(#(#attributes)* #entry)
            });
            outline.extend(quote!(.tools(&[#(#tools),*])));
        }
        outline.extend(sandbox.as_ref().map(|sandbox| match sandbox {
            Sandbox::Inherit => quote!(.inherit_sandbox()),
            Sandbox::Provider { ty, settings } => {
                let (label, method) = (spelling(ty), self.setter("sandbox"));
                let settings = settings.iter().map(|(setting, value)| {
                    let setter = format_ident!("{}", setting.text);
                    let (ty, value) = (setting.variant(), value.variant());
                    quote!(.#setter(#library::__private::#ty::#value))
                });
                quote!(.#method::<#ty>(#label, #library::__private::SandboxSettings::new() #(#settings)*))
            }
        }));
        let thread = thread.map(|mode| mode.variant());
        outline.extend(thread.map(|mode| quote!(.thread(#library::__private::ThreadMode::#mode))));
        outline.extend(from_parent.as_ref().map(|value| quote!(.from_parent(#value))));
        outline
    }

    /// Keeps the user's imports in use in a stand-in, whose outline has no types in it.
    fn mention_types(&self, outline: TokenStream) -> TokenStream {
        let Fields { tools, sandbox, state, .. } = &self.fields;
        let mention = |ty: &Type| quote!(let _: ::core::option::Option<#ty>;);
        let tools = tools.iter().map(|ListedType { attributes, ty }| {
            let mention = mention(ty);
            quote!(#(#attributes)* #mention)
        });
        let provider = match sandbox {
            Some(Sandbox::Provider { ty, .. }) => Some(mention(ty)),
            _ => None,
        };
        let state = state.as_ref().map(mention);
        quote!({ #(#tools)* #provider #state #outline })
    }

    fn definition(&self, library: &Library) -> TokenStream {
        let Fields { system, model, max_turns, timeout, output, budget, compaction, hooks, .. } =
            &self.fields;
        let mut definition = quote!(#library::__private::Definition::of::<Self>());
        definition.extend(system.as_ref().map(|system| {
            let (method, check) = match values::ungrouped(system) {
                Expr::Closure(_) => (quote!(system_with), quote!(computed)),
                _ => (quote!(system), quote!(fixed)),
            };
            let prompt = spans::over(system, quote!(#library::__private::prompt::#check(#system)));
            quote!(.#method(#prompt))
        }));
        let is_computed = matches!(model.as_ref().map(values::ungrouped), Some(Expr::Closure(_)));
        for (field, value) in [
            (if is_computed { "model_with" } else { "model" }, model),
            ("max_turns", max_turns),
            ("timeout", timeout),
            ("budget", budget),
            ("compaction", compaction),
        ] {
            let setter = self.setter(field);
            definition.extend(value.as_ref().map(|value| quote!(.#setter(#value))));
        }
        let setter = self.setter("hooks");
        definition.extend(hooks.iter().map(|hooks| quote!(.#setter(#hooks))));
        let setter = self.setter("output");
        definition.extend(output.as_ref().map(|output| quote!(.#setter::<#output>())));
        definition
    }
}

/// A type as a person writes it, without the spaces that a token stream puts around its marks.
fn spelling(ty: &Type) -> String {
    let in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut text = String::new();
    for piece in ty.to_token_stream().to_string().split_whitespace() {
        if text.ends_with(',') || text.ends_with(in_word) && piece.starts_with(in_word) {
            text.push(' ');
        }
        text.push_str(piece);
    }
    text
}
