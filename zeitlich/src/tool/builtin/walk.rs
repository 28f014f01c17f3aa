//! Finds the files below a directory, a level at a time.
//!
//! A level costs a remote sandbox one request for its listings and one for its ignore files.

use std::collections::BTreeMap;
use std::io::ErrorKind::{NetworkUnreachable, PermissionDenied};
use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::ignores::{IGNORE_FILES, IgnoreFile, Ignores, MAX_IGNORE_FILE_BYTES};
use super::page::quoted;
use super::pattern::Pattern;
use super::root::{Root, path_of};
use super::skipped::Skipped;
use super::{file, offload};
use crate::sandbox::{DirEntry, FileKind, Files, Metadata};
use crate::tool::ToolError;

/// How many directories are listed at once.
const BATCH: usize = 500;
/// The most files and directories that a search takes on.
const MAX_ENTRIES: usize = 100_000;

/// A regular file, or a link to one.
pub(super) struct Found {
    /// It starts with the root's prefix, so the sandbox takes it as it is.
    pub(super) path: String,
    pub(super) metadata: Metadata,
}

/// The files below `root` that match and are not ignored, sorted by path.
///
/// A link to a directory is followed only where the pattern spells it out, so there is no loop and
/// no file comes twice that way.
pub(super) async fn walk(
    files: &Files,
    root: &Root,
    pattern: Pattern,
) -> Result<(Vec<Found>, Skipped), ToolError> {
    let scope = Arc::new(Scope { root: root.clone(), pattern });
    let mut walk = Walk::default();
    let above = root.ancestors().into_iter().flat_map(|it| IGNORE_FILES.map(|name| (it, name)));
    let mut ignores = Ignores::default();
    let above = Vec::from_iter(above);
    let paths = above.iter().map(|(prefix, name)| format!("{prefix}{name}")).collect();
    let mut texts = read_ignore_files(files, paths, Vec::new(), &mut walk.skipped).await;
    for (prefix, name) in above {
        walk.add_rules(&mut ignores, &mut texts, prefix, name);
    }
    walk.next.push(Directory { prefix: root.prefix().to_owned(), ignores });
    while !walk.next.is_empty() {
        let batch = walk.next.drain(..walk.next.len().min(BATCH)).collect();
        walk = walk.visit(files, &scope, batch).await?;
        if walk.entries > MAX_ENTRIES {
            return Err(ToolError::new(format_args!(
                "there are more than {MAX_ENTRIES} files and directories to search in {}; \
                 choose a directory below it, or a narrower glob pattern",
                quoted(root.path())
            )));
        }
    }
    let Walk { mut found, links, mut skipped, .. } = walk;
    for (target, path) in files.stat_many(&links).await.into_iter().zip(links) {
        let relative = root.relative(&path);
        match target {
            Ok(metadata) if metadata.kind == FileKind::File && scope.pattern.matches(relative) => {
                found.push(Found { path, metadata });
            }
            Ok(it) if it.kind == FileKind::Directory && scope.pattern.may_match_below(relative) => {
                skipped.add(&path, "it is a link to a directory; name it to search there");
            }
            Err(error) if matches!(error.kind(), NetworkUnreachable | PermissionDenied) => {
                skipped.add(&path, format_args!("it is a link, and {error}"));
            }
            // Such as a link that leads nowhere.
            _ => {}
        }
    }
    offload(move || {
        found.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        (found, skipped)
    })
    .await
}

struct Scope {
    root: Root,
    pattern: Pattern,
}

struct Directory {
    prefix: String,
    ignores: Ignores,
}

#[derive(Default)]
struct Walk {
    found: Vec<Found>,
    links: Vec<String>,
    next: Vec<Directory>,
    skipped: Skipped,
    entries: usize,
}

/// The ignore files that could be read, by path.
type Texts = BTreeMap<String, Vec<u8>>;

