//! Glob patterns over paths that are relative to a search's root.

use globset::{GlobBuilder, GlobSet};

use super::page::quoted;
use crate::tool::ToolError;

const MAX_PATTERN_BYTES: usize = 1000;

/// What a tool calls its arguments, for errors.
pub(super) struct Names {
    pub(super) pattern: &'static str,
    pub(super) directory: &'static str,
}

pub(super) struct Pattern {
    matcher: GlobSet,
    /// The directories that every match starts with.
    literal: Vec<String>,
    /// How many directories deep a match can lie.
    depth: usize,
}

impl Pattern {
    /// A pattern for the whole path.
    pub(super) fn new(names: Names, pattern: &str) -> Result<Self, ToolError> {
        Self::compile(names, pattern, "")
    }

    /// Like [`new`](Self::new), but one without a `/` is for a file's name, at any depth.
    pub(super) fn by_name_or_path(names: Names, pattern: &str) -> Result<Self, ToolError> {
        Self::compile(names, pattern, if pattern.contains('/') { "" } else { "**/" })
    }

    fn compile(names: Names, given: &str, prefix: &str) -> Result<Self, ToolError> {
        let wrong = |why: &dyn std::fmt::Display| {
            ToolError::new(format_args!("`{}` cannot be {}: {why}", names.pattern, quoted(given)))
        };
        if let Some(why) = misuse(given, names.directory) {
            return Err(wrong(&why));
        }
        let pattern = format!("{prefix}{}", given.trim_start_matches("./"));
        let mut glob = GlobBuilder::new(&pattern);
        glob.literal_separator(true).backslash_escape(true).empty_alternates(true);
        // A set reports a pattern that is too complex, where a single matcher panics.
        let matcher = glob.build().and_then(|glob| GlobSet::new([glob]));
        let matcher = matcher.map_err(|error| wrong(error.kind()))?;

        let directories = pattern.rsplit_once('/').into_iter().flat_map(|(it, _)| it.split('/'));
        let literal = directories.take_while(|name| !name.contains(['*', '?', '[', '{', '\\']));
        // A class such as `[!a]` matches a `/` too.
        let unbounded = pattern.contains("**") || pattern.contains('[');
        let depth = if unbounded { usize::MAX } else { pattern.matches('/').count() };
        Ok(Self { matcher, literal: literal.map(str::to_owned).collect(), depth })
    }

    pub(super) fn matches(&self, file: &str) -> bool {
        self.matcher.is_match(file)
    }

    /// Whether every match lies below `directory`.
    pub(super) fn spells_out(&self, directory: &str) -> bool {
        directory.split('/').count() <= self.literal.len() && self.may_match_below(directory)
    }

    /// False only if nothing below `directory` can match.
    pub(super) fn may_match_below(&self, directory: &str) -> bool {
        directory.split('/').count() <= self.depth
            && directory.split('/').zip(&self.literal).all(|(name, literal)| name == literal)
    }
}

/// Catches what would otherwise match nothing, and so pass for an answer.
fn misuse(pattern: &str, directory: &str) -> Option<String> {
    let why = if pattern.len() > MAX_PATTERN_BYTES {
        return Some(format!("it is longer than {MAX_PATTERN_BYTES} bytes"));
    } else if pattern.is_empty() || pattern.ends_with('/') {
        "it matches only files; end it with `*`, or with `**` for any depth"
    } else if pattern.starts_with('/') || pattern.split('/').any(|name| name == "..") {
        return Some(format!("give the directory as `{directory}`, and a pattern relative to it"));
    } else if pattern.starts_with('!') {
        "it cannot exclude; say what to include, or write `\\!` for the character"
    } else {
        return None;
    };
    Some(why.to_owned())
}
