//! The value of the `sandbox` field.

use syn::parse::ParseStream;
use syn::{Error, Type};

use super::Kind;
use crate::mistakes::Mistakes;
use crate::words::{Vocabulary, Word, colon};

pub(super) enum Sandbox {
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

fn values(setting: Word) -> Vocabulary {
    match setting.text {
        "mode" => {
            Vocabulary::new("a `mode`", &["new", "continue", "fork", "from_snapshot", "inherit"])
        }
        "source" => Vocabulary::new("a `source`", &["own", "inherit"]),
        "continuation" => Vocabulary::new("a `continuation`", &["continue", "fork", "snapshot"]),
        "init" => Vocabulary::new("an `init`", &["per_call", "once"]),
        "shutdown" => Vocabulary::new("a `shutdown`", SHUTDOWN),
        _ => Vocabulary::new("a `checkpoint`", &["latest", "every_turn"]),
    }
}

impl Sandbox {
    pub(super) fn parse(
        kind: Kind,
        input: ParseStream<'_>,
        mistakes: &mut Mistakes,
    ) -> syn::Result<Self> {
        let expected = "expected a provider\nhelp: write its type, as in `sandbox: Local { ... }`";
        let at = input.span();
        let ty: Type = input.parse().map_err(|_| Error::new(at, expected))?;
        if matches!(&ty, Type::Path(ty) if ty.path.is_ident("inherit")) {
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
            keys.parse_keys(&block, mistakes, |setting, input, _| {
                colon(setting, input)?;
                settings.push((setting, values(setting).parse(input)?));
                Ok(())
            });
        }
        Ok(Self::Provider { ty: Box::new(ty), settings })
    }
}
