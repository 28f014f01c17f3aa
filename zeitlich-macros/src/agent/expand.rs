use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Type};

use super::{Agent, Entry, Fields, Kind, Sandbox};
use crate::library::Library;
use crate::{check, docs};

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
        let checks = mistakes.is_empty().then(|| self.checks(&library));
        let (outline, definition) = (self.outline(&library), self.definition(&library));
        let subagents = fields.subagents.iter().map(|Entry { attributes, ty }| {
            quote!(#(#attributes)* #library::agent::SubagentEntry::of::<#ty>())
        });
        let cfgs = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        quote! {
            #(#attributes)*
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
            #visibility struct #ident;

            #(#cfgs)*
            const _: () = {
                #[automatically_derived]
                impl #library::agent::DeclaredAgent for #ident {
                    const OUTLINE: #library::agent::Outline = #outline;
                    const SUBAGENTS: &'static [#library::agent::SubagentEntry] = &[#(#subagents),*];

                    fn definition() -> #library::agent::Definition {
                        #definition
                    }
                }

                #[automatically_derived]
                #role

                #checks
            };

            #mistakes
        }
    }

    fn outline(&self, library: &Library) -> TokenStream {
        let Fields { name, tools, sandbox, state, thread, from_parent, .. } = &self.fields;
        let kind = if self.kind == Kind::Agent { quote!(agent) } else { quote!(subagent) };
        let (label, description) = (self.ident.unraw().to_string(), docs::text(&self.attributes));
        let mut outline = quote!(#library::agent::Outline::#kind(#label, #description));
        outline.extend(name.as_ref().map(|name| quote!(.name(#name))));
        if !self.mistakes.is_empty() {
            return self.mention_types(outline);
        }
        outline.extend(state.as_ref().map(|state| quote!(.state::<#state>())));
        if !tools.is_empty() {
            let state = state.as_ref().map_or(quote!(()), Type::to_token_stream);
            let tools = tools.iter().map(|Entry { attributes, ty }| {
                quote!(#(#attributes)* #library::agent::ToolEntry::of::<#ty, #state>())
            });
            outline.extend(quote!(.tools(const { &[#(#tools),*] })));
        }
        outline.extend(sandbox.as_ref().map(|sandbox| match sandbox {
            Sandbox::Inherit => quote!(.inherit_sandbox()),
            Sandbox::Provider { ty, settings } => {
                let label = ty.to_token_stream().to_string().replace(' ', "").replace(',', ", ");
                let settings = settings.iter().map(|(setting, value)| {
                    let setter = format_ident!("{}", setting.text);
                    let (ty, value) = (setting.variant(), value.variant());
                    quote!(.#setter(#library::agent::#ty::#value))
                });
                quote!(.sandbox::<#ty>(#label, #library::agent::SandboxSettings::new() #(#settings)*))
            }
        }));
        let thread = thread.map(|mode| mode.variant());
        outline.extend(thread.map(|mode| quote!(.thread(#library::agent::ThreadMode::#mode))));
        outline.extend(from_parent.as_ref().map(|value| quote!(.from_parent(#value))));
        outline
    }

    /// Keeps the user's imports in use in a stand-in, whose outline has no types in it.
    fn mention_types(&self, outline: TokenStream) -> TokenStream {
        let Fields { tools, sandbox, state, .. } = &self.fields;
        let mention = |ty: &Type| quote!(let _: ::core::option::Option<#ty>;);
        let tools = tools.iter().map(|Entry { attributes, ty }| {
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
        let Fields { system, model, max_turns, timeout, output, .. } = &self.fields;
        let mut definition = quote!(#library::agent::Definition::of::<Self>());
        definition.extend(system.as_ref().map(|system| match system {
            Expr::Closure(_) => quote!(.system_with(#system)),
            _ => quote!(.system(#system)),
        }));
        definition.extend(model.as_ref().map(|model| quote!(.model(#model))));
        definition.extend(max_turns.as_ref().map(|turns| quote!(.max_turns(#turns))));
        definition.extend(timeout.as_ref().map(|timeout| quote!(.timeout(#timeout))));
        definition.extend(output.as_ref().map(|output| quote!(.output::<#output>())));
        definition
    }

    /// One constant for each field. It stops at its first mistake, which is often the cause of
    /// any others there.
    fn checks(&self, library: &Library) -> TokenStream {
        let Fields { name, tools, subagents, sandbox, from_parent, .. } = &self.fields;
        let ident = &self.ident;
        let check = |at: Span, call| check::emit(at, quote!(#library::agent::check::#call));
        let each = |entries: &[Entry], function| {
            let checks = entries.iter().map(|Entry { attributes, ty }| {
                let check = check(last_span(ty), quote!(#function(__OUTLINE, __SUBAGENTS, __next)));
                quote!(#(#attributes)* let __next = { #check __next + 1 };)
            });
            (!entries.is_empty()).then(|| quote!(let __next = 0; #(#checks)*))
        };
        let settings = match sandbox {
            Some(Sandbox::Provider { settings, .. }) => settings.as_slice(),
            _ => &[],
        };
        let settings = settings.iter().map(|(setting, value)| {
            let setting = setting.variant();
            check(value.span, quote!(setting(__OUTLINE, #library::agent::Setting::#setting)))
        });
        let label = ident.unraw().to_string();
        let fields = [
            Some(match name {
                Some(name) => check(name.span(), quote!(name(#name))),
                None => check(ident.span(), quote!(name(#label))),
            }),
            Some(settings.collect::<TokenStream>()).filter(|checks| !checks.is_empty()),
            from_parent.as_ref().map(|value| check(value.span, quote!(from_parent(__OUTLINE)))),
            each(tools, quote!(tool)),
            each(subagents, quote!(subagent)),
        ];
        let fields = fields.into_iter().flatten();
        quote! {
            const __OUTLINE: &#library::agent::Outline =
                &<#ident as #library::agent::DeclaredAgent>::OUTLINE;
            const __SUBAGENTS: &[#library::agent::SubagentEntry] =
                <#ident as #library::agent::DeclaredAgent>::SUBAGENTS;
            #(const _: () = { #fields };)*
        }
    }
}

/// Where a type's own name stands. A stable compiler cannot span a whole path.
fn last_span(ty: &Type) -> Span {
    match ty {
        Type::Path(ty) => ty.path.segments.last().map_or(ty.span(), |last| last.ident.span()),
        _ => ty.span(),
    }
}
