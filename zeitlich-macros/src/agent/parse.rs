use syn::parse::ParseStream;
use syn::{Attribute, Error, Expr, Token, Type};

use super::{Agent, Fields, Kind, ListedType, Sandbox};
use crate::mistakes::Mistakes;
use crate::words::{Vocabulary, Word};
use crate::{docs, lists, values};

/// The fields of both macros, around a macro's own.
macro_rules! fields {
    ($($own:literal),*) => {
        &[
            "system", "tools", "subagents", "sandbox", "max_turns", "model", "output", "state",
            "context", "input", "hooks", "skills", "budget", "compaction", $($own,)* "name",
            "former_names", "former_states", "state_name", "crate",
        ]
    };
}

const AGENT: Vocabulary = Vocabulary {
    what: "a field of `agent!`",
    words: fields!["hands_over_to"],
    elsewhere: &[
        (&["thread", "from_parent", "timeout"], "it is a field of `subagent!`; remove it"),
        IN_SANDBOX_BLOCK,
        docs::NOT_A_KEY,
    ],
};

const SUBAGENT: Vocabulary = Vocabulary {
    what: "a field of `subagent!`",
    words: fields!["thread", "from_parent", "timeout"],
    elsewhere: &[
        (&["hands_over_to"], "it is a field of `agent!`, which a parent can list too"),
        IN_SANDBOX_BLOCK,
        docs::NOT_A_KEY,
    ],
};

const IN_SANDBOX_BLOCK: (&[&str], &str) = (
    &["mode", "source", "continuation", "init", "shutdown", "checkpoint"],
    "move it into the braces of `sandbox: Provider { ... }`",
);

const THREAD: Vocabulary = Vocabulary::new("a value of `thread`", &["new", "continue", "fork"]);

impl Agent {
    pub(super) fn parse(kind: Kind, input: ParseStream<'_>) -> syn::Result<Self> {
        const SHAPE: &str = "help: a declaration reads `pub Name { system: \"...\" }`";
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let mut mistakes = Mistakes::default();
        if let Some(keyword) = input.parse::<Option<Token![struct]>>()? {
            mistakes.add(keyword, format!("remove `struct`\n{SHAPE}"));
        }
        let unnamed = input.error(format!("expected the agent's name\n{SHAPE}"));
        if lists::at_key(input) {
            return Err(unnamed);
        }
        let ident: syn::Ident = input.parse().map_err(|_| unnamed)?;
        if input.peek(Token![<]) {
            let message = "an agent cannot be generic, since its runs are stored under one name\n\
                help: to choose its provider at start-up, name a `#[sandbox_slot]`";
            mistakes.add(input.parse::<syn::Generics>()?, message);
        }
        if !input.peek(syn::token::Brace) {
            return Err(input.error(format!("expected the fields, in braces\n{SHAPE}")));
        }
        let body;
        syn::braced!(body in input);

        let mut fields = Fields::default();
        let valid = if kind == Kind::Agent { AGENT } else { SUBAGENT };
        let keys = lists::keyed(valid, &body, &mut mistakes, |key, input, mistakes| {
            values::sign(':', key, input, mistakes)?;
            fields.parse(kind, key, input, mistakes)
        });
        // After another mistake, what seems to be missing may well be there under a wrong key.
        if mistakes.is_empty() {
            if fields.system.is_none() {
                let help = "help: add `system: \"...\"`";
                mistakes.add(&ident, format!("`{ident}` has no system prompt\n{help}"));
            }
            let of_state = |key: &&Word| matches!(key.text, "former_states" | "state_name");
            if let Some(key) = keys.iter().find(of_state).filter(|_| fields.state.is_none()) {
                let message = format!("`{}` needs a `state`\nhelp: add `state: Type`", key.text);
                mistakes.note::<()>(Err(key.error(message)));
            }
            if kind == Kind::Subagent && !docs::has_text(&attributes) {
                let help =
                    "help: add a doc comment; the parent's model reads it to know when to call";
                mistakes
                    .add(&ident, format!("subagent `{ident}` does not say what it is for\n{help}"));
            }
        }
        Ok(Self { kind, attributes, visibility, ident, fields, keys, mistakes, code: None })
    }
}

