//! Has the compiler run the library's checks on a declaration.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Type;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::{Agent, Fields, ListedType, Sandbox};
use crate::check;
use crate::library::Library;

impl Agent {
    /// The body of one constant for each field. It stops at its first mistake, which is often the
    /// cause of any others there.
    pub(super) fn checks(&self, library: &Library) -> Vec<TokenStream> {
        let Fields { name, tools, subagents, sandbox, from_parent, .. } = &self.fields;
        let ident = &self.ident;
        let declared = quote!(<#ident as #library::agent::DeclaredAgent>);
        let check = |at: Span, call| check::emit(library, at, call);

        let label = ident.unraw().to_string();
        let mut checks = vec![match name {
            Some(name) => check(name.span(), quote!(name(#name))),
            None => check(ident.span(), quote!(name(#label))),
        }];
        if let Some(Sandbox::Provider { settings, .. }) = sandbox {
            let settings = settings.iter().map(|(setting, value)| {
                let setting = setting.variant();
                check(
                    value.span,
                    quote!(setting(&#declared::OUTLINE, #library::__private::Setting::#setting)),
                )
            });
            checks.push(settings.collect());
        }
        if let Some(value) = from_parent {
            checks.push(check(value.span, quote!(from_parent(&#declared::OUTLINE))));
        }
        let start = quote! {
            let __outline = #declared::OUTLINE;
            let __subagents = #declared::SUBAGENTS;
            let __index = 0;
        };
        for (entries, function) in [(tools, quote!(tool)), (subagents, quote!(subagent))] {
            // Only the compiler can count the entries, since it alone knows each `cfg`.
            let each = entries.iter().map(|ListedType { attributes, ty }| {
                let call = quote!(#function(&__outline, __subagents, __index));
                let check = check(last_span(ty), call);
                quote!(#(#attributes)* let __index = { #check __index + 1 };)
            });
            if !entries.is_empty() {
                checks.push(quote!(#start #(#each)*));
            }
        }
        checks.retain(|check| !check.is_empty());
        checks
    }
}

/// Where a type's own name stands.
fn last_span(ty: &Type) -> Span {
    match ty {
        Type::Path(ty) => ty.path.segments.last().map_or(ty.span(), |last| last.ident.span()),
        _ => ty.span(),
    }
}
