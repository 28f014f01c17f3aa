//! The bare words of the macros, the keys that they follow, and the errors for both.

use proc_macro2::{Ident, Span, TokenTree};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Token};

use crate::mistakes::Mistakes;

/// The words that are valid in one place.
#[derive(Clone, Copy)]
pub(crate) struct Vocabulary {
    /// What a word is, with its article: "a capability".
    pub(crate) what: &'static str,
    pub(crate) words: &'static [&'static str],
    /// Words that belong somewhere else, with the help for them.
    pub(crate) elsewhere: &'static [(&'static [&'static str], &'static str)],
}

/// A valid word, and where the user wrote it.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    pub(crate) text: &'static str,
    pub(crate) span: Span,
}

impl Word {
    pub(crate) fn ident(self) -> Ident {
        Ident::new(self.text, self.span)
    }

    /// The word as a constant: `KEEP`.
    pub(crate) fn constant(self) -> Ident {
        Ident::new(&self.text.to_uppercase(), Span::call_site())
    }

    /// The word as a type or a variant: `FromSnapshot`.
    pub(crate) fn variant(self) -> Ident {
        let parts = self.text.split('_').map(|part| part[..1].to_uppercase() + &part[1..]);
        Ident::new(&parts.collect::<String>(), Span::call_site())
    }

    pub(crate) fn error(self, message: impl std::fmt::Display) -> Error {
        Error::new(self.span, message)
    }
}

impl Vocabulary {
    pub(crate) const fn new(what: &'static str, words: &'static [&'static str]) -> Self {
        Self { what, words, elsewhere: &[] }
    }

    /// Reads one of the words, which may be a keyword such as `continue`.
    pub(crate) fn parse(self, input: ParseStream<'_>) -> syn::Result<Word> {
        if let Ok(quoted) = input.fork().parse::<syn::LitStr>()
            && let Some(word) = self.nearest(&quoted.value())
        {
            return Err(input.error(format!("write {} without quotes: `{word}`", self.what)));
        }
        if !input.peek(Ident::peek_any) {
            return Err(input.error(format!("expected {}: {}", self.what, self.listed())));
        }
        let first = Ident::parse_any(input)?;
        let mut text = first.unraw().to_string();
        while input.peek(Token![-]) && input.peek2(Ident::peek_any) {
            input.parse::<Token![-]>()?;
            text = format!("{text}-{}", Ident::parse_any(input)?);
        }
        self.find(text, first.span())
    }

    fn find(self, text: String, span: Span) -> syn::Result<Word> {
        if let Some(text) = self.words.iter().find(|word| **word == text) {
            return Ok(Word { text, span });
        }
        let misplaced = self.elsewhere.iter().find(|(words, _)| words.contains(&text.as_str()));
        let help = match (misplaced, self.nearest(&text)) {
            (Some((_, help)), _) => (*help).to_owned(),
            (None, Some(word)) => format!("did you mean `{word}`?"),
            (None, None) => format!("write one of {}", self.listed()),
        };
        Err(Error::new(span, format!("`{text}` is not {}\nhelp: {help}", self.what)))
    }

    /// Reads `[word, word]`, noting each word that is wrong or repeated.
    pub(crate) fn parse_list(
        self,
        input: ParseStream<'_>,
        mistakes: &mut Mistakes,
    ) -> syn::Result<Vec<Word>> {
        if !input.peek(syn::token::Bracket) {
            return Err(input.error(format!("expected a list, such as `[{}]`", self.words[0])));
        }
        let list;
        syn::bracketed!(list in input);
        let mut words: Vec<Word> = Vec::new();
        each_entry(&list, mistakes, |entry, _| {
            let word = self.parse(entry)?;
            if words.iter().any(|earlier| earlier.text == word.text) {
                return Err(
                    word.error(format!("`{}` is listed twice\nhelp: remove one", word.text))
                );
            }
            words.push(word);
            Ok(())
        });
        Ok(words)
    }

    /// Reads entries that each begin with one of the words, and has `value` read the rest.
    ///
    /// Returns the keys that were given.
    pub(crate) fn parse_keys(
        self,
        input: ParseStream<'_>,
        mistakes: &mut Mistakes,
        mut value: impl FnMut(Word, ParseStream<'_>, &mut Mistakes) -> syn::Result<()>,
    ) -> Vec<&'static str> {
        let mut given = Vec::new();
        each_entry(input, mistakes, |entry, mistakes| {
            let key = self.parse(entry)?;
            if given.contains(&key.text) {
                return Err(key.error(format!("`{}` is given twice\nhelp: remove one", key.text)));
            }
            given.push(key.text);
            value(key, entry, mistakes)
        });
        given
    }

    fn nearest(self, written: &str) -> Option<&'static str> {
        let written = written.to_lowercase();
        let distances =
            self.words.iter().map(|word| (strsim::damerau_levenshtein(&written, word), *word));
        let close = distances.filter(|(distance, word)| *distance <= word.len().div_ceil(3));
        let by_prefix = || {
            let related = |word: &&str| written.starts_with(word) || word.starts_with(&written);
            self.words.iter().copied().find(related).filter(|_| written.len() > 2)
        };
        close.min_by_key(|(distance, _)| *distance).map(|(_, word)| word).or_else(by_prefix)
    }

    fn listed(self) -> String {
        self.words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
    }
}

/// Has `entry` read each entry of a comma-separated list. A wrong one is noted and skipped.
pub(crate) fn each_entry(
    input: ParseStream<'_>,
    mistakes: &mut Mistakes,
    mut entry: impl FnMut(ParseStream<'_>, &mut Mistakes) -> syn::Result<()>,
) {
    while !input.is_empty() {
        let read = entry(input, mistakes).and_then(|()| match input.is_empty() {
            true => Ok(None),
            false => input.parse::<Token![,]>().map(Some),
        });
        if mistakes.note(read).is_none() {
            skip_entry(input);
        }
    }
}

/// Skips past the next comma that is not between the angle brackets of a type.
fn skip_entry(input: ParseStream<'_>) {
    let mut depth = 0_usize;
    while let Ok(token) = input.parse::<TokenTree>() {
        let TokenTree::Punct(mark) = token else { continue };
        match mark.as_char() {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => return,
            _ => {}
        }
    }
}

/// Reads the `=` between a key and its value in an attribute.
pub(crate) fn equals(key: Word, input: ParseStream<'_>) -> syn::Result<()> {
    let missing = |_| key.error(format!("`{0}` takes a value\nhelp: write `{0} = ...`", key.text));
    input.parse::<Token![=]>().map(drop).map_err(missing)
}

/// Reads the `:` between a field and its value.
pub(crate) fn colon(key: Word, input: ParseStream<'_>) -> syn::Result<()> {
    let missing = |_| key.error(format!("`{0}` takes a value\nhelp: write `{0}: ...`", key.text));
    input.parse::<Token![:]>().map(drop).map_err(missing)
}
