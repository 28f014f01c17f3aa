use proc_macro2::TokenStream;
use quote::quote;

use super::{Kind, Provider};
use crate::words::Word;
use crate::{check, spans};

impl Provider {
    pub(super) fn expand(&self) -> TokenStream {
        let Self { library, id, .. } = self;
        let capabilities = set(&quote!(#library::sandbox::Capabilities), &self.capabilities);
        let features = set(&quote!(#library::sandbox::Features), &self.features);
        let declaration = self.implement(
            quote!(#library::sandbox::ProviderOrSlot),
            quote! {
                const ID: &'static ::core::primitive::str = #id;
                const CAPABILITIES: #library::sandbox::Capabilities = #capabilities;
                const FEATURES: #library::sandbox::Features = #features;
            },
        );
        let rest = match self.kind {
            Kind::Slot => self.implement(quote!(#library::sandbox::Slot), quote!()),
            Kind::Provider => self.operations(),
        };
        let valid_id = check::emit(library, id.span(), quote!(name(#id)));
        quote!(#declaration #rest const _: () = { #valid_id };)
    }

    /// Rules out both kinds of drift: the markers are what each capability's trait requires, and
    /// the table requires each listed capability's trait.
    fn operations(&self) -> TokenStream {
        let library = &self.library;
        let markers = self.capabilities.iter().map(|capability| {
            let marker = capability.variant();
            let declares =
                quote!(#library::sandbox::Declares<#library::sandbox::capability::#marker>);
            self.implement(declares, quote!())
        });
        let operations = quote!(#library::__private::Operations::<Self>);
        let required = spans::over(&self.item.ident, quote!(#operations::required()));
        let listed = self.capabilities.iter().filter(|_| self.checked).map(|capability| {
            let capability = capability.ident();
            spans::over(&capability, quote!(#operations::#capability))
        });
        let table = self.implement(
            quote!(#library::__private::DeclaredProvider),
            quote! {
                fn operations() -> #library::__private::Operations<Self> {
                    #required #(.and(#listed))*
                }
            },
        );
        quote!(#(#markers)* #table)
    }

    fn implement(&self, path: TokenStream, body: TokenStream) -> TokenStream {
        let name = &self.item.ident;
        let (parameters, arguments, bounds) = self.item.generics.split_for_impl();
        quote! {
            #[automatically_derived]
            impl #parameters #path for #name #arguments #bounds { #body }
        }
    }
}

fn set(path: &TokenStream, members: &[Word]) -> TokenStream {
    let mut members = members.iter().map(|member| member.constant());
    match members.next() {
        Some(first) => quote!(#path::#first #(.and(#path::#members))*),
        None => quote!(#path::NONE),
    }
}
