//! Finds the files below a directory, a level at a time.

use std::io::ErrorKind;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::ignores::{IGNORE_FILES, IgnoreFile, Ignores, MAX_IGNORE_FILE_BYTES};
use super::page::quoted;
use super::pattern::Pattern;
use super::root::{Root, path_of};
use super::skipped::Skipped;
use super::{file, offload};
use crate::sandbox::{DirEntry, FileKind, Files, Metadata};
use crate::tool::ToolError;

/// How many requests to the sandbox a search has under way at once.
pub(super) const CONCURRENCY: usize = 16;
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
/// Links to directories are not followed, so there is no loop and no file comes twice that way.
pub(super) async fn walk(
    files: &Files,
    root: &Root,
    pattern: Pattern,
) -> Result<(Vec<Found>, Skipped), ToolError> {
    let scope = Arc::new(Scope { root: root.clone(), pattern });
    let (mut found, mut skipped, mut ignores) =
        (Vec::new(), Skipped::default(), Ignores::default());
    for prefix in root.ancestors() {
        for name in IGNORE_FILES {
            load_ignore_file(files, prefix, name, &mut ignores, &mut skipped).await?;
        }
    }
    let mut level = vec![Directory { prefix: root.prefix().to_owned(), ignores }];
    let mut entries = 0;
    while !level.is_empty() {
        let visits = stream::iter(std::mem::take(&mut level)).map(|it| visit(files, &scope, it));
        let mut visits = visits.buffer_unordered(CONCURRENCY);
        while let Some(visit) = visits.next().await.transpose()? {
            entries += visit.files.len() + visit.directories.len();
            if entries > MAX_ENTRIES {
                return Err(ToolError::new(format_args!(
                    "there are more than {MAX_ENTRIES} files and directories to search in {}; \
                     choose a directory below it, or a narrower glob pattern",
                    quoted(root.path())
                )));
            }
            found.extend(visit.files);
            level.extend(visit.directories);
            skipped.extend(visit.skipped);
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

/// What one directory holds for the search.
#[derive(Default)]
struct Visit {
    files: Vec<Found>,
    directories: Vec<Directory>,
    skipped: Skipped,
}

async fn visit(
    files: &Files,
    scope: &Arc<Scope>,
    Directory { prefix, mut ignores }: Directory,
) -> Result<Visit, ToolError> {
    let mut visit = Visit::default();
    let entries = match files.list(path_of(&prefix)).await {
        Ok(entries) => entries,
        Err(error) if prefix == scope.root.prefix() => {
            return Err(file::failure(files, "search", scope.root.path(), &error));
        }
        Err(error) => {
            visit.skipped.add(path_of(&prefix), error);
            return Ok(visit);
        }
    };
    for name in IGNORE_FILES {
        if entries.iter().any(|entry| entry.name == name) {
            load_ignore_file(files, &prefix, name, &mut ignores, &mut visit.skipped).await?;
        }
    }
    // Whoever names an ignored directory wants to see into it.
    if !prefix.is_empty() && prefix == scope.root.prefix() && ignores.hide_all_in(&prefix) {
        ignores = Ignores::default();
    }
    let (scope, rules) = (Arc::clone(scope), ignores.clone());
    for Found { path, metadata } in offload(move || scope.sift(&prefix, entries, &rules)).await? {
        match metadata.kind {
            FileKind::Directory => {
                visit.directories.push(Directory { prefix: path + "/", ignores: ignores.clone() });
            }
            FileKind::File => visit.files.push(Found { path, metadata }),
            FileKind::Symlink => {
                // A link that leads nowhere, or out of the sandbox, is no file.
                let target = files.stat(&path).await.ok().filter(|it| it.kind == FileKind::File);
                visit.files.extend(target.map(|metadata| Found { path, metadata }));
            }
            FileKind::Other => {}
        }
    }
    Ok(visit)
}

impl Scope {
    /// The entries that the search has a use for.
    fn sift(&self, prefix: &str, entries: Vec<DirEntry>, ignores: &Ignores) -> Vec<Found> {
        let entries = entries.into_iter().filter(|entry| entry.name != ".git");
        let wanted = entries.filter_map(|DirEntry { name, metadata }| {
            let path = format!("{prefix}{name}");
            let is_directory = metadata.kind == FileKind::Directory;
            let fits = if is_directory { Pattern::may_match_below } else { Pattern::matches };
            (fits(&self.pattern, self.root.relative(&path)) && !ignores.hide(&path, is_directory))
                .then_some(Found { path, metadata })
        });
        wanted.collect()
    }
}

async fn load_ignore_file(
    files: &Files,
    prefix: &str,
    name: &str,
    ignores: &mut Ignores,
    skipped: &mut Skipped,
) -> Result<(), ToolError> {
    let (path, prefix) = (format!("{prefix}{name}"), prefix.to_owned());
    match file::read(files, &path, MAX_IGNORE_FILE_BYTES).await {
        Ok(bytes) => match offload(move || IgnoreFile::parse(prefix, &bytes)).await? {
            Ok(file) => ignores.push(file),
            Err(error) => skipped.add(&path, error),
        },
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {}
        Err(error) => skipped.add(&path, error),
    }
    Ok(())
}
