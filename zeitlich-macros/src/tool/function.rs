//! The user's function, as the macro gives it back.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{FnArg, Pat, PatIdent, PatType, Signature, Type};

use super::Function;
use crate::docs;

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attributes, visibility, signature, body } = self;
        let mut signature = signature.clone();
        for input in &mut signature.inputs {
            // rustc allows no doc comment on a parameter.
            if let FnArg::Typed(input) = input {
                input.attrs.retain(|attribute| !docs::is_doc(attribute));
            }
        }
        let body = with_loans_rebound(&signature, body);
        // A tool has no choice but to take the model's arguments by value.
        tokens.extend(quote! {
            #(#attributes)*
            #[allow(clippy::needless_pass_by_value)]
            #visibility #signature #body
        });
    }
}

/// To code that writes through a `&Files`, rustc suggests `&mut Files`. For a parameter of an
/// `async fn` it puts that in the wrong place, and for a `let` with the same tokens in the right one.
fn with_loans_rebound(signature: &Signature, body: &TokenStream) -> TokenStream {
    let rebindings = signature.inputs.iter().filter_map(|input| {
        let FnArg::Typed(PatType { pat, ty, .. }) = input else { return None };
        let (Pat::Ident(PatIdent { ident, mutability: None, .. }), Type::Reference(loan)) =
            (&**pat, &**ty)
        else {
            return None;
        };
        let Type::Path(lent) = &*loan.elem else { return None };
        let name = &lent.path.segments.last()?.ident;
        let could_be_mutable = ["Files", "State", "Tasks"].iter().any(|it| name == it);
        let is_used = !ident.to_string().starts_with('_');
        (could_be_mutable && loan.mutability.is_none() && is_used)
            .then(|| quote!(let #ident: #ty = #ident;))
    });
    match body.clone().into_iter().next() {
        // Inner attributes must stay first.
        Some(TokenTree::Group(block))
            if signature.asyncness.is_some()
                && block.delimiter() == Delimiter::Brace
                && !starts_with_attribute(&block) =>
        {
            let statements = block.stream();
            let mut rebound = Group::new(Delimiter::Brace, quote!(#(#rebindings)* #statements));
            rebound.set_span(block.span());
            rebound.into_token_stream()
        }
        _ => body.clone(),
    }
}

fn starts_with_attribute(block: &Group) -> bool {
    matches!(block.stream().into_iter().next(), Some(TokenTree::Punct(mark)) if mark.as_char() == '#')
}
