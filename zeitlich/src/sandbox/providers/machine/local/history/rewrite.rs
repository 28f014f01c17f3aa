//! Taking changes back, or carrying them to another directory. A path is rewritten only while it
//! holds a version that the history has too, and a copy of that is saved first.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};

use super::super::entry::{Content, Digest, EntryKind, Stamp, TreeEntry};
use super::super::{Result, scan};
use super::changes::{Change, Changes};
use super::saved::Saved;
use super::version::{LARGEST_FILE, Version};
use crate::sandbox::providers::machine::{durable, misconfigured, open, platform};
use crate::types::{Applied, Conflict};

/// What is to become of one path.
struct Goal<'a> {
    path: &'a Path,
    wanted: &'a Version,
    /// The versions that may be replaced.
    expected: Vec<&'a Version>,
    /// Why it is left if it is none of those. None if that is no conflict.
    otherwise: Option<&'static str>,
    /// Why what is there has to stay, if it has.
    stays: Option<String>,
}

/// Takes back the changes of the turns after one. Also gives the paths that are now as they were,
/// each with the calls that had changed it.
pub(super) fn undo(
    changes: &Changes,
    after_turn: u32,
    directory: PathBuf,
    saved: &Saved,
) -> Result<(Applied, Vec<(usize, PathBuf)>)> {
    let is_due = |change: &&Change| !change.is_undone && change.turn > after_turn;
    let arrived = arrived(changes.by_path.values().flatten().filter(is_due).collect());
    let mut goals = Vec::new();
    let mut undone = Vec::new();
    for (path, all) in &changes.by_path {
        let due: Vec<_> = all.iter().filter(is_due).collect();
        // Past another's change, every version has that change in it.
        let Some(chain) = due.chunk_by(|a, b| a.leads_to(b)).next() else { continue };
        let otherwise = if chain.len() == due.len() {
            "it has changed since the run wrote it"
        } else {
            "it was also changed between the run's calls"
        };
        let wanted = &chain[0].before;
        let last = &chain[chain.len() - 1].after;
        undone.extend(due.iter().map(|change| (change.call, path.clone())));
        if chain.len() < due.len() || !wanted.is(last.entry.as_ref()) {
            let has_arrived = last.is_file() && due.iter().any(|it| it.has_arrived)
                || last.body().is_some_and(|it| arrived.contains(&it));
            let stays = has_arrived.then(|| {
                "it was moved here from an ignored path or from outside; move it back".to_owned()
            });
            goals.push(Goal {
                path,
                wanted,
                expected: vec![last],
                otherwise: Some(otherwise),
                stays,
            });
        }
    }
    let mut applied = rewrite(directory, goals, saved)?;
    let left: BTreeSet<_> =
        applied.conflicts.iter().map(|conflict| conflict.path.clone()).collect();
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

/// The bodies that came from somewhere that is left out, and what later calls made of them.
fn arrived(mut changes: Vec<&Change>) -> HashSet<Digest> {
    changes.sort_by_key(|change| change.call);
    let mut bodies = HashSet::new();
    for change in changes {
        if change.has_arrived || change.before.body().is_some_and(|it| bodies.contains(&it)) {
            bodies.extend(change.after.body());
        }
    }
    bodies
}

/// Makes in `directory` the changes that were made to its copy.
pub(super) fn apply(changes: &Changes, directory: PathBuf, saved: &Saved) -> Result<Applied> {
    let departed = changes.by_path.values().flatten().filter(|it| it.has_departed && !it.is_undone);
    let departed: HashSet<_> = departed.filter_map(|change| change.before.body()).collect();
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
        let has_departed =
            last.has_departed || first.before.body().is_some_and(|it| departed.contains(&it));
        let stays = (has_departed && !last.after.is_file())
            .then(|| "the run moved it to an ignored path, which is not applied".to_owned());
        goals.push(Goal { path, wanted: &last.after, expected, otherwise, stays });
    }
    Ok(Applied { others: changes.not_own(), ..rewrite(directory, goals, saved)? })
}

