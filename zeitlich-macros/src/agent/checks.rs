//! Has the compiler run the library's checks on a declaration.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Lit, LitStr, Type};

use super::{Agent, Fields, ListedType, Sandbox};
use crate::library::Library;
use crate::{check, values};

impl Agent {
    /// The body of one constant for each field. It stops at its first mistake, which is often the
    /// cause of any others there.
    pub(super) fn checks(&self, library: &Library) -> Vec<TokenStream> {
        let Fields {
            name,
            former_names,
            state_name,
            tools,
            subagents,
            hands_over_to,
            hooks,
            sandbox,
            from_parent,
            ..
        } = &self.fields;
        let ident = &self.ident;
        let declared = quote!(<#ident as #library::agent::DeclaredAgent>);
        let check = |at: Span, call| check::emit(library, at, call);

        let label = ident.unraw().to_string();
        let mut checks = vec![match name {
            Some(name) => check(name.span(), quote!(name(#name))),
            None => check(ident.span(), quote!(name(#label))),
        }];
        let other_names = former_names.iter().chain(state_name);
        checks.push(other_names.map(|name| check(name.span(), quote!(name(#name)))).collect());
        let hooked = hooks.iter().filter_map(hooked_name).map(|name| {
            check(name.span(), quote!(hooked(&#declared::OUTLINE, #declared::SUBAGENTS, #name)))
        });
        checks.push(hooked.collect());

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
        for (entries, function, list) in [
            (tools, quote!(tool), quote!(SUBAGENTS)),
            (subagents, quote!(subagent), quote!(SUBAGENTS)),
            (hands_over_to, quote!(hand_over), quote!(HAND_OVERS)),
        ] {
            let start = quote! {
                let __outline = #declared::OUTLINE;
                let __agents = #declared::#list;
                let __index = 0;
            };
            // Only the compiler can count the entries, since it alone knows each `cfg`.
            let each = entries.iter().map(|ListedType { attributes, ty }| {
                let call = quote!(#function(&__outline, __agents, __index));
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

/// The name in a `for_tool("name", ...)`.
fn hooked_name(hooks: &Expr) -> Option<&LitStr> {
    let Expr::Call(call) = values::ungrouped(hooks) else { return None };
    let Expr::Path(function) = &*call.func else { return None };
    let is_for_tool = function.path.segments.last()?.ident == "for_tool";
    match values::ungrouped(call.args.first()?) {
        Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) if is_for_tool => Some(name),
        _ => None,
    }
}

/// Where a type's own name stands.
fn last_span(ty: &Type) -> Span {
    match ty {
        Type::Path(ty) => ty.path.segments.last().map_or(ty.span(), |last| last.ident.span()),
        _ => ty.span(),
    }
}
