//! Names that every model service accepts. MCP also allows dots, and twice the length.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::agent::check;
use crate::util::text::hex;

pub(super) fn is_prefix(prefix: &str) -> bool {
    prefix.is_empty() || prefix.len() <= 32 && check::name(prefix).is_none()
}

/// A name of its own for each tool. One that is valid stays as it is.
///
/// Threads hold these names, so they must be the same in every process and every version.
pub(super) fn valid<'a>(prefix: &str, tools: impl Iterator<Item = &'a str>) -> Vec<String> {
    let names = tools.map(|tool| format!("{prefix}{tool}"));
    let names: Vec<_> = names.map(|wanted| (plain(&wanted), wanted)).collect();
    let mut uses = BTreeMap::<_, usize>::new();
    for (plain, _) in &names {
        *uses.entry(plain).or_default() += 1;
    }
    let settle = |(plain, wanted): &(String, String)| {
        if check::name(plain).is_none() && (plain == wanted || uses.get(plain) == Some(&1)) {
            return plain.clone();
        }
        format!("{plain:.55}_{}", hex(&Sha256::digest(wanted)[..4]))
    };
    names.iter().map(settle).collect()
}

fn plain(name: &str) -> String {
    let name = name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
    let starts_well = name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_');
    if starts_well { name } else { format!("_{name}") }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn all_are_valid_and_distinct_and_valid_ones_are_kept() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts = ["a", "_", ".", "/", "7", "-", "é", &"x".repeat(31)];
        for prefix in ["", "p_"].repeat(100) {
            let mut name = || (0..random.usize(..5)).map(|_| parts[random.usize(..8)]).collect();
            let tools: BTreeSet<String> = (0..30).map(|_| name()).collect();
            let names = valid(prefix, tools.iter().map(String::as_str));
            assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), tools.len());
            for (name, tool) in names.iter().zip(&tools) {
                let wanted = format!("{prefix}{tool}");
                assert!(check::name(name).is_none(), "{name}");
                assert!(check::name(&wanted).is_some() || *name == wanted, "{name}");
            }
        }
    }
}
