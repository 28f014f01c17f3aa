//! The value of the `sandbox` field.

use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{Error, Type};

use super::Kind;
use crate::mistakes::Mistakes;
use crate::words::{Vocabulary, Word};
use crate::{lists, values};

pub(crate) enum Sandbox {
    Inherit,
    Provider { ty: Box<Type>, settings: Vec<(Word, Word)> },
}

const AGENT: Vocabulary = Vocabulary {
    what: "a sandbox setting of `agent!`",
    words: &["mode", "shutdown", "checkpoint"],
    elsewhere: &[(
        &["source", "continuation", "init"],
        "it is a setting of `subagent!`; an agent picks its sandbox with `mode`",
    )],
};

const SUBAGENT: Vocabulary = Vocabulary {
    what: "a sandbox setting of `subagent!`",
    words: &["source", "continuation", "init", "shutdown", "checkpoint"],
    elsewhere: &[(
        &["mode"],
        "it is a setting of `agent!`; a subagent picks its sandbox with `source` and `continuation`",
    )],
};

const SHUTDOWN: &[&str] = &[
    "destroy",
    "keep",
    "pause",
    "snapshot",
    "keep_until_parent_close",
    "pause_until_parent_close",
];

fn choices(setting: Word) -> Vocabulary {
    match setting.text {
        "mode" => Vocabulary::new(
            "a value of `mode`",
            &["new", "continue", "fork", "from_snapshot", "inherit"],
        ),
        "source" => Vocabulary::new("a value of `source`", &["own", "inherit"]),
        "continuation" => {
            Vocabulary::new("a value of `continuation`", &["continue", "fork", "snapshot"])
        }
        "init" => Vocabulary::new("a value of `init`", &["per_call", "once"]),
        "shutdown" => Vocabulary::new("a value of `shutdown`", SHUTDOWN),
        _ => Vocabulary::new("a value of `checkpoint`", &["latest", "every_turn"]),
    }
}

impl Sandbox {
    pub(super) fn parse(
        kind: Kind,
        input: ParseStream<'_>,
        mistakes: &mut Mistakes,
    ) -> syn::Result<Self> {
        let expected = "`sandbox` takes the type of a provider\n\
            help: name one, as in `sandbox: Local` or `sandbox: Local { shutdown: keep }`";
        let at = input.span();
        let ty: Type = input.parse().map_err(|_| Error::new(at, expected))?;
        if input.peek(syn::token::Paren) {
            let message = "`sandbox` takes the type of a provider, not a value\n\
                help: write the type alone, and give the value to the runtime's `.provider(...)`";
            return Err(Error::new_spanned(ty, message));
        }
        let is = |word: &str| ty.to_token_stream().to_string() == word;
        if is("None") || is("none") {
            let message =
                "`sandbox` takes the type of a provider\nhelp: for no sandbox, remove the field";
            return Err(Error::new_spanned(ty, message));
        }
        if is("own") {
            return Err(Error::new(at, expected));
        }
        if is("inherit") {
            let message = if kind == Kind::Agent {
                "an agent has no parent to inherit a provider from\n\
                 help: name the provider, as in `sandbox: Local { mode: inherit }`"
            } else if input.peek(syn::token::Brace) {
                "`sandbox: inherit` takes no settings, since they need a provider to be checked against\n\
                 help: name the provider, as in `sandbox: Local { source: inherit, continuation: fork }`"
            } else {
                return Ok(Self::Inherit);
            };
            return Err(Error::new_spanned(ty, message));
        }

        let mut settings = Vec::new();
        if input.peek(syn::token::Brace) {
            let block;
            syn::braced!(block in input);
            let keys = if kind == Kind::Agent { AGENT } else { SUBAGENT };
            lists::keyed(keys, &block, mistakes, |setting, input, mistakes| {
                if lists::at_end_of_entry(input) {
                    let help = choices(setting).choices();
                    let name = setting.text;
                    return Err(setting
                        .error(format!("`{name}` takes a value\nhelp: after `{name}:`, {help}")));
                }
                values::sign(':', setting, input, mistakes)?;
                settings.push((setting, choices(setting).parse(input)?));
                Ok(())
            });
        }
        Ok(Self::Provider { ty: Box::new(ty), settings })
    }
}
