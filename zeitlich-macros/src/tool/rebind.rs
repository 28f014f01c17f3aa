//! The user's function, as the macro gives it back.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{FnArg, Pat, PatIdent, PatType, Signature, Type};

use super::Function;
use crate::docs;

pub(super) fn given_back(function: &Function) -> TokenStream {
    let Function { attributes, visibility, signature, body } = function;
    let mut signature = signature.clone();
    for input in &mut signature.inputs {
        // rustc allows no doc comment on a parameter.
        if let FnArg::Typed(input) = input {
            input.attrs.retain(|attribute| !docs::is_doc(attribute));
        }
    }
    let body = with_loans_rebound(&mut signature, body);
    // A tool has no choice but to take the model's arguments by value.
    quote! {
            #(#attributes)*
            #[allow(clippy::needless_pass_by_value)]
            #visibility #signature #body
    }
}

/// To code that writes through a `&Files`, rustc suggests `&mut Files`. For a parameter of an
/// `async fn` it puts that in the wrong place, and for a `let` with the same tokens in the right one.
fn with_loans_rebound(signature: &mut Signature, body: &TokenStream) -> TokenStream {
    let Some(TokenTree::Group(block)) = body.clone().into_iter().next() else {
        return body.clone();
    };
    // Inner attributes must stay first.
    let takes_statements = block.delimiter() == Delimiter::Brace && !starts_with_attribute(&block);
    if signature.asyncness.is_none() || !takes_statements {
        return body.clone();
    }
    let (rebindings, statements) = (signature.inputs.iter_mut().filter_map(rebind), block.stream());
    let mut rebound = Group::new(Delimiter::Brace, quote!(#(#rebindings)* #statements));
    rebound.set_span(block.span());
    rebound.into_token_stream()
}

fn rebind(input: &mut FnArg) -> Option<TokenStream> {
    let FnArg::Typed(PatType { pat, ty, .. }) = input else { return None };
    let (Pat::Ident(PatIdent { ident, mutability: None, .. }), Type::Reference(loan)) =
        (&mut **pat, &**ty)
    else {
        return None;
    };
    let Type::Path(lent) = &*loan.elem else { return None };
    let name = &lent.path.segments.last()?.ident;
    let could_be_mutable = ["Files", "State", "Tasks"].iter().any(|it| name == it);
    if !could_be_mutable || loan.mutability.is_some() || ident.to_string().starts_with('_') {
        return None;
    }
    // rustc finds a binding by its place, so only the `let` may have the one that the user wrote.
    let written = ident.clone();
    ident.set_span(written.span().located_at(Span::call_site()));
    Some(quote!(let #written: #ty = #ident;))
}

fn starts_with_attribute(block: &Group) -> bool {
    matches!(block.stream().into_iter().next(), Some(TokenTree::Punct(mark)) if mark.as_char() == '#')
}
