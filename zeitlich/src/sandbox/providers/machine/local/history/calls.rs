//! The stored calls of one run, each with the tree as it was before and after.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::super::Result;
use super::super::entry::{Digest, Stamp, nanos};
use super::super::folder_lock::FolderLock;
use super::super::ignores::Ignores;
use super::super::json::{Format, StoredPath, load, save};
use super::super::layout::{CALLS, COPY_OF, Folder, HISTORIES, OBJECTS};
use super::super::objects::Objects;
use super::super::scan::Scan;
use super::super::settings::CopyOf;
use super::super::store::Store;
use super::super::walk::Walk;
use super::RecordedDirectory;
use super::heartbeat::Heartbeat;
use super::moves::Moves;
use super::version::{LARGEST_FILE, compare};
use crate::sandbox::providers::machine::{open, platform};
use crate::sandbox::{SandboxError, SandboxErrorKind};
use crate::util::disk::sync_directory;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Call {
    pub(super) turn: u32,
    /// Names the directory, which is another one after a restore from a checkpoint.
    pub(super) sandbox: Option<String>,
    /// By the clock of the file system.
    #[serde(default)]
    pub(super) began: u64,
    pub(super) before: Vec<Digest>,
    /// None while it is under way.
    pub(super) after: Option<Vec<Digest>>,
    /// The paths that changed after the call was cut off, and before `after` was scanned.
    pub(super) unsure: Vec<StoredPath>,
    /// The files that it moved here from somewhere that is left out.
    #[serde(default)]
    pub(super) arrived: Vec<StoredPath>,
    /// The files of a copy that it moved to an ignored path.
    #[serde(default)]
    pub(super) departed: Vec<StoredPath>,
    /// The paths whose changes by this call were taken back.
    pub(super) undone: Vec<StoredPath>,
    /// Those whose changes have reached the directory that the sandbox is a copy of.
    pub(super) applied: Vec<StoredPath>,
}

impl Format for Call {
    const FORMAT: u32 = 1;
}

#[derive(Clone, Copy)]
pub(super) enum Mark {
    Undone,
    Applied,
    NoLongerApplied,
}

/// The sole right to read and write one run's calls, which are numbered from 0.
pub(super) struct Calls<'a> {
    recorded: &'a RecordedDirectory,
    folder: Folder,
    lock: FolderLock<'a>,
    stop: CancellationToken,
    pub(super) count: usize,
    /// What the directory was copied from, which the history remembers when it is gone.
    pub(super) copy_of: Option<CopyOf>,
}

impl<'a> Calls<'a> {
    pub(super) fn open(
        recorded: &'a RecordedDirectory,
        key: &str,
        stop: CancellationToken,
    ) -> Result<Self> {
        let folder = recorded.layout.history(key);
        recorded.check_is_here(&folder)?;
        let lock = Store(&recorded.layout).lock(&folder)?;
        fs::create_dir(&lock.place)?;
        let count = match fs::read_dir(folder.join(CALLS)) {
            Err(error) if error.kind() == ErrorKind::NotFound => 0,
            names => names?.filter_map(|it| number(&it.ok()?.path())).max().map_or(0, |it| it + 1),
        };
        let stored = folder.join(COPY_OF);
        let copy_of = if stored.try_exists()? { Some(load(&stored)?) } else { recorded.copy_of() };
        Ok(Self { recorded, folder, lock, stop, count, copy_of })
    }

    pub(super) fn objects(&self) -> Objects {
        Objects { own: self.folder.join(OBJECTS), pool: self.recorded.layout.pool() }
    }

    pub(super) fn get(&self, number: usize) -> Result<Call> {
        load(&self.path(number))
    }

    /// Whether the history goes when its sandbox is destroyed. A copy's is still needed to apply
    /// it, and one whose run has moved to a restored sandbox goes with that.
    pub(super) fn goes_with_sandbox(&self) -> bool {
        let last = self.count.checked_sub(1).and_then(|number| self.get(number).ok());
        self.copy_of.is_none() && last.is_none_or(|call| call.sandbox == self.sandbox())
    }

