//! The bare words of the macros, and the errors for a wrong one.

use std::fmt::Display;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, LitStr, Token};

/// The words that are valid in one place.
#[derive(Clone, Copy)]
pub(crate) struct Vocabulary {
    /// What a word is, with its article: "a capability".
    pub(crate) what: &'static str,
    pub(crate) words: &'static [&'static str],
    /// Words that belong somewhere else, with the help for them.
    pub(crate) elsewhere: &'static [(&'static [&'static str], &'static str)],
}

/// What other libraries call the same things.
const SYNONYMS: &[(&[&str], &str)] = &[
    (&["instructions", "preamble", "prompt"], "system"),
    (&["max_iterations", "max_steps"], "max_turns"),
    (&["handoffs", "handovers", "hand_overs"], "hands_over_to"),
    (&["aliases", "alias"], "former_names"),
    (&["deps"], "context"),
    (&["provider"], "sandbox"),
    (&["capabilities"], "caps"),
    (&["shell"], "exec"),
    (&["background"], "jobs"),
];

/// A valid word, and where the user wrote it.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    pub(crate) text: &'static str,
    pub(crate) span: Span,
}

/// A word that is not valid, and the one that was probably meant.
pub(crate) struct WrongWord {
    pub(crate) error: Error,
    pub(crate) meant: Option<Word>,
}

impl From<WrongWord> for Error {
    fn from(wrong: WrongWord) -> Self {
        wrong.error
    }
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

    pub(crate) fn error(self, message: impl Display) -> Error {
        Error::new(self.span, message)
    }
}

impl Vocabulary {
    pub(crate) const fn new(what: &'static str, words: &'static [&'static str]) -> Self {
        Self { what, words, elsewhere: &[] }
    }

    /// Reads one of the words, which may be a keyword such as `continue`.
    pub(crate) fn parse(self, input: ParseStream<'_>) -> Result<Word, WrongWord> {
        let span = input.span();
        let word = |text| Word { text, span };
        let Ok((written, tokens)) = written(input) else {
            let message = format!("expected {}\nhelp: {}", self.what, self.choices());
            return Err(WrongWord { error: Error::new(span, message), meant: None });
        };
        if let Some(text) = self.words.iter().find(|word| **word == written) {
            return Ok(word(text));
        }
        let misplaced = self.elsewhere.iter().find(|(words, _)| words.contains(&written.as_str()));
        let bare = written.trim_matches('"');
        let meant = self.nearest(bare).filter(|_| misplaced.is_none());
        let help = match (misplaced, meant) {
            (Some((_, help)), _) => (*help).to_owned(),
            (None, Some(meant)) if bare != written => format!("write `{meant}`, without quotes"),
            (None, Some(meant)) => format!("did you mean `{meant}`?"),
            (None, None) => self.choices(),
        };
        let message = format!("`{written}` is not {}\nhelp: {help}", self.what);
        Err(WrongWord { error: Error::new_spanned(tokens, message), meant: meant.map(word) })
    }

    /// The help that lists every word.
    pub(crate) fn choices(self) -> String {
        let words: Vec<_> = self.words.iter().map(|word| format!("`{word}`")).collect();
        format!("write one of {}", words.join(", "))
    }

    fn nearest(self, written: &str) -> Option<&'static str> {
        let written = written.rsplit("::").next().unwrap_or(written).to_lowercase();
        let words = || self.words.iter().copied();
        let synonym = SYNONYMS.iter().find(|(others, _)| others.contains(&written.as_str()));
        let by_meaning = synonym.and_then(|(_, ours)| words().find(|word| word == ours));
        let by_spelling = words()
            .map(|word| (strsim::damerau_levenshtein(&written, word), word))
            .filter(|(distance, word)| *distance <= word.len().div_ceil(3))
            .min_by_key(|(distance, _)| *distance)
            .map(|(_, word)| word);
        let by_prefix = words()
            .filter(|word| written.starts_with(word) || word.starts_with(&written))
            .max_by_key(|word| word.len())
            .filter(|_| written.len() > 2);
        by_meaning.or(by_spelling).or(by_prefix)
    }
}

/// Reads what may be meant as one word: `keep`, `"keep"`, `per-call` or `Mode::Fork`.
fn written(input: ParseStream<'_>) -> syn::Result<(String, TokenStream)> {
    if let Some(quoted) = input.parse::<Option<LitStr>>()? {
        return Ok((quoted.token().to_string(), quoted.into_token_stream()));
    }
    let mut text = String::new();
    let mut tokens = TokenStream::new();
    loop {
        let part = Ident::parse_any(input)?;
        text += &part.unraw().to_string();
        part.to_tokens(&mut tokens);
        if input.parse::<Option<Token![-]>>()?.is_some() {
            text += "-";
        } else if input.parse::<Option<Token![::]>>()?.is_some() {
            text += "::";
        } else {
            return Ok((text, tokens));
        }
    }
}
