//! Reads what follows a key, and says in the key's own terms what should have.

use proc_macro2::Punct;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, ExprLit, Lit, LitStr, Path, Token};

use crate::lists::at_end_of_entry;
use crate::mistakes::Mistakes;
use crate::words::Word;

/// Reads the `sign` between a key and its value: `=` in an attribute, and `:` in a declaration.
pub(crate) fn sign(
    sign: char,
    key: Word,
    input: ParseStream<'_>,
    mistakes: &mut Mistakes,
) -> syn::Result<()> {
    let name = key.text;
    let usage = if sign == ':' { format!("`{name}: ...`") } else { format!("`{name} = ...`") };
    if !input.peek(Token![:]) && !input.peek(Token![=]) {
        return Err(key.error(format!("`{name}` takes a value\nhelp: write {usage}")));
    }
    let written: Punct = input.parse()?;
    if written.as_char() != sign {
        mistakes.add(written, format!("`{name}` is followed by `{sign}`\nhelp: write {usage}"));
    }
    Ok(())
}

/// Reads a `T` that fills the rest of the entry, or fails with `message`.
pub(crate) fn whole<T: Parse>(input: ParseStream<'_>, message: &str) -> syn::Result<T> {
    let start = input.span();
    input.parse().ok().filter(|_| at_end_of_entry(input)).ok_or_else(|| Error::new(start, message))
}

/// The same for an expression. For one that is begun and broken, the parser's own error says more.
pub(crate) fn expression(input: ParseStream<'_>, message: &str) -> syn::Result<Expr> {
    if !at_end_of_entry(input) {
        input.fork().parse::<Expr>()?;
    }
    whole(input, message)
}

pub(crate) fn string(key: Word, input: ParseStream<'_>) -> syn::Result<LitStr> {
    whole(input, &format!("`{}` takes a string literal\nhelp: put it in quotes", key.text))
}

pub(crate) fn duration(key: Word, input: ParseStream<'_>) -> syn::Result<Expr> {
    let help = "help: write one, as in `Duration::from_secs(30)`";
    let message = format!("`{}` takes a `Duration`\n{help}", key.text);
    let value = expression(input, &message)?;
    match ungrouped(&value) {
        Expr::Lit(_) => Err(Error::new_spanned(value, message)),
        _ => Ok(value),
    }
}

pub(crate) fn turns(input: ParseStream<'_>) -> syn::Result<Expr> {
    let message = "`max_turns` takes a number above zero\nhelp: write one, as in `max_turns: 50`";
    let value = expression(input, message)?;
    let valid = match ungrouped(&value) {
        Expr::Lit(ExprLit { lit: Lit::Int(turns), .. }) => turns.base10_digits() != "0",
        other => !matches!(other, Expr::Lit(_)),
    };
    if valid { Ok(value) } else { Err(Error::new_spanned(value, message)) }
}

pub(crate) fn library(input: ParseStream<'_>) -> syn::Result<Path> {
    whole(input, "`crate` takes the path of the library\nhelp: write it without quotes")
}

/// Looks through the invisible group around an expression from a `macro_rules!` fragment.
pub(crate) fn ungrouped(value: &Expr) -> &Expr {
    match value {
        Expr::Group(group) => ungrouped(&group.expr),
        _ => value,
    }
}
