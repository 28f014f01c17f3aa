//! The function that an attribute stands on.

use proc_macro2::{Span, TokenStream};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Signature, Visibility};

/// Its body stays unparsed, so that half-typed code in it passes through.
pub(crate) struct Function {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) signature: Signature,
    pub(crate) body: TokenStream,
}

impl Function {
    /// `misplaced` is the message for an item that is no function.
    pub(crate) fn parse_item(item: TokenStream, misplaced: &str) -> syn::Result<Self> {
        let parser = |input: ParseStream<'_>| {
            Ok(Self {
                attributes: input.call(Attribute::parse_outer)?,
                visibility: input.parse()?,
                signature: input.parse()?,
                body: input.parse()?,
            })
        };
        parser.parse2(item).map_err(|_| Error::new(Span::call_site(), misplaced))
    }
}
