//! Places generated code, so that the compiler's errors in it underline what the user wrote.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;

/// `code`, an expression, placed over all of `place`.
///
/// A stable compiler cannot join spans, but it takes an expression's from its first and last
/// tokens.
pub(crate) fn over(place: impl ToTokens, code: TokenStream) -> TokenStream {
    let mut spans = place.into_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    let last = spans.last().unwrap_or(first);
    let placed = code.into_iter().enumerate().map(|(at, mut token)| {
        let span = if at == 0 { first } else { last };
        match &token {
            // `$crate` finds its crate through its span.
            TokenTree::Ident(name) if name == "$crate" => {
                token.set_span(name.span().located_at(span));
            }
            _ => token.set_span(span),
        }
        token
    });
    placed.collect()
}

/// `ty` in an invisible group, inside which [`over`] leaves each token its own place and hygiene.
pub(crate) fn kept(ty: impl ToTokens) -> Group {
    Group::new(Delimiter::None, ty.into_token_stream())
}

/// A span of the macro's own keeps the naming lints off a type that is named like a function.
pub(crate) fn type_named_like(function: &Ident) -> Ident {
    let mut ty = function.clone();
    ty.set_span(Span::call_site().located_at(ty.span()));
    ty
}
