use syn::parse::ParseStream;
use syn::{Attribute, Error, Token};

use super::{Agent, Entry, Fields, Kind, Sandbox};
use crate::docs;
use crate::mistakes::Mistakes;
use crate::words::{Vocabulary, Word, colon, each_entry};

const AGENT: Vocabulary = Vocabulary {
    what: "a field of `agent!`",
    words: &[
        "system",
        "tools",
        "subagents",
        "sandbox",
        "max_turns",
        "model",
        "output",
        "state",
        "name",
        "crate",
    ],
    elsewhere: &[
        (&["thread", "from_parent", "timeout"], "it is a field of `subagent!`; remove it"),
        IN_SANDBOX_BLOCK,
        DESCRIPTION,
    ],
};

const SUBAGENT: Vocabulary = Vocabulary {
    what: "a field of `subagent!`",
    words: &[
        "system",
        "tools",
        "subagents",
        "sandbox",
        "max_turns",
        "model",
        "output",
        "state",
        "thread",
        "from_parent",
        "timeout",
        "name",
        "crate",
    ],
    elsewhere: &[IN_SANDBOX_BLOCK, DESCRIPTION],
};

const IN_SANDBOX_BLOCK: (&[&str], &str) = (
    &["mode", "source", "continuation", "init", "shutdown", "checkpoint"],
    "move it into the braces of `sandbox: Provider { ... }`",
);
const DESCRIPTION: (&[&str], &str) = (&["description"], "write a doc comment above the name");

const THREAD: Vocabulary = Vocabulary::new("a `thread` mode", &["new", "continue", "fork"]);

impl Agent {
    pub(super) fn parse(kind: Kind, input: ParseStream<'_>) -> syn::Result<Self> {
        const SHAPE: &str = "help: a declaration reads `pub Name { system: \"...\" }`";
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let mut mistakes = Mistakes::default();
        if let Some(keyword) = input.parse::<Option<Token![struct]>>()? {
            mistakes.add(keyword, format!("remove `struct`\n{SHAPE}"));
        }
        let ident: syn::Ident =
            input.parse().map_err(|_| input.error(format!("expected a name\n{SHAPE}")))?;
        if !input.peek(syn::token::Brace) {
            return Err(input.error(format!("expected the fields, in braces\n{SHAPE}")));
        }
        let body;
        syn::braced!(body in input);

        let mut fields = Fields::default();
        let keys = if kind == Kind::Agent { AGENT } else { SUBAGENT };
        let given = keys.parse_keys(&body, &mut mistakes, |key, input, mistakes| {
            fields.parse(kind, key, input, mistakes)
        });
        // After another mistake, `system` may well be there, misspelt or behind a missing comma.
        if mistakes.is_empty() && !given.contains(&"system") {
            let help = "help: add `system: \"...\"`";
            mistakes.add(&ident, format!("`{ident}` has no system prompt\n{help}"));
        }
        if kind == Kind::Subagent && !attributes.iter().any(docs::is_doc) {
            let help = "help: add a doc comment; the parent's model reads it to know when to call";
            mistakes.add(&ident, format!("subagent `{ident}` does not say what it is for\n{help}"));
        }
        Ok(Self { kind, attributes, visibility, ident, fields, mistakes })
    }
}

impl Fields {
    fn parse(
        &mut self,
        kind: Kind,
        key: Word,
        input: ParseStream<'_>,
        mistakes: &mut Mistakes,
    ) -> syn::Result<()> {
        colon(key, input)?;
        match key.text {
            "system" => self.system = Some(input.parse()?),
            "tools" => self.tools = entries(key, input, mistakes)?,
            "subagents" => self.subagents = entries(key, input, mistakes)?,
            "sandbox" => self.sandbox = Some(Sandbox::parse(kind, input, mistakes)?),
            "max_turns" => self.max_turns = Some(input.parse()?),
            "model" => self.model = Some(input.parse()?),
            "output" => self.output = Some(input.parse()?),
            "state" => self.state = Some(input.parse()?),
            "thread" => self.thread = Some(THREAD.parse(input)?),
            "from_parent" => self.from_parent = Some(input.parse()?),
            "timeout" => self.timeout = Some(input.parse()?),
            "name" => self.name = Some(input.parse()?),
            _ => self.library = Some(input.parse()?),
        }
        Ok(())
    }
}

fn entries(key: Word, input: ParseStream<'_>, mistakes: &mut Mistakes) -> syn::Result<Vec<Entry>> {
    if !input.peek(syn::token::Bracket) {
        return Err(input.error(format!("expected a list\nhelp: write `{}: [...]`", key.text)));
    }
    let list;
    syn::bracketed!(list in input);
    let mut entries = Vec::new();
    each_entry(&list, mistakes, |input, _| {
        let attributes = input.call(Attribute::parse_outer)?;
        if let Some(other) = attributes.iter().find(|it| !it.path().is_ident("cfg")) {
            return Err(Error::new_spanned(other, "only `#[cfg(...)]` can stand before an entry"));
        }
        if input.peek(syn::LitStr) {
            return Err(input.error("write the name without quotes"));
        }
        entries.push(Entry { attributes, ty: input.parse()? });
        Ok(())
    });
    Ok(entries)
}
