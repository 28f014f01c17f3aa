//! Taking changes back, or carrying them to another directory. A path is rewritten only while it
//! holds a version that the history has too, so nothing is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};

use super::super::entry::{Content, Entry, Kind, Stamp};
use super::super::{Result, scan, tree};
use super::calls::LARGEST_FILE;
use super::changes::{Change, Changes, Version};
use crate::sandbox::machine::{misconfigured, platform};
use crate::{Applied, Conflict};

/// What is to become of one path.
struct Goal<'a> {
    path: &'a Path,
    wanted: &'a Version,
    /// The versions that may be replaced.
    expected: Vec<&'a Version>,
    /// Why it is left if it is none of those. None if that is no conflict.
    otherwise: Option<&'static str>,
}

/// Takes back the changes of the turns after one. Also gives the paths that are now as they were,
/// each with the calls that had changed it.
pub(super) fn undo(
    changes: &Changes,
    after_turn: u32,
    directory: PathBuf,
) -> Result<(Applied, Vec<(usize, PathBuf)>)> {
    let (mut goals, mut undone) = (Vec::new(), Vec::new());
    for (path, all) in &changes.by_path {
        let due: Vec<_> = all.iter().filter(|it| !it.is_undone && it.turn > after_turn).collect();
        // Past another's change, every version has that change in it.
        let Some(chain) = due.chunk_by(|a, b| a.leads_to(b)).next() else { continue };
        let otherwise = match chain.len() == due.len() {
            true => "it has changed since the run wrote it",
            false => "it was also changed between the run's calls",
        };
        let (wanted, last) = (&chain[0].before, &chain[chain.len() - 1].after);
        undone.extend(due.iter().map(|change| (change.call, path.clone())));
        if chain.len() < due.len() || !wanted.is(last.entry.as_ref()) {
            goals.push(Goal { path, wanted, expected: vec![last], otherwise: Some(otherwise) });
        }
    }
    let mut applied = rewrite(directory, &goals)?;
    let left: BTreeSet<_> = applied.conflicts.iter().map(|it| it.path.clone()).collect();
    undone.retain(|(_, path)| !left.contains(path));
    for (path, turn) in &changes.unsure {
        if *turn > after_turn && !left.contains(path) && !applied.changed.contains(path) {
            let reason = "it has changed since the run was interrupted".to_owned();
            applied.conflicts.push(Conflict { path: path.clone(), reason });
        }
    }
    applied.others = changes.others.iter().cloned().collect();
    Ok((applied, undone))
}

/// Makes in `directory` the changes that were made to its copy.
pub(super) fn apply(changes: &Changes, directory: PathBuf) -> Result<Applied> {
    let mut goals = Vec::new();
    for (path, all) in &changes.by_path {
        let kept: Vec<_> = all.iter().filter(|change| !change.is_undone).collect();
        let (Some(first), Some(last)) = (kept.first(), kept.last()) else { continue };
        // An earlier call of this may have brought it as far as the end of any run.
        let brought = all.iter().map(|Change { after, .. }| after);
        let expected = [&first.before].into_iter().chain(brought).collect();
        // What came to nothing in the copy is no conflict with anything.
        let is_void = first.before.is(last.after.entry.as_ref());
        let otherwise = (!is_void).then_some("it differs from the file that the run changed");
        goals.push(Goal { path, wanted: &last.after, expected, otherwise });
    }
    Ok(Applied { others: changes.not_own(), ..rewrite(directory, &goals)? })
}

