//! Turns doc comments into the text that a model reads.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, ExprLit, Lit, Meta};

/// The help for a `description` key, which no macro has.
pub(crate) const NOT_A_KEY: (&[&str], &str) =
    (&["description"], "the model reads the doc comment; move the text there");

pub(crate) fn is_doc(attribute: &Attribute) -> bool {
    matches!(&attribute.meta, Meta::NameValue(doc) if doc.path.is_ident("doc"))
}

/// Whether `attributes` hold a doc comment that is not blank.
pub(crate) fn has_text(attributes: &[Attribute]) -> bool {
    values(attributes).any(|doc| line(doc).is_none_or(|line| !line.is_empty()))
}

/// A `&'static str` expression with the doc comment among `attributes`.
pub(crate) fn text(attributes: &[Attribute]) -> TokenStream {
    let lines: Option<Vec<_>> = values(attributes).map(line).collect();
    if let Some(lines) = lines {
        return lines.join("\n").trim().to_token_stream();
    }
    // Something like `#[doc = include_str!("…")]`, whose text only the compiler knows.
    let lines = values(attributes).map(|doc| match line(doc) {
        Some(line) => line.to_token_stream(),
        None => doc.to_token_stream(),
    });
    quote!(::core::concat!(#(#lines, "\n"),*))
}

fn values(attributes: &[Attribute]) -> impl Iterator<Item = &Expr> {
    let docs = attributes.iter().filter(|attribute| is_doc(attribute));
    docs.filter_map(|doc| doc.meta.require_name_value().ok()).map(|doc| &doc.value)
}

fn line(value: &Expr) -> Option<String> {
    let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = value else { return None };
    let line = line.value();
    Some(line.strip_prefix(' ').unwrap_or(&line).trim_end().to_owned())
}