    /// Makes the history's folder, and names it in that of a sandbox that it is to go with.
    pub(super) fn create(&self) -> Result<()> {
        if let Some(sandbox) = self.recorded.sandbox.as_ref().filter(|_| self.copy_of.is_none())
            && let Some(name) = self.folder.path.file_name()
        {
            // If the sandbox is gone, this must not bring its folder back.
            _ = fs::create_dir(sandbox.join(HISTORIES));
            fs::write(sandbox.join(HISTORIES).join(name), "")?;
        }
        if self.count > 0 {
            return Ok(());
        }
        for name in [OBJECTS, CALLS] {
            platform::create_private_dir(&self.folder.join(name))?;
        }
        if let Some(copy_of) = &self.copy_of {
            let incoming = self.lock.place.join(COPY_OF);
            save(&incoming, copy_of)?;
            fs::rename(incoming, self.folder.join(COPY_OF))?;
        }
        sync_directory(&self.folder.path)?;
        Ok(self.folder.sync_name()?)
    }

    pub(super) fn begin(&mut self, turn: u32) -> Result<Heartbeat> {
        self.create()?;
        let began = nanos(fs::metadata(&self.lock.place)?.modified()?);
        let last = self.count.checked_sub(1).map(|number| self.get(number)).transpose()?;
        let before =
            self.scan(&last.map(|it| it.after.unwrap_or(it.before)).unwrap_or_default())?;
        self.close_last(|_| Ok(before.clone()))?;
        let call = Call { turn, sandbox: self.sandbox(), began, before, ..Call::default() };
        let number = self.count;
        self.put(number, &call)?;
        self.count += 1;
        Ok(Heartbeat::start(number, &self.path(number))?)
    }

    pub(super) fn end(&mut self, heartbeat: Heartbeat) -> Result<()> {
        let number = heartbeat.number;
        let mut call = self.get(heartbeat.number)?;
        drop(heartbeat);
        let after = self.scan(&call.before)?;
        if after == call.before && number > 0 && number + 1 == self.count {
            let previous = self.get(number - 1)?;
            if previous.after.as_ref() == Some(&after) && previous.sandbox == call.sandbox {
                self.count -= 1;
                return Ok(fs::remove_file(self.path(number))?);
            }
        }
        self.finish(&mut call, after)?;
        self.put(number, &call)
    }

    fn finish(&self, call: &mut Call, after: Vec<Digest>) -> io::Result<()> {
        let objects = Arc::new(self.objects());
        let changed = &compare(&objects, &call.before, &after)?;
        let moves = Moves { directory: &self.recorded.directory, began: call.began, changed };
        let stored = |paths: Vec<PathBuf>| paths.into_iter().map(StoredPath::from).collect();
        call.arrived = stored(moves.arrived(|| objects.entries(&call.before))?);
        if self.copy_of.is_some() {
            call.departed = stored(moves.departed(|| objects.entries(&after))?);
        }
        call.after = Some(after);
        Ok(())
    }

    /// Ends the last call, if a crash or a cancel kept it from ending.
    pub(super) fn settle(&self) -> Result<()> {
        if self.recorded.is_gone() && !self.folder.path.try_exists()? {
            let message = "the run's sandbox was destroyed, and its history with it; write \
                `shutdown: keep` to keep both";
            return Err(SandboxError::new(SandboxErrorKind::Gone, message));
        }
        self.close_last(|before| self.scan(before))
    }