/// `goals` has each directory before what it holds.
fn rewrite(directory: PathBuf, goals: &[Goal<'_>]) -> Result<Applied> {
    if goals.is_empty() {
        return Ok(Applied { directory, ..Applied::default() });
    }
    let root = tree::open(&directory).map_err(|error| {
        misconfigured(format_args!("cannot change the files in `{}`: {error}", directory.display()))
    })?;
    // Removals come first, from the inside out, so that a file can take a directory's place.
    let (removals, others): (Vec<_>, Vec<_>) =
        goals.iter().partition(|it| it.wanted.entry.is_none());
    let mut outcomes = BTreeMap::new();
    for goal in removals.into_iter().rev().chain(others) {
        outcomes.insert(goal.path, (goal, reach(&root, goal)));
    }
    let (mut applied, mut parents) = (Applied { directory, ..Applied::default() }, BTreeSet::new());
    for (path, (goal, outcome)) in outcomes {
        let is_file = goal.wanted.is_file() || goal.expected.iter().any(|it| it.is_file());
        match outcome {
            Ok(false) => {}
            Ok(true) => {
                parents.extend(path.ancestors().skip(1));
                applied.changed.extend(is_file.then(|| path.to_owned()));
            }
            // A new directory stays for the sake of what else it holds, such as ignored files.
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty && !is_file => {}
            Err(error) => {
                applied.conflicts.push(Conflict { path: path.into(), reason: error.to_string() })
            }
        }
    }
    for parent in parents.into_iter().map(|it| Path::new(".").join(it)) {
        if root.is_dir(&parent) {
            tree::sync_directory_in(&root, &parent)?;
        }
    }
    Ok(applied)
}

/// Says whether anything had to be done. The error is why the path was left.
fn reach(root: &Dir, Goal { path, wanted, expected, otherwise }: &Goal<'_>) -> io::Result<bool> {
    let found = look(root, path)?;
    if wanted.is(found.as_ref()) {
        return Ok(false);
    }
    if !expected.iter().any(|version| version.is(found.as_ref())) {
        return otherwise.map_or(Ok(false), |why| Err(io::Error::other(why)));
    }
    let is_too_large = |kind: Option<&Kind>| matches!(kind, Some(Kind::File(_, None)));
    if is_too_large(wanted.kind()) || is_too_large(found.as_ref().map(|it| &it.kind)) {
        let limit = LARGEST_FILE >> 20;
        return Err(io::Error::other(format!("no content is kept of a file over {limit} MiB")));
    }
    match found.as_ref().map(|found| &found.kind) {
        Some(Kind::Directory) => root.remove_dir(path)?,
        Some(_) if !wanted.is_file() => root.remove_file(path)?,
        _ => {}
    }
    if let Some(entry) = &wanted.entry {
        put(root, entry, wanted)?;
    }
    Ok(true)
}

/// What is at a path now. What lies behind a link or a file is not at that path.
fn look(root: &Dir, path: &Path) -> io::Result<Option<Entry>> {
    let mut at = PathBuf::new();
    for name in path {
        at.push(name);
        let metadata = match root.symlink_metadata(&at) {
            Err(error) if error.kind() == ErrorKind::NotFound => break,
            metadata => metadata?,
        };
        let kind = match at == path {
            false if metadata.is_dir() => continue,
            false => break,
            true if metadata.is_dir() => Kind::Directory,
            true if metadata.is_symlink() => Kind::Link(root.read_link_contents(path)?),
            true if metadata.len() > LARGEST_FILE => Kind::File(Stamp::of(&metadata), None),
            true => {
                let content = Content { digest: scan::digest(root, path)?, packed: None };
                Kind::File(Stamp::of(&metadata), Some(content))
            }
        };
        return Ok(Some(Entry { path: at, mode: platform::mode(&metadata), kind }));
    }
    Ok(None)
}

/// Makes a thing. A file or a link replaces another all at once.
fn put(root: &Dir, Entry { path, mode, kind }: &Entry, version: &Version) -> io::Result<()> {
    let mut parent = PathBuf::new();
    for name in path.parent().into_iter().flatten() {
        parent.push(name);
        match root.symlink_metadata(&parent) {
            Ok(metadata) if metadata.is_dir() => {}
            Ok(_) => {
                return Err(io::Error::other(format!("`{}` is no directory", parent.display())));
            }
            Err(_) => root.create_dir(&parent)?,
        }
    }
    if let (Kind::File(stamp, Some(content)), Ok(now)) = (kind, root.symlink_metadata(path))
        && platform::inode(&now).is_some_and(|it| it.links > 1 && it.id.1 == stamp.inode)
    {
        // The change reached the file's other names, so this must too.
        root.set_permissions(path, platform::permissions(&now, mode | 0o200))?;
        let file = root.open_with(path, OpenOptions::new().write(true).truncate(true))?;
        file.set_permissions(platform::permissions(&now, mode & 0o777))?;
        let file = file.into_std();
        return version.objects.copy(content, &file).and_then(|()| file.sync_all());
    }
    let (any, temporary) =
        (root.dir_metadata()?, parent.join(format!(".{}.tmp", crate::id::token())));
    let made = match kind {
        Kind::Link(target) => platform::symlink(root, target, &temporary),
        Kind::File(_, Some(content)) => root
            .open_with(&temporary, OpenOptions::new().write(true).create_new(true))
            .and_then(|file| {
                platform::try_to_keep_owner(
                    &file,
                    &root.metadata(path).unwrap_or_else(|_| any.clone()),
                );
                file.set_permissions(platform::permissions(&any, mode & 0o777))?;
                let file = file.into_std();
                version.objects.copy(content, &file)?;
                file.sync_all()
            }),
        _ => {
            root.create_dir(path)?;
            // It may have to be filled.
            return root.set_permissions(path, platform::permissions(&any, mode | 0o700));
        }
    };
    let replaced = made.and_then(|()| root.rename(&temporary, root, path));
    replaced.inspect_err(|_| _ = root.remove_file(&temporary))
}
