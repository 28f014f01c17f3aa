//! Turns doc comments into the text that a model reads.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, ExprLit, Lit, Meta};

pub(crate) fn is_doc(attribute: &Attribute) -> bool {
    matches!(&attribute.meta, Meta::NameValue(doc) if doc.path.is_ident("doc"))
}

/// A `&'static str` expression with the doc comment among `attributes`.
pub(crate) fn text(attributes: &[Attribute]) -> TokenStream {
    let docs = attributes.iter().filter(|attribute| is_doc(attribute));
    let values: Vec<_> = docs.filter_map(|doc| doc.meta.require_name_value().ok()).collect();
    let lines: Option<Vec<_>> = values.iter().map(|doc| line(&doc.value)).collect();
    if let Some(lines) = lines {
        return lines.join("\n").trim().to_token_stream();
    }
    // Something like `#[doc = include_str!("…")]`, whose text only the compiler knows.
    let lines = values.iter().map(|doc| match line(&doc.value) {
        Some(line) => line.to_token_stream(),
        None => doc.value.to_token_stream(),
    });
    quote!(::core::concat!(#(#lines, "\n"),*))
}

fn line(value: &Expr) -> Option<String> {
    let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = value else { return None };
    let line = line.value();
    Some(line.strip_prefix(' ').unwrap_or(&line).trim_end().to_owned())
}
