//! Telling a sandbox that is gone from a root that is not the one that had it.
//!
//! A root may be missing as a whole, as when its disk is not mounted, and a new run then makes an
//! empty one. So each root has a random id, which ends the ids of its sandboxes. It is the name of
//! an empty directory, so a root that two were merged into has both.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Result;
use super::folder_lock::FolderLock;
use super::layout::{HISTORIES, Layout, SANDBOXES, SNAPSHOTS};
use crate::sandbox::providers::machine::{misconfigured, platform};
use crate::types::SandboxId;

const MARK: &str = "id-";
/// What comes between a request's key and the root's id.
const JOINT: &str = "-r";
const LENGTH: usize = 8;
/// The further id of a root that held things before it had one.
const EARLIER: &str = "00000000";

fn is_id(text: &str) -> bool {
    text.len() == LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn ids(layout: &Layout) -> Vec<String> {
    let entries = fs::read_dir(&layout.root).into_iter().flatten().flatten();
    let id = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_prefix(MARK)?.to_owned());
    entries.filter_map(id).filter(|id| is_id(id)).collect()
}

fn mark(layout: &Layout, id: &str) -> PathBuf {
    layout.root.join(format!("{MARK}{id}"))
}

pub(super) fn marks(layout: &Layout) -> Vec<PathBuf> {
    ids(layout).iter().map(|id| mark(layout, id)).collect()
}

/// The sandbox that was made under a key.
pub(super) fn find(layout: &Layout, key: &str) -> Option<SandboxId> {
    let joined = ids(layout).into_iter().map(|id| format!("{key}{JOINT}{id}"));
    // A root had no id in earlier versions.
    let mut names = joined.chain([key.to_owned()]).map(SandboxId::from);
    names.find(|id| layout.sandbox(id).path.exists())
}

/// The id that the sandbox of a key has, or is to have. The root exists.
pub(super) fn sandbox_id(layout: &Layout, key: &str) -> io::Result<SandboxId> {
    if let Some(found) = find(layout, key) {
        return Ok(found);
    }
    let _alone = FolderLock::take(layout, "id")?;
    let id = ids(layout).into_iter().filter(|id| id != EARLIER).min();
    let has_any =
        |kind| fs::read_dir(layout.root.join(kind)).is_ok_and(|mut it| it.next().is_some());
    if id.is_none() && [SANDBOXES, SNAPSHOTS, HISTORIES].into_iter().any(has_any) {
        platform::create_private_dir(&mark(layout, EARLIER))?;
    }
    let id = id.unwrap_or_else(|| crate::util::random::token().chars().take(LENGTH).collect());
    platform::create_private_dir(&mark(layout, &id))?;
    Ok(format!("{key}{JOINT}{id}").into())
}

/// Before something of a sandbox's is taken for gone.
pub(super) fn check_has_had(layout: &Layout, sandbox: &SandboxId) -> Result<()> {
    let id = sandbox.as_str().rsplit_once(JOINT).map(|(_, id)| id).filter(|id| is_id(id));
    let id = id.or((!ids(layout).is_empty()).then_some(EARLIER));
    check_is_present(id.map_or_else(|| layout.root.clone(), |id| mark(layout, id)), &layout.root)
}

/// Refuses to go on without `proof`, which shows that `root` has its files.
pub(super) fn check_is_present(proof: PathBuf, root: &Path) -> Result<()> {
    if proof.try_exists()? {
        return Ok(());
    }
    Err(misconfigured(format_args!(
        "the files that belong in `{}` are missing; move them there or mount their disk, or, if \
         they are lost for good, create the directory `{}`",
        root.display(),
        proof.display()
    )))
}
