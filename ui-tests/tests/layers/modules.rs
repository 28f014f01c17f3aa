//! A crate's modules, and the paths that each one names.

use std::collections::BTreeMap;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, ItemMacro, ItemMod};

/// The segments of a path. A module's own path starts below the root, whose path is empty.
pub(super) type Path = Vec<String>;

#[derive(Default)]
pub(super) struct Module {
    pub(super) file: String,
    /// Each path that it imports or spells out, as written.
    pub(super) paths: Vec<Path>,
    /// What its `use` lines bring in, by name.
    imports: BTreeMap<String, Path>,
}

#[derive(Default)]
pub(super) struct Crate {
    pub(super) modules: BTreeMap<Path, Module>,
    /// The root is the real path of a `#[macro_export]`.
    pub(super) exported_macros: Vec<String>,
}

/// Gives the text of a file below `src`.
pub(super) type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Crate {
    /// Reads every module but those for tests, whatever feature it needs.
    pub(super) fn read(read: ReadFile<'_>) -> Self {
        let mut krate = Self::default();
        let root = syn::parse_file(&read("lib.rs").unwrap()).unwrap();
        krate.add(Path::new(), "lib.rs", &root.items, read);
        krate
    }

    fn add(&mut self, path: Path, file: &str, items: &[Item], read: ReadFile<'_>) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in items {
            match item {
                Item::Mod(child) if is_for_tests(child) => {}
                Item::Mod(child) => self.add_child(&path, file, child, read),
                Item::Use(import) => {
                    let tokens = Vec::from_iter(import.tree.to_token_stream());
                    for (name, imported) in read_tree(&mut tokens.as_slice(), Path::new()) {
                        module.paths.push(imported.clone());
                        module.imports.insert(name, imported);
                    }
                }
                Item::Macro(ItemMacro { attrs, ident: Some(name), .. })
                    if attrs.iter().any(|attribute| attribute.path().is_ident("macro_export")) =>
                {
                    self.exported_macros.push(name.to_string());
                }
                other => find_paths(other.to_token_stream(), &mut module.paths),
            }
        }
        self.modules.insert(path, module);
    }

    fn add_child(&mut self, parent: &Path, file: &str, child: &ItemMod, read: ReadFile<'_>) {
        let path = [parent.as_slice(), &[child.ident.to_string()]].concat();
        if let Some((_, items)) = &child.content {
            return self.add(path, file, items, read);
        }
        let stem = path.join("/");
        let (file, text) = [format!("{stem}.rs"), format!("{stem}/mod.rs")]
            .into_iter()
            .find_map(|file| read(&file).map(|text| (file, text)))
            .unwrap_or_else(|| panic!("the module `{stem}` has no file"));
        self.add(path, &file, &syn::parse_file(&text).unwrap().items, read);
    }

    /// The module that defines what an absolute path names, wherever it is re-exported.
    pub(super) fn definer(&self, path: &[String]) -> Path {
        let mut module = Path::new();
        for (at, name) in path.iter().enumerate() {
            let child = [module.as_slice(), &path[at..=at]].concat();
            if self.modules.contains_key(&child) {
                module = child;
                continue;
            }
            return match self.modules[&module].imports.get(name) {
                // `use serde;` and `use serde::serde;` lead out of the crate.
                Some(import) if import[0] != *name => {
                    self.definer(&[&absolute(&module, import), &path[at + 1..]].concat())
                }
                _ => module,
            };
        }
        module
    }
}

/// A path that `module` names, from the root. Another crate's path ends up below `module`.
pub(super) fn absolute(module: &Path, path: &Path) -> Path {
    let mut full = module.clone();
    for (at, segment) in path.iter().enumerate() {
        match segment.as_str() {
            "crate" | "zeitlich" if at == 0 => full.clear(),
            "super" => full.truncate(full.len() - 1),
            "self" => {}
            _ => full.push(segment.clone()),
        }
    }
    full
}

fn is_for_tests(module: &ItemMod) -> bool {
    module.attrs.iter().any(|attribute| {
        let text = attribute.meta.to_token_stream().to_string().replace(' ', "");
        text == "cfg(test)" || text.starts_with("cfg(all(test,")
    })
}

/// Goes by tokens, so that it also sees into macros and the strings of serde's attributes.
fn find_paths(tokens: TokenStream, found: &mut Vec<Path>) {
    let tokens = Vec::from_iter(tokens);
    let mut rest = tokens.as_slice();
    while let [first, after @ ..] = rest {
        match first {
            TokenTree::Ident(_) if after_colons(after).is_some() => {
                found.extend(read_tree(&mut rest, Path::new()).into_iter().map(|(_, path)| path));
                continue;
            }
            // A `$crate` path is for the user's crate, which needs the public one.
            TokenTree::Punct(sign) if sign.as_char() == '$' => {
                if let [TokenTree::Ident(_), ..] = after {
                    rest = after;
                    read_tree(&mut rest, Path::new());
                    continue;
                }
            }
            TokenTree::Group(group) => find_paths(group.stream(), found),
            TokenTree::Literal(literal) => {
                // One that starts with the crate's name is a target for logs.
                let text = literal.to_string();
                if let Ok(path) = syn::parse_str::<syn::Path>(text.trim_matches('"'))
                    && !text.starts_with("\"zeitlich::")
                {
                    find_paths(path.to_token_stream(), found);
                }
            }
            _ => {}
        }
        rest = after;
    }
}

/// Takes `a::b`, `a::b as c` or `a::{…}` off the tokens. Gives each path with the name it binds.
fn read_tree(tokens: &mut &[TokenTree], mut path: Path) -> Vec<(String, Path)> {
    loop {
        match *tokens {
            [TokenTree::Ident(segment), rest @ ..] => {
                if segment != "self" || path.is_empty() {
                    path.push(segment.to_string());
                }
                let Some(rest) = after_colons(rest) else {
                    *tokens = rest;
                    break;
                };
                *tokens = rest;
            }
            [TokenTree::Group(list), rest @ ..] if list.delimiter() == Delimiter::Brace => {
                *tokens = rest;
                let list = Vec::from_iter(list.stream());
                let entries = list.split(|token| is_sign(token, ','));
                let entries = entries.filter(|entry| !entry.is_empty());
                return entries.flat_map(|mut entry| read_tree(&mut entry, path.clone())).collect();
            }
            // A glob, or type arguments.
            _ => return vec![("*".to_owned(), path)],
        }
    }
    let name = match *tokens {
        [TokenTree::Ident(word), TokenTree::Ident(alias), ..] if word == "as" => alias.to_string(),
        _ => path[path.len() - 1].clone(),
    };
    vec![(name, path)]
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [one, two, rest @ ..] if is_sign(one, ':') && is_sign(two, ':') => Some(rest),
        _ => None,
    }
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}
