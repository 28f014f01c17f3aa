//! Runs the macros on the examples of their pages.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, Meta};

use crate::{agent, provider, tool, workflow};

const MACROS: [&str; 6] =
    ["agent", "subagent", "tool", "workflow", "sandbox_provider", "sandbox_slot"];
const FENCE: &str = "```rust\n";

fn page(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../zeitlich/docs/{name}.md"))
}

/// The items of the first example in `text`.
fn example(text: &str) -> Vec<Item> {
    let (code, _) = text.split_once(FENCE).unwrap().1.split_once("```").unwrap();
    syn::parse_file(code).unwrap().items
}

/// What the macro `name` is given, if `item` uses it: its arguments, and the item under it.
fn input(name: &str, mut item: Item) -> Option<(TokenStream, TokenStream)> {
    let attributes = match &mut item {
        Item::Macro(call) if call.mac.path.is_ident(name) => {
            return Some((call.mac.tokens.clone(), TokenStream::new()));
        }
        Item::Fn(function) => &mut function.attrs,
        Item::Struct(structure) => &mut structure.attrs,
        _ => return None,
    };
    let at = attributes.iter().position(|attribute| attribute.path().is_ident(name))?;
    let arguments = match attributes.remove(at).meta {
        Meta::List(list) => list.tokens,
        _ => TokenStream::new(),
    };
    Some((arguments, item.into_token_stream()))
}

fn expand(name: &str, arguments: TokenStream, item: TokenStream) -> TokenStream {
    match name {
        "agent" => agent::expand(agent::Kind::Agent, arguments),
        "subagent" => agent::expand(agent::Kind::Subagent, arguments),
        "tool" => tool::expand(arguments, item),
        "workflow" => workflow::expand(arguments, item),
        "sandbox_provider" => provider::expand(provider::Kind::Provider, arguments, item),
        _ => provider::expand(provider::Kind::Slot, arguments, item),
    }
}

fn pretty(item: Item) -> String {
    let file = syn::parse2(item.into_token_stream()).unwrap();
    prettyplease::unparse(&file)
}

/// A page's parts. Each has an example first, and its expansion last.
fn parts(page: &str) -> Vec<&str> {
    match page.find("\n## Expansion of") {
        Some(at) => vec![&page[..at], &page[at..]],
        None => vec![page],
    }
}

fn with_real_expansion(name: &str, part: &str) -> String {
    let items = example(part).into_iter().flat_map(|item| match input(name, item.clone()) {
        Some((arguments, item)) => {
            syn::parse2::<syn::File>(expand(name, arguments, item)).unwrap().items
        }
        None => vec![item],
    });
    let code = items.map(pretty).collect::<Vec<_>>().join("\n").replace(";\n\nuse ", ";\nuse ");
    let (prose, _) = part.rsplit_once(FENCE).unwrap();
    format!("{prose}{FENCE}{code}```\n")
}

/// `UPDATE_EXPECT=1` rewrites the pages.
#[test]
fn each_page_has_the_real_expansions_of_its_examples() {
    for name in MACROS {
        let text = fs::read_to_string(page(name)).unwrap().replace("\r\n", "\n");
        let parts = parts(&text).into_iter().map(|part| with_real_expansion(name, part));
        expect_test::expect_file![page(name)].assert_eq(&String::from_iter(parts));
    }
}

/// `tokens`, with one of them dropped, doubled or swapped, at any depth.
fn mistyped(tokens: TokenStream, random: &mut fastrand::Rng) -> TokenStream {
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    if tokens.is_empty() {
        return TokenStream::new();
    }
    let at = random.usize(..tokens.len());
    let other = random.usize(..tokens.len());
    match (tokens[at].clone(), random.u8(..3)) {
        (TokenTree::Group(group), _) if random.u8(..5) > 0 => {
            tokens[at] = Group::new(group.delimiter(), mistyped(group.stream(), random)).into();
        }
        (_, 0) => {
            tokens.remove(at);
        }
        (token, 1) => tokens.insert(other, token),
        _ => tokens.swap(at, other),
    }
    tokens.into_iter().collect()
}

/// An editor expands a macro at every keystroke.
#[test]
fn mistyped_arguments_expand_to_valid_items_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in MACROS {
        let text = fs::read_to_string(page(name)).unwrap().replace("\r\n", "\n");
        let examples = parts(&text).into_iter().flat_map(example);
        let inputs = Vec::from_iter(examples.filter_map(|it| input(name, it)));
        for (arguments, item) in inputs.iter().cycle().take(600) {
            let typed =
                (0..random.u8(1..4)).fold(arguments.clone(), |it, _| mistyped(it, &mut random));
            let expansion = expand(name, typed.clone(), item.clone());
            assert!(syn::parse2::<syn::File>(expansion).is_ok(), "{name}: {typed}");
        }
    }
}
