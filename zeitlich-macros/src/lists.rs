//! Reads comma-separated lists, and finds its way back after a mistake in one.

use proc_macro2::{Ident, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{ParseBuffer, ParseStream};
use syn::{Error, LitStr, Token};

use crate::mistakes::Mistakes;
use crate::words::{Vocabulary, Word, WrongWord};

/// Has `entry` read each entry. A wrong one is noted and skipped.
pub(crate) fn each_entry(
    input: ParseStream<'_>,
    mistakes: &mut Mistakes,
    mut entry: impl FnMut(ParseStream<'_>, &mut Mistakes) -> syn::Result<()>,
) {
    while !input.is_empty() {
        let read = entry(input, mistakes).and_then(|()| comma(input, mistakes));
        if mistakes.note(read).is_none() {
            skip_value(input);
            let _ = input.parse::<Token![,]>();
        }
    }
}

/// Reads `[word, word]` after `key`, noting each word that is wrong or repeated.
pub(crate) fn words(
    key: Word,
    valid: Vocabulary,
    input: ParseStream<'_>,
    mistakes: &mut Mistakes,
) -> syn::Result<Vec<Word>> {
    let list = bracketed(key, input)?;
    let mut words: Vec<Word> = Vec::new();
    each_entry(&list, mistakes, |entry, _| {
        let word = valid.parse(entry)?;
        if words.iter().any(|earlier| earlier.text == word.text) {
            return Err(word.error(format!("`{}` is listed twice\nhelp: remove one", word.text)));
        }
        words.push(word);
        Ok(())
    });
    Ok(words)
}

/// Reads `["name", "name"]` after `key`.
pub(crate) fn names(
    key: Word,
    input: ParseStream<'_>,
    mistakes: &mut Mistakes,
) -> syn::Result<Vec<LitStr>> {
    let list = bracketed(key, input)?;
    let mut names = Vec::new();
    each_entry(&list, mistakes, |entry, _| {
        let message = format!("`{}` takes string literals\nhelp: put it in quotes", key.text);
        names.push(entry.parse().map_err(|error| Error::new(error.span(), message))?);
        Ok(())
    });
    Ok(names)
}

/// What stands between the brackets after `key`.
pub(crate) fn bracketed<'a>(key: Word, input: &ParseBuffer<'a>) -> syn::Result<ParseBuffer<'a>> {
    if !input.peek(syn::token::Bracket) {
        let help = "help: put the entries in brackets, as in `[first, second]`";
        return Err(Error::new(input.span(), format!("`{}` takes a list\n{help}", key.text)));
    }
    let list;
    syn::bracketed!(list in input);
    Ok(list)
}

/// Reads entries that each begin with a key, has `value` read the rest, and returns the keys.
pub(crate) fn keyed(
    keys: Vocabulary,
    input: ParseStream<'_>,
    mistakes: &mut Mistakes,
    mut value: impl FnMut(Word, ParseStream<'_>, &mut Mistakes) -> syn::Result<()>,
) -> Vec<Word> {
    let mut given: Vec<Word> = Vec::new();
    let mut lost = false;
    each_entry(input, mistakes, |entry, mistakes| {
        let has_value = at_key(entry);
        let read = match keys.parse(entry) {
            Ok(key) if given.iter().any(|earlier| earlier.text == key.text) => {
                Err(key.error(format!("`{}` is given twice\nhelp: remove one", key.text)))
            }
            Ok(key) => {
                given.push(key);
                value(key, entry, mistakes)
            }
            // More of the value that was wrong, as in `caps = pause, resume`.
            Err(_) if lost && !has_value => {
                skip_value(entry);
                return Ok(());
            }
            Err(WrongWord { error, meant }) => {
                // Reading the value keeps the user's imports in use.
                if let Some(key) = meant {
                    let _ = value(key, entry, &mut Mistakes::default());
                }
                Err(error)
            }
        };
        lost = read.is_err();
        read
    });
    given
}

/// Whether a key and its `:` or `=` come next.
pub(crate) fn at_key(input: ParseStream<'_>) -> bool {
    let assigns = input.peek2(Token![:]) || input.peek2(Token![=]);
    input.peek(Ident::peek_any) && assigns && !input.peek2(Token![::])
}

/// Whether an entry can end here, perhaps with a mistake in its comma.
pub(crate) fn at_end_of_entry(input: ParseStream<'_>) -> bool {
    input.is_empty() || input.peek(Token![,]) || input.peek(Token![;]) || at_key(input)
}

fn comma(input: ParseStream<'_>, mistakes: &mut Mistakes) -> syn::Result<()> {
    if let Some(semicolon) = input.parse::<Option<Token![;]>>()? {
        mistakes.add(semicolon, "entries are separated by commas\nhelp: write `,`");
    } else if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
        let missing = input.error("a comma is missing before this\nhelp: add `,`");
        if !at_key(input) {
            return Err(missing);
        }
        mistakes.note::<()>(Err(missing));
    }
    Ok(())
}

/// Skips to the next comma that is not between the angle brackets of a type.
fn skip_value(input: ParseStream<'_>) {
    let mut depth = 0_usize;
    while depth > 0 || !input.peek(Token![,]) {
        match input.parse() {
            Ok(TokenTree::Punct(mark)) if mark.as_char() == '<' => depth += 1,
            Ok(TokenTree::Punct(mark)) if mark.as_char() == '>' => depth = depth.saturating_sub(1),
            Ok(_) => {}
            Err(_) => return,
        }
    }
}
