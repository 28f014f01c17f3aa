//! The stored calls of one run, each with the tree as it was before and after.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::super::claim::Claim;
use super::super::entry::{Digest, Stamp, nanos};
use super::super::ignores::Ignores;
use super::super::json::{Format, load, save};
use super::super::layout::{CALLS, Folder, OBJECTS};
use super::super::manifest::StoredPath;
use super::super::objects::Objects;
use super::super::scan::Scan;
use super::super::settings::CopyOf;
use super::super::store::Store;
use super::super::walk::Walk;
use super::super::{Result, tree};
use super::Site;
use super::changes::compare;
use crate::sandbox::machine::platform;

/// A larger file's changes are noticed, but its content is not kept.
pub(super) const LARGEST_FILE: u64 = 100 << 20;
/// How often a call that is under way shows that its process lives.
const BEAT: Duration = Duration::from_millis(40);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Call {
    pub(super) turn: u32,
    /// Names the directory, which is another one after a restore from a checkpoint.
    pub(super) sandbox: Option<String>,
    copy_of: Option<CopyOf>,
    pub(super) before: Vec<Digest>,
    /// None while it is under way.
    pub(super) after: Option<Vec<Digest>>,
    /// The paths that changed after the call was cut off, and before `after` was scanned.
    pub(super) unsure: Vec<StoredPath>,
    /// The paths whose changes by this call were taken back.
    pub(super) undone: Vec<StoredPath>,
    /// Those whose changes have reached the directory that the sandbox is a copy of.
    pub(super) applied: Vec<StoredPath>,
}

impl Format for Call {
    const FORMAT: u32 = 1;
}

/// The sole right to read and write one run's calls, which are numbered from 0.
pub(super) struct Calls<'a> {
    site: &'a Site,
    folder: Folder,
    claim: Claim<'a>,
    stop: CancellationToken,
    pub(super) count: usize,
}

impl<'a> Calls<'a> {
    pub(super) fn open(site: &'a Site, key: &str, stop: CancellationToken) -> Result<Self> {
        let folder = site.layout.history(key);
        let claim = Store(&site.layout).claim(&folder)?;
        fs::create_dir(&claim.place)?;
        let count = match fs::read_dir(folder.join(CALLS)) {
            Err(error) if error.kind() == ErrorKind::NotFound => 0,
            names => names?.filter_map(|it| number(&it.ok()?.path())).max().map_or(0, |it| it + 1),
        };
        Ok(Self { site, folder, claim, stop, count })
    }

    pub(super) fn objects(&self) -> Objects {
        Objects { own: self.folder.join(OBJECTS), pool: self.site.layout.pool() }
    }

    pub(super) fn get(&self, number: usize) -> Result<Call> {
        load(&self.path(number))
    }

    /// What the directory was copied from, which the calls remember when it is gone.
    pub(super) fn copy_of(&self) -> Result<Option<CopyOf>> {
        Ok(if self.count > 0 { self.get(0)?.copy_of } else { self.site.copy_of() })
    }

    pub(super) fn begin(&mut self, turn: u32) -> Result<Heartbeat> {
        if self.count == 0 {
            for name in [OBJECTS, CALLS] {
                platform::create_private_dir(&self.folder.join(name))?;
            }
            tree::sync_directory(&self.folder.path)?;
            self.folder.sync_name()?;
        }
        let copy_of = self.site.copy_of();
        let before = self.scan(copy_of.as_ref())?;
        self.close_last(|_| Ok(before.clone()))?;
        let call = Call { turn, sandbox: self.sandbox(), copy_of, before, ..Call::default() };
        self.put(self.count, &call)?;
        Ok(Heartbeat::start(self.count, &self.path(self.count))?)
    }

    pub(super) fn end(&mut self, heartbeat: Heartbeat) -> Result<()> {
        let (number, mut call) = (heartbeat.number, self.get(heartbeat.number)?);
        drop(heartbeat);
        let after = self.scan(call.copy_of.as_ref())?;
        if after == call.before && number > 0 && number + 1 == self.count {
            let previous = self.get(number - 1)?;
            if previous.after.as_ref() == Some(&after) && previous.sandbox == call.sandbox {
                return Ok(fs::remove_file(self.path(number))?);
            }
        }
        call.after = Some(after);
        self.put(number, &call)
    }

    /// Ends the last call, if a crash or a cancel kept it from ending.
    pub(super) fn settle(&self) -> Result<()> {
        self.close_last(|call| self.scan(call.copy_of.as_ref()))
    }