/// `goals` has each directory before what it holds.
fn rewrite(directory: PathBuf, mut goals: Vec<Goal<'_>>, saved: &Saved) -> Result<Applied> {
    if goals.is_empty() {
        return Ok(Applied { directory, ..Applied::default() });
    }
    let root = open::directory(&directory).map_err(|error| {
        misconfigured(format_args!("cannot change the files in `{}`: {error}", directory.display()))
    })?;
    hold_back_moves(&root, &mut goals);
    // Removals come first, from the inside out, so that a file can take a directory's place.
    let (removals, others): (Vec<_>, Vec<_>) =
        goals.iter().partition(|goal| goal.wanted.entry.is_none());
    let mut outcomes = BTreeMap::new();
    for goal in removals.into_iter().rev().chain(others) {
        outcomes.insert(goal.path, (goal, reach(&root, goal, saved)));
    }
    let mut applied = Applied { directory, saved: saved.folder(), ..Applied::default() };
    let mut parents = BTreeSet::new();
    for (path, (goal, outcome)) in outcomes {
        let is_file = goal.wanted.is_file() || goal.expected.iter().any(|it| it.is_file());
        match outcome {
            Ok(false) => {}
            Ok(true) => {
                parents.extend(path.ancestors().skip(1));
                if is_file {
                    applied.changed.push(path.to_owned());
                }
                if is_file && !goal.wanted.is_file() {
                    applied.removed.push(path.to_owned());
                }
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
            durable::sync_directory_in(&root, &parent)?;
        }
    }
    Ok(applied)
}

/// A move is a removal and a write. Where the write is a conflict, the removal becomes one too.
fn hold_back_moves(root: &Dir, goals: &mut [Goal<'_>]) {
    let (mut holders, mut left) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
    for (at, goal) in goals.iter().enumerate() {
        match replaced(root, goal) {
            Ok(Some(version)) => holders.entry(version.body()).or_default().push(at),
            Ok(None) => {}
            Err(_) => {
                left.insert(goal.path);
            }
        }
    }
    let is_left = |at: &usize| goals[*at].path.ancestors().any(|ancestor| left.contains(ancestor));
    let mut pending: Vec<_> = (0..goals.len()).filter(is_left).collect();
    while let Some(at) = pending.pop() {
        let (path, body) = (goals[at].path, goals[at].wanted.body());
        for holder in body.and_then(|_| holders.remove(&body)).unwrap_or_default() {
            let why = format!("its content belongs in `{}`, which is left", path.display());
            goals[holder].stays = Some(why);
            pending.push(holder);
        }
    }
}

/// The version that is at a goal's path and has to go. The error is why the path is left.
fn replaced<'a>(root: &Dir, goal: &Goal<'a>) -> io::Result<Option<&'a Version>> {
    let found = look(root, goal.path)?;
    if goal.wanted.is(found.as_ref()) {
        return Ok(None);
    }
    let Some(&version) = goal.expected.iter().find(|version| version.is(found.as_ref())) else {
        return goal.otherwise.map_or(Ok(None), |why| Err(io::Error::other(why)));
    };
    if let Some(why) = &goal.stays {
        return Err(io::Error::other(why.clone()));
    }
    if [goal.wanted, version].iter().any(|it| matches!(it.kind(), Some(EntryKind::File(_, None)))) {
        let limit = LARGEST_FILE >> 20;
        return Err(io::Error::other(format!("no content is kept of a file over {limit} MiB")));
    }
    Ok(Some(version))
}

/// Says whether anything had to be done. The error is why the path was left.
fn reach(
    root: &Dir,
    goal @ Goal { path, wanted, .. }: &Goal<'_>,
    saved: &Saved,
) -> io::Result<bool> {
    let Some(found) = replaced(root, goal)? else { return Ok(false) };
    saved
        .add(found)
        .map_err(|error| io::Error::other(format!("cannot save a copy of it: {error}")))?;
    match found.kind() {
        Some(EntryKind::Directory) => root.remove_dir(path)?,
        Some(_) if !wanted.is_file() => root.remove_file(path)?,
        _ => {}
    }
    if let Some(entry) = &wanted.entry {
        put(root, entry, wanted)?;
    }
    Ok(true)
}

/// What is at a path now. What lies behind a link or a file is not at that path.
fn look(root: &Dir, path: &Path) -> io::Result<Option<TreeEntry>> {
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
            true if metadata.is_dir() => EntryKind::Directory,
            true if metadata.is_symlink() => EntryKind::Link(root.read_link_contents(path)?),
            true if metadata.len() > LARGEST_FILE => EntryKind::File(Stamp::of(&metadata), None),
            true => {
                let content = Content { digest: scan::digest(root, path)?, packed: None };
                EntryKind::File(Stamp::of(&metadata), Some(content))
            }
        };
        return Ok(Some(TreeEntry { path: at, mode: platform::mode(&metadata), kind }));
    }
    Ok(None)
}

/// Makes a thing. A file or a link replaces another all at once.
fn put(
    root: &Dir,
    TreeEntry { path, mode, kind }: &TreeEntry,
    version: &Version,
) -> io::Result<()> {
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
    let any = root.dir_metadata()?;
    let temporary = parent.join(format!(".{}.tmp", crate::util::random::token()));
    let made = match kind {
        EntryKind::Link(target) => platform::symlink(root, target, &temporary),
        EntryKind::File(_, Some(content)) => root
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