    /// Records what has become of the changes that the calls with these numbers made to the paths.
    pub(super) fn mark(&self, mut paths: Vec<(usize, PathBuf)>, mark: Mark) -> Result<()> {
        paths.sort();
        for paths in paths.chunk_by(|a, b| a.0 == b.0) {
            let number = paths[0].0;
            let mut call = self.get(paths[0].0)?;
            let stored = paths.iter().map(|(_, path)| StoredPath::from(path.clone()));
            match mark {
                Mark::Undone => call.undone.extend(stored),
                Mark::Applied => call.applied.extend(stored),
                Mark::NoLongerApplied => {
                    let off: HashSet<_> = paths.iter().map(|(_, path)| path).collect();
                    call.applied.retain(|path| !off.contains(&PathBuf::from(path.clone())));
                }
            }
            self.put(number, &call)?;
        }
        Ok(())
    }

    fn close_last(&self, now: impl FnOnce(&[Digest]) -> io::Result<Vec<Digest>>) -> Result<()> {
        let Some(number) = self.count.checked_sub(1) else { return Ok(()) };
        let mut call = self.get(number)?;
        if call.after.is_some() {
            return Ok(());
        }
        let Some(end) = Heartbeat::stopped_at(&self.path(number))? else { return Ok(()) };
        // A local sandbox that is gone has taken the call's changes with it.
        if self.recorded.is_gone() || call.sandbox != self.sandbox() {
            call.after = Some(call.before.clone());
        } else {
            let after = now(&call.before)?;
            let root = open::directory(&self.recorded.directory)?;
            // What a directory holds keeps its times when that is moved.
            let mut moved_in = HashSet::new();
            for (path, _, new) in compare(&self.objects().into(), &call.before, &after)? {
                let stamp = root.symlink_metadata(&path).map(|it| Stamp::of(&it));
                if stamp.is_ok_and(|stamp| stamp.last_touched() > nanos(end))
                    || path.parent().is_some_and(|it| moved_in.contains(it))
                {
                    if new.is_directory() {
                        moved_in.insert(path.clone());
                    }
                    call.unsure.push(path.into());
                }
            }
            self.finish(&mut call, after)?;
        }
        self.put(number, &call)
    }

    /// What the `previous` scan held stays watched, so that new ignore rules hide no change.
    fn scan(&self, previous: &[Digest]) -> io::Result<Vec<Digest>> {
        let RecordedDirectory { directory, sandbox, own, .. } = self.recorded;
        let ignores = match (&self.copy_of, sandbox) {
            (Some(copy_of), _) => Ignores::around(&PathBuf::from(copy_of.directory.clone())),
            // What lies around a sandbox has nothing to do with it.
            (None, Some(_)) => Ignores::within(directory),
            (None, None) => Ignores::around(directory),
        };
        let own = own.as_ref().and_then(|own| own.canonicalize().ok());
        let skip = own.iter().filter_map(|own| own.strip_prefix(directory).ok()).map(PathBuf::from);
        let (ignores, stop) = (Some(ignores), self.stop.clone());
        let watched = self.objects().entries(previous)?;
        let walk = Walk { skip: skip.collect(), ignores, watched, is_strict: false, stop };
        let objects = &self.objects();
        let last = &self.recorded.last_scan();
        Scan { walk, objects, scratch: &self.lock.place, last, largest: LARGEST_FILE }
            .run(&open::directory(directory)?)
    }

    /// Stores a call all at once, and waits until it is on disk with its objects.
    fn put(&self, number: usize, call: &Call) -> Result<()> {
        let incoming = self.lock.place.join("call");
        save(&incoming, call)?;
        self.objects().sync()?;
        fs::rename(incoming, self.path(number))?;
        Ok(sync_directory(&self.folder.join(CALLS))?)
    }

    fn path(&self, number: usize) -> PathBuf {
        self.folder.join(CALLS).join(format!("{number}.json"))
    }

    fn sandbox(&self) -> Option<String> {
        Some(self.recorded.sandbox.as_ref()?.file_name()?.to_string_lossy().into_owned())
    }
}

fn number(path: &Path) -> Option<usize> {
    path.file_stem()?.to_str()?.parse().ok()
}