    /// Adds paths to one of the lists of the calls with these numbers.
    pub(super) fn mark(
        &self,
        mut paths: Vec<(usize, PathBuf)>,
        list: impl Fn(&mut Call) -> &mut Vec<StoredPath>,
    ) -> Result<()> {
        paths.sort();
        for paths in paths.chunk_by(|a, b| a.0 == b.0) {
            let (number, mut call) = (paths[0].0, self.get(paths[0].0)?);
            list(&mut call).extend(paths.iter().map(|(_, path)| path.clone().into()));
            self.put(number, &call)?;
        }
        Ok(())
    }

    fn close_last(&self, now: impl FnOnce(&Call) -> io::Result<Vec<Digest>>) -> Result<()> {
        let Some(number) = self.count.checked_sub(1) else { return Ok(()) };
        let mut call = self.get(number)?;
        if call.after.is_some() {
            return Ok(());
        }
        let Some(end) = Heartbeat::stopped_at(&self.path(number))? else { return Ok(()) };
        // A local sandbox that is gone has taken the call's changes with it.
        let is_gone = self.site.sandbox.as_ref().is_some_and(|folder| !folder.exists());
        if is_gone || call.sandbox != self.sandbox() {
            call.after = Some(call.before.clone());
        } else {
            let (after, root) = (now(&call)?, tree::open(&self.site.directory)?);
            for (path, ..) in compare(&self.objects().into(), &call.before, &after)? {
                let stamp = root.symlink_metadata(&path).map(|it| Stamp::of(&it));
                if stamp.is_ok_and(|stamp| stamp.last_touched() > nanos(end)) {
                    call.unsure.push(path.into());
                }
            }
            call.after = Some(after);
        }
        self.put(number, &call)
    }

    fn scan(&self, copy_of: Option<&CopyOf>) -> io::Result<Vec<Digest>> {
        let Site { directory, sandbox, own, .. } = self.site;
        let ignores = match (copy_of, sandbox) {
            (Some(copy_of), _) => Ignores::around(&PathBuf::from(copy_of.directory.clone())),
            // What lies around a sandbox has nothing to do with it.
            (None, Some(_)) => Ignores::within(directory),
            (None, None) => Ignores::around(directory),
        };
        let own = own.as_ref().and_then(|own| own.canonicalize().ok());
        let skip = own.iter().filter_map(|own| own.strip_prefix(directory).ok()).map(PathBuf::from);
        let (ignores, stop) = (Some(ignores), self.stop.clone());
        let walk = Walk { skip: skip.collect(), ignores, is_strict: false, stop };
        let (objects, last) = (&self.objects(), &self.site.last_scan());
        Scan { walk, objects, scratch: &self.claim.place, last, largest: LARGEST_FILE }
            .run(&tree::open(directory)?)
    }

    /// Stores a call all at once, and waits until it is on disk with its objects.
    fn put(&self, number: usize, call: &Call) -> Result<()> {
        let incoming = self.claim.place.join("call");
        save(&incoming, call)?;
        self.objects().sync()?;
        fs::rename(incoming, self.path(number))?;
        Ok(tree::sync_directory(&self.folder.join(CALLS))?)
    }

    fn path(&self, number: usize) -> PathBuf {
        self.folder.join(CALLS).join(format!("{number}.json"))
    }

    fn sandbox(&self) -> Option<String> {
        Some(self.site.sandbox.as_ref()?.file_name()?.to_string_lossy().into_owned())
    }
}

fn number(path: &Path) -> Option<usize> {
    path.file_stem()?.to_str()?.parse().ok()
}

/// Keeps a call's file locked and its time fresh. After a crash, that time tells the call's changes
/// from those that a person has made since.
pub(super) struct Heartbeat {
    number: usize,
    file: File,
    _stop: mpsc::Sender<()>,
}

impl Heartbeat {
    fn start(number: usize, path: &Path) -> io::Result<Self> {
        let (file, (_stop, stopped)) = (File::options().append(true).open(path)?, mpsc::channel());
        // Elsewhere a lock would also keep readers out.
        if cfg!(unix) {
            file.lock()?;
        }
        let beating = file.try_clone()?;
        file.set_modified(SystemTime::now() + BEAT)?;
        thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(BEAT / 2) == Err(RecvTimeoutError::Timeout) {
                // Ahead of the clock, to cover the time until the next beat.
                _ = beating.set_modified(SystemTime::now() + BEAT);
            }
        })?;
        Ok(Self { number, file, _stop })
    }

    /// When the call of this file ended. None while it is under way.
    fn stopped_at(path: &Path) -> io::Result<Option<SystemTime>> {
        let file = File::open(path)?;
        let time = file.metadata()?.modified()?;
        let has_stopped =
            if cfg!(unix) { file.try_lock_shared().is_ok() } else { time < SystemTime::now() };
        Ok(has_stopped.then_some(time))
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        _ = self.file.set_modified(SystemTime::now());
        _ = self.file.unlock();
    }
}
