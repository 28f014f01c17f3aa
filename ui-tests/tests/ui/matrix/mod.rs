//! Every sandbox block of both macros against all 32 sets of capabilities, in one compiler run.

mod expected;

use std::collections::BTreeMap;

use zeitlich_ui_tests::Scratch;

const CAPABILITIES: [&str; 5] = ["pause", "resume", "snapshot", "restore", "fork"];

/// A setting and its values. Those in one slice mean the same, and the empty one leaves it out.
type Setting = (&'static str, &'static [&'static [&'static str]]);

const MODE: Setting =
    ("mode", &[&["", "new"], &["continue"], &["fork"], &["from_snapshot"], &["inherit"]]);
const CHECKPOINT: Setting = ("checkpoint", &[&[""], &["latest", "every_turn"]]);
const SHUTDOWN: Setting = (
    "shutdown",
    &[
        &["", "destroy"],
        &["keep"],
        &["pause"],
        &["snapshot"],
        &["keep_until_parent_close"],
        &["pause_until_parent_close"],
    ],
);
const OWN: [Setting; 3] = [
    ("source", &[&["", "own"]]),
    ("continuation", &[&[""], &["continue"], &["fork"], &["snapshot"]]),
    ("init", &[&["", "per_call"], &["once"]]),
];
const INHERITED: [Setting; 3] = [
    ("source", &[&["inherit"]]),
    ("continuation", &[&["", "continue"], &["fork"], &["snapshot"]]),
    ("init", &[&[""], &["per_call", "once"]]),
];

#[derive(Clone, Default)]
struct Block(BTreeMap<&'static str, &'static str>);

impl Block {
    /// Every configuration. Where a value has two spellings, a bit of `spelling` picks one.
    fn all(settings: &[Setting], spelling: usize) -> Vec<Self> {
        let Some(((key, values), rest)) = settings.split_first() else {
            return vec![Self::default()];
        };
        let values = values.iter().map(|same| same[spelling % same.len()]);
        let with = |mut block: Self, value: &'static str| {
            block.0.extend((!value.is_empty()).then_some((*key, value)));
            block
        };
        let blocks = Self::all(rest, spelling / 2);
        values.flat_map(|value| blocks.iter().map(move |it| with(it.clone(), value))).collect()
    }

    fn get(&self, key: &str) -> &'static str {
        self.0.get(key).unwrap_or(&"")
    }

    fn source(&self) -> String {
        self.0.iter().map(|(key, value)| format!("{key}: {value}, ")).collect()
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Accepted,
    Lacks(String),
    NeverValid,
    Other(Vec<String>),
}

impl Verdict {
    fn expected(needs: &expected::Needs, provided: &[&str]) -> Self {
        let Some(needs) = needs else { return Self::NeverValid };
        let lacking =
            CAPABILITIES.into_iter().filter(|it| needs.contains(it) && !provided.contains(it));
        match lacking.collect::<Vec<_>>().join(", ") {
            lacking if lacking.is_empty() => Self::Accepted,
            lacking => Self::Lacks(lacking),
        }
    }

    fn given(errors: Vec<String>) -> Self {
        let headline = match errors.as_slice() {
            [] => return Self::Accepted,
            [error] => error.lines().next().unwrap_or_default(),
            _ => return Self::Other(errors),
        };
        match headline.split_once("which lacks: ") {
            Some((_, lacking)) => Self::Lacks(lacking.to_owned()),
            None if headline.contains("cannot have this") => Self::NeverValid,
            None => Self::Other(errors),
        }
    }
}

/// The lines of a crate, each with what the compiler should say about it.
fn lines() -> Vec<(String, Verdict)> {
    let mut lines = vec![("use zeitlich::prelude::*;".to_owned(), Verdict::Accepted)];
    for set in 0..32 {
        let members = CAPABILITIES.into_iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1);
        let provided: Vec<_> = members.map(|(_, name)| name).collect();
        let slot = format!("#[sandbox_slot(caps = [{}])] pub struct P{set};", provided.join(", "));
        lines.push((slot, Verdict::Accepted));
        let mut declare = |start: &str, fields: &str, block: &Block, needs| {
            let (name, block) = (lines.len(), block.source());
            let line = format!(
                "{start} pub A{name} {{ system: \"\", {fields} sandbox: P{set} {{ {block}}} }} }}"
            );
            lines.push((line, Verdict::expected(&needs, &provided)));
        };
        // Each of the 32 spellings goes with one set. With all, the run would take minutes.
        let spelling = (set * 13 + 5) % 32;
        for block in &Block::all(&[MODE, SHUTDOWN, CHECKPOINT], spelling) {
            declare("agent! {", "", block, expected::agent(block));
        }
        // No need depends on `thread`, so its values take turns too.
        let thread = ["", "thread: continue,", "thread: fork,"][set % 3];
        let blocks = [OWN, INHERITED]
            .map(|start| Block::all(&[&start[..], &[SHUTDOWN, CHECKPOINT]].concat(), spelling));
        for block in blocks.iter().flatten() {
            declare("subagent! { /** Helps. */", thread, block, expected::subagent(block));
        }
    }
    lines
}

#[test]
fn a_configuration_compiles_for_exactly_the_providers_that_have_its_needs() {
    let lines = lines();
    let source: Vec<_> = lines.iter().map(|(line, _)| line.as_str()).collect();
    let scratch = Scratch::new(env!("CARGO_TARGET_TMPDIR"), "matrix", "zeitlich").unwrap();
    let check = ["check", "--config", "profile.dev.package.matrix.incremental=false"];

    let mut errors = vec![Vec::new(); lines.len()];
    for diagnostic in scratch.compile(&source.join("\n"), &check).unwrap() {
        errors[diagnostic.line - 1].push(diagnostic.message);
    }
    for ((line, expected), errors) in lines.iter().zip(errors) {
        assert_eq!(&Verdict::given(errors), expected, "{line}");
    }
}