impl Walk {
    async fn visit(
        mut self,
        files: &Files,
        scope: &Arc<Scope>,
        batch: Vec<Directory>,
    ) -> Result<Self, ToolError> {
        let paths = Vec::from_iter(batch.iter().map(|it| path_of(&it.prefix).to_owned()));
        let mut listed = Vec::new();
        let mut linked = Vec::new();
        let mut regular = Vec::new();
        for (directory, entries) in batch.into_iter().zip(files.list_many(&paths).await) {
            match entries {
                Ok(entries) => listed.push((directory, entries)),
                Err(error) if directory.prefix == scope.root.prefix() => {
                    return Err(file::failure(files, "search", scope.root.path(), &error));
                }
                Err(error) => self.skipped.add(path_of(&directory.prefix), error),
            }
        }
        for (Directory { prefix, .. }, entries) in &listed {
            for entry in entries.iter().filter(|entry| IGNORE_FILES.contains(&entry.name.as_str()))
            {
                let path = format!("{prefix}{}", entry.name);
                match entry.metadata.kind {
                    FileKind::Symlink => linked.push(path),
                    _ => regular.push((path, Ok(entry.metadata.clone()))),
                }
            }
        }
        let mut texts = read_ignore_files(files, linked, regular, &mut self.skipped).await;
        let scope = Arc::clone(scope);
        offload(move || {
            for (directory, entries) in listed {
                self.enter(&scope, directory, entries, &mut texts);
            }
            self
        })
        .await
    }

    fn enter(&mut self, scope: &Scope, at: Directory, entries: Vec<DirEntry>, texts: &mut Texts) {
        let Directory { prefix, mut ignores } = at;
        for name in IGNORE_FILES {
            self.add_rules(&mut ignores, texts, &prefix, name);
        }
        // Whoever names an ignored directory wants to see into it.
        if !prefix.is_empty() && prefix == scope.root.prefix() && ignores.hide_all_in(&prefix) {
            ignores = Ignores::default();
        }
        for Found { path, metadata } in scope.sift(&prefix, entries, &ignores) {
            match metadata.kind {
                FileKind::Directory => {
                    self.next.push(Directory { prefix: path + "/", ignores: ignores.clone() });
                }
                FileKind::Symlink if scope.pattern.spells_out(scope.root.relative(&path)) => {
                    self.next.push(Directory { prefix: path + "/", ignores: ignores.clone() });
                }
                FileKind::File => self.found.push(Found { path, metadata }),
                FileKind::Symlink => self.links.push(path),
                FileKind::Other => continue,
            }
            self.entries += 1;
        }
    }

    fn add_rules(&mut self, ignores: &mut Ignores, texts: &mut Texts, prefix: &str, name: &str) {
        let Some((path, text)) = texts.remove_entry(&format!("{prefix}{name}")) else { return };
        match IgnoreFile::parse(prefix.to_owned(), &text) {
            Ok(file) => ignores.push(file),
            Err(error) => self.skipped.add(&path, error),
        }
    }
}

impl Scope {
    /// The entries that the search has a use for.
    fn sift(&self, prefix: &str, entries: Vec<DirEntry>, ignores: &Ignores) -> Vec<Found> {
        let entries = entries.into_iter().filter(|entry| entry.name != ".git");
        let wanted = entries.filter_map(|DirEntry { name, metadata }| {
            let path = format!("{prefix}{name}");
            let pattern = &self.pattern;
            let relative = self.root.relative(&path);
            let fits = match metadata.kind {
                FileKind::Directory => pattern.may_match_below(relative),
                FileKind::Symlink => pattern.may_match_below(relative) || pattern.matches(relative),
                _ => pattern.matches(relative),
            };
            (fits && !ignores.hide(&path, metadata.kind == FileKind::Directory))
                .then_some(Found { path, metadata })
        });
        wanted.collect()
    }
}

/// Reads the files at `unknown`, and those whose metadata is at hand.
async fn read_ignore_files(
    files: &Files,
    unknown: Vec<String>,
    mut known: Vec<(String, io::Result<Metadata>)>,
    skipped: &mut Skipped,
) -> Texts {
    let metadata = files.stat_many(&unknown).await;
    known.extend(unknown.into_iter().zip(metadata));
    let mut texts = Texts::new();
    for (path, text) in file::read_all(files, known, MAX_IGNORE_FILE_BYTES).await {
        match text {
            Ok(text) => {
                texts.insert(path, text);
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            }
            Err(error) => skipped.add(&path, error),
        }
    }
    texts
}
