//! Turns a check of the library's into a compile error.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use crate::library::Library;
use crate::spans;

/// A statement for a constant, which fails at `at` if `call`, of a check, finds a mistake.
pub(crate) fn emit(library: &Library, at: Span, call: TokenStream) -> TokenStream {
    let refuse = quote!(#library::__private::check::refuse(#library::__private::check::#call));
    let refuse = spans::over(Ident::new("place", at), refuse);
    quote!(#refuse;)
}