impl Fields {
    /// Reads the value of `key`.
    pub(crate) fn parse(
        &mut self,
        kind: Kind,
        key: Word,
        input: ParseStream<'_>,
        mistakes: &mut Mistakes,
    ) -> syn::Result<()> {
        const MODEL: &str = "`model` takes the name under which a model is registered\n\
            help: put it in quotes";
        const BUDGET: &str =
            "`budget` takes a `Budget`\nhelp: write `Budget::new().tokens(100_000)`";
        const COMPACTION: &str =
            "`compaction` takes a `Compaction`\nhelp: write `Compaction::past_tokens(100_000)`";
        const SKILLS: &str = "`skills` takes `Skills`\nhelp: write `Skills::load(\"directory\")`";
        const FROM_PARENT: &str = "`from_parent` takes `true` or `false`";
        let ty = format!("`{0}` takes a type\nhelp: name one, as in `{0}: Report`", key.text);

        match key.text {
            "system" => self.system = Some(system(input)?),
            "tools" => self.tools = entries(key, input, mistakes)?,
            "subagents" => self.subagents = entries(key, input, mistakes)?,
            "sandbox" => self.sandbox = Some(Sandbox::parse(kind, input, mistakes)?),
            "max_turns" => self.max_turns = Some(values::turns(input)?),
            "model" => self.model = Some(values::expression(input, MODEL)?),
            "output" => self.output = Some(values::whole(input, &ty)?),
            "state" => self.state = Some(values::whole(input, &ty)?),
            "context" => self.context = Some(values::whole(input, &ty)?),
            "input" => self.input = Some(values::whole(input, &ty)?),
            "skills" => self.skills = Some(values::expression(input, SKILLS)?),
            "hands_over_to" => self.hands_over_to = entries(key, input, mistakes)?,
            "former_names" => self.former_names = lists::names(key, input, mistakes)?,
            "former_states" => self.former_states = entries(key, input, mistakes)?,
            "state_name" => self.state_name = Some(values::string(key, input)?),
            "hooks" => self.hooks = hooks(key, input, mistakes)?,
            "budget" => self.budget = Some(values::expression(input, BUDGET)?),
            "compaction" => self.compaction = Some(values::expression(input, COMPACTION)?),
            "thread" => self.thread = Some(THREAD.parse(input)?),
            "from_parent" => self.from_parent = Some(values::whole(input, FROM_PARENT)?),
            "timeout" => self.timeout = Some(values::duration(key, input)?),
            "name" => self.name = Some(values::string(key, input)?),
            _ => self.library = Some(values::library(input)?),
        }
        Ok(())
    }
}

fn hooks(
    key: Word,
    input: ParseStream<'_>,
    mistakes: &mut Mistakes,
) -> syn::Result<Vec<syn::Expr>> {
    const HOOKS: &str = "`hooks` takes values that implement `Hooks`\n\
        help: write a unit struct, a call, or `for_tool(\"name\", ...)`";
    let list = lists::bracketed(key, input)?;
    let mut hooks = Vec::new();
    lists::each_entry(&list, mistakes, |input, _| {
        hooks.push(values::expression(input, HOOKS)?);
        Ok(())
    });
    Ok(hooks)
}

fn entries(
    key: Word,
    input: ParseStream<'_>,
    mistakes: &mut Mistakes,
) -> syn::Result<Vec<ListedType>> {
    let list = lists::bracketed(key, input)?;
    let mut entries = Vec::new();
    lists::each_entry(&list, mistakes, |input, mistakes| {
        let (attributes, others): (_, Vec<_>) = input
            .call(Attribute::parse_outer)?
            .into_iter()
            .partition(|it| it.path().is_ident("cfg"));
        if let Some(other) = others.first() {
            mistakes.add(other, "only `#[cfg(...)]` can stand before an entry\nhelp: remove this");
        }
        let by_name = format!("`{}` takes bare names", key.text);
        if input.peek(syn::LitStr) {
            return Err(input.error(by_name + "\nhelp: remove the quotes"));
        }
        let ty: Type = input.parse().map_err(|error| Error::new(error.span(), &by_name))?;
        let called = input.peek(syn::token::Paren);
        // `Type::new` would be a second error.
        if !called || matches!(&ty, Type::Path(ty) if ty.path.get_ident().is_some()) {
            entries.push(ListedType { attributes, ty });
        }
        if called {
            Err(input.error(by_name + "\nhelp: write the name alone, without a call"))
        } else {
            Ok(())
        }
    });
    Ok(entries)
}

fn system(input: ParseStream<'_>) -> syn::Result<Expr> {
    const SYSTEM: &str = "`system` takes text\n\
            help: write a string in quotes, `include_str!(\"...\")`, or a closure `|run| ...`";
    let value = values::expression(input, SYSTEM)?;
    match values::ungrouped(&value) {
        Expr::Closure(closure) if closure.asyncness.is_none() && closure.inputs.len() == 2 => {
            let message =
                "only an `async` system prompt gets the call\nhelp: write `async` before it";
            Err(Error::new_spanned(&closure.inputs, message))
        }
        _ => Ok(value),
    }
}
