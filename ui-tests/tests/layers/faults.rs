//! The rules for imports.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::modules::{Crate, Path, absolute};

/// The top of `src`, lowest first. Each imports only from those before it.
const LAYERS: &[&str] = &[
    "util",
    "types",
    "sandbox",
    "tool",
    "skill",
    "hook",
    "model",
    "agent",
    "workflow",
    "mcp",
    "session",
    "store",
    "error",
    "execution",
    "engine",
    "import",
    "runtime",
    "server",
    "cli",
    "testing",
    "prelude",
    "__private",
];

/// These name things as a user's program does.
const MAY_USE_THE_ROOT: &[&str] = &["server", "cli", "prelude"];

/// For each child of one folder: the siblings that it uses, each with one example.
type Uses = BTreeMap<String, BTreeMap<String, String>>;

/// Every breach of the rules, in words.
pub(super) fn faults(krate: &Crate) -> Vec<String> {
    let mut faults = BTreeSet::new();
    let mut folders = BTreeMap::<Path, Uses>::new();
    for (user, module) in &krate.modules {
        let Some(layer) = user.first() else { continue };
        if !LAYERS.contains(&layer.as_str()) {
            faults.insert(format!("`{layer}` is no layer; give it a place in `LAYERS`"));
            continue;
        }
        for written in &module.paths {
            let path = absolute(user, written);
            if matches!(&path[..], [name] if krate.exported_macros.contains(name)) {
                continue;
            }
            let example = format!("{} names `{}`", module.file, written.join("::"));
            if let Some(fault) = wrong_direction(layer, &path) {
                faults.insert(format!("{example}, {fault}"));
            }
            let used = krate.definer(&path);
            let shared = user.iter().zip(&used).take_while(|(one, other)| one == other).count();
            if let (1.., Some(from), Some(to)) = (shared, user.get(shared), used.get(shared)) {
                let uses = folders.entry(user[..shared].to_vec()).or_default();
                uses.entry(from.clone()).or_default().entry(to.clone()).or_insert(example);
            }
        }
    }
    for (folder, uses) in &folders {
        let circles = uses.keys().filter_map(|child| shortest_circle(uses, child));
        faults.extend(circles.map(|circle| describe(folder, uses, circle)));
    }
    Vec::from_iter(faults)
}

fn wrong_direction(layer: &str, path: &Path) -> Option<String> {
    let height = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    match path.first().and_then(|first| height(first)) {
        None if MAY_USE_THE_ROOT.contains(&layer) => None,
        None => Some("through the crate's root; write its real path".to_owned()),
        used if used > height(layer) => Some(format!("but `{}` is above `{layer}`", path[0])),
        Some(_) => None,
    }
}

fn shortest_circle<'a>(uses: &'a Uses, start: &'a str) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::new();
    let mut trails = VecDeque::from([vec![start]]);
    while let Some(trail) = trails.pop_front() {
        let Some(used) = uses.get(trail[trail.len() - 1]) else { continue };
        for next in used.keys() {
            if next == start {
                return Some(trail);
            }
            if seen.insert(next) {
                trails.push_back([trail.as_slice(), &[next]].concat());
            }
        }
    }
    None
}

fn describe(folder: &Path, uses: &Uses, mut circle: Vec<&str>) -> String {
    // The same circle reads the same from each of its members.
    let first = (0..circle.len()).min_by_key(|at| circle[*at]).unwrap();
    circle.rotate_left(first);
    circle.push(circle[0]);
    let mut text = format!("a circle in {}/: {}", folder.join("/"), circle.join(" -> "));
    for pair in circle.windows(2) {
        text += &format!("\n    {}", uses[pair[0]][pair[1]]);
    }
    text
}
