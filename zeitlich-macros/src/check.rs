//! Turns a check of the library's into a compile error.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

/// A statement for a `const` block that fails at `at` if `check` finds a mistake.
pub(crate) fn emit(at: Span, check: TokenStream) -> TokenStream {
    let text = quote!(__mistake.as_str());
    let fail = quote_spanned!(at=> ::core::panic!("{}", #text));
    quote! {
        if let ::core::option::Option::Some(__mistake) = #check {
            #fail
        }
    }
}
