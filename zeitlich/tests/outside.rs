//! The command line and the server use only what a user's program could.
//!
//! Their source is compiled here, outside the library, where `crate::` reaches its public items and
//! a copy of `util`, and nothing else.

#![cfg(feature = "cli")]
// Nothing calls the copies. A match on a `non_exhaustive` enum needs a last arm here. In the
// library that arm is expected to be unreachable, so a new variant still gives a warning there.
#![allow(dead_code, unused_imports, unreachable_pub, unfulfilled_lint_expectations)]

use std::fs;
use std::path::{Path, PathBuf};

use zeitlich::*;

#[path = "../src/cli/mod.rs"]
mod cli;
// Under another name, so that the command line gets the library's.
#[path = "../src/server/mod.rs"]
mod copy_of_server;
#[path = "../src/util/mod.rs"]
mod util;

/// The compiler lets every program name what the documentation hides.
#[test]
fn they_name_nothing_that_is_hidden() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let hidden: Vec<_> = sources(&src).iter().flat_map(|(_, text)| hidden_names(text)).collect();
    assert!(hidden.iter().any(|name| name == "OUTLINE"), "the search found only {hidden:?}");

    for (path, text) in [sources(&src.join("cli")), sources(&src.join("server"))].concat() {
        for name in &hidden {
            assert!(!uses(&text, name), "{path:?} uses `{name}`");
        }
    }
}

#[test]
fn the_search_tells_a_hidden_item_from_a_variant_of_the_same_name() {
    assert!(uses("let name = Coder::OUTLINE.name;", "OUTLINE"));
    assert!(uses("fn __scope(&self) {}", "__scope"));
    assert!(uses("use crate::sandbox::{Local, Snapshot};", "Snapshot"));
    assert!(!uses("use crate::Kept; Kept::Snapshot { .. }", "Snapshot"));
}

fn uses(source: &str, name: &str) -> bool {
    let is_type = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
    if is_type {
        let mut imports = source.split("use crate::").skip(1).filter_map(|it| it.split(';').next());
        return imports.any(|import| import.split(|it| !is_in_name(it)).any(|word| word == name));
    }
    let forms = [format!("::{name}"), format!(".{name}("), format!("fn {name}(")];
    forms.iter().any(|form| has_word(source, form))
}

/// The name of each item that follows a `doc(hidden)`.
fn hidden_names(source: &str) -> Vec<String> {
    const KINDS: [&str; 7] = ["const", "enum", "fn", "mod", "struct", "trait", "type"];
    let name = |item: &str| {
        let line = item.lines().skip(1).find(|line| !line.trim().starts_with(['#', '/']))?;
        let words = line.split(|letter: char| !is_in_name(letter));
        let mut words = words.skip_while(|word| !KINDS.contains(word));
        words.find(|word| !KINDS.contains(word)).map(str::to_owned)
    };
    source.split("doc(hidden)").skip(1).filter_map(name).collect()
}

fn has_word(text: &str, word: &str) -> bool {
    let mut rests = text.split(word).skip(1);
    rests.any(|rest| word.ends_with('(') || !rest.starts_with(is_in_name))
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Each Rust file below a directory, with its text.
#[expect(clippy::unwrap_used)]
fn sources(directory: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    found
}
