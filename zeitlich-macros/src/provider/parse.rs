use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{DeriveInput, Error, ItemImpl, LitStr, Type};

use super::{Kind, Provider};
use crate::library::Library;
use crate::mistakes::Mistakes;
use crate::words::{Vocabulary, Word};
use crate::{lists, values};

const KEYS: Vocabulary = Vocabulary {
    what: "a setting of this attribute",
    words: &["caps", "features", "id", "crate"],
    elsewhere: &[
        (CAPABILITY_WORDS, "list it in `caps = [...]`"),
        (FEATURE_WORDS, "list it in `features = [...]`"),
    ],
};

const CAPABILITY_WORDS: &[&str] = &["pause", "resume", "snapshot", "restore", "fork"];
const CAPABILITIES: Vocabulary = Vocabulary {
    what: "a capability",
    words: CAPABILITY_WORDS,
    elsewhere: &[
        (&["create", "get", "destroy"], "every provider can do this; remove it"),
        (FEATURE_WORDS, "it is a feature; move it to `features = [...]`"),
    ],
};

const FEATURE_WORDS: &[&str] = &["files", "exec", "persistent", "jobs"];
const FEATURES: Vocabulary = Vocabulary {
    what: "a feature",
    words: FEATURE_WORDS,
    elsewhere: &[(CAPABILITY_WORDS, "it is a capability; move it to `caps = [...]`")],
};

impl Provider {
    pub(super) fn parse(
        kind: Kind,
        arguments: TokenStream,
        item: TokenStream,
        mistakes: &mut Mistakes,
    ) -> Option<Self> {
        let item: DeriveInput = syn::parse2(item.clone()).ok().or_else(|| {
            let misplaced =
                "this attribute belongs on a struct\nhelp: move it to the type's declaration";
            mistakes.note::<()>(Err(Error::new(Span::call_site(), misplaced)));
            implemented_type(item)
        })?;
        if let Some(lifetime) = item.generics.lifetimes().next() {
            let message = "a provider cannot borrow, since the runtime keeps it\n\
                help: remove the lifetime, and own the data or hold an `Arc`";
            mistakes.add(lifetime, message);
            return None;
        }

        let mut capabilities = Vec::new();
        let mut features = None;
        let mut id = None;
        let mut library = None;
        let parser = |input: ParseStream<'_>| {
            Ok(lists::keyed(KEYS, input, mistakes, |key, input, mistakes| {
                values::sign('=', key, input, mistakes)?;
                match key.text {
                    "caps" => capabilities = lists::words(key, CAPABILITIES, input, mistakes)?,
                    "features" => features = Some(lists::words(key, FEATURES, input, mistakes)?),
                    "id" => id = Some(values::string(key, input)?),
                    _ => library = Some(values::library(input)?),
                }
                Ok(())
            }))
        };
        let given = parser.parse2(arguments).unwrap_or_default();
        if mistakes.is_empty() && !given.iter().any(|key| key.text == "caps") {
            let message = "`caps` is missing\n\
                help: list the optional operations, as in `caps = [pause, resume]`, or write `caps = []`";
            mistakes.note::<()>(Err(Error::new(Span::call_site(), message)));
        }

        let checked = mistakes.is_empty();
        // A slot promises its agents only what they can use, and none can use persistence.
        let usual = &FEATURES.words[..if kind == Kind::Slot { 2 } else { 3 }];
        let default_id =
            || LitStr::new(&lower_camel(&item.ident.unraw().to_string()), item.ident.span());
        Some(Self {
            kind,
            library: Library::new(library),
            id: id.unwrap_or_else(default_id),
            capabilities: if checked { capabilities } else { implied(CAPABILITIES.words) },
            features: features.filter(|_| checked).unwrap_or_else(|| implied(usual)),
            item,
            checked,
        })
    }
}

/// The type of an `impl` that has the attribute. It gets a stand-in, so that no second error follows.
fn implemented_type(item: TokenStream) -> Option<DeriveInput> {
    let ItemImpl { self_ty, .. } = syn::parse2(item).ok()?;
    let Type::Path(ty) = *self_ty else { return None };
    let name = ty.path.get_ident()?;
    Some(syn::parse_quote!(struct #name;))
}

fn implied(words: &[&'static str]) -> Vec<Word> {
    words.iter().map(|text| Word { text, span: Span::call_site() }).collect()
}

/// Lowers the first word of a type's name, which may be an acronym.
fn lower_camel(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let capitals = letters.iter().take_while(|letter| !letter.is_lowercase()).count();
    let next_word =
        capitals > 1 && capitals < letters.len() && letters[capitals - 1].is_uppercase();
    let (first, rest) = letters.split_at(capitals - usize::from(next_word));
    first.iter().flat_map(|letter| letter.to_lowercase()).chain(rest.iter().copied()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_id_is_in_lower_camel_case() {
        let names = ["Lab", "InMemory", "E2b", "E2B", "HTTPBox", "S3Box", "VM", "X", "lab"];
        let ids = ["lab", "inMemory", "e2b", "e2b", "httpBox", "s3Box", "vm", "x", "lab"];
        assert_eq!(names.map(super::lower_camel), ids);
    }
}
