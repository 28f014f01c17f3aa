//! The path by which generated code names the library.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::Path;

pub(crate) struct Library(TokenStream);

impl Library {
    /// The path given with `crate`, or else the dependency's name in the caller's manifest.
    pub(crate) fn new(given: Option<Path>) -> Self {
        Self(given.map_or_else(
            || {
                let name = match crate_name("zeitlich") {
                    Ok(FoundCrate::Name(name)) => name,
                    Ok(FoundCrate::Itself) | Err(_) => "zeitlich".to_owned(),
                };
                let name = Ident::new(&name, Span::call_site());
                quote!(::#name)
            },
            Path::into_token_stream,
        ))
    }
}

impl ToTokens for Library {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}
