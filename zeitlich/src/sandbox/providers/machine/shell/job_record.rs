//! What is known of one job.
//!
//! ```text
//! jobs/<id>/  lease     locked for as long as the job runs; the system frees it in a crash
//!             owner     the run that started it
//!             network   how to join its network
//!             stop      somebody wants it to end
//!             end       its exit status, or `stopped`
//!             <n>.log   its output
//! ```

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;

use serde::de::DeserializeOwned;

use super::Scratch;
use super::isolation::Network;
use crate::sandbox::providers::machine::{absent_is_fine, platform};
use crate::sandbox::{JobOwner, JobState};

const JOBS: &str = "jobs";
const LOCK: &str = "lease";
const OWNER: &str = "owner";
const NETWORK: &str = "network";
const STOP: &str = "stop";
const END: &str = "end";
const STOPPED: &str = "stopped";

pub(super) struct JobRecord {
    pub(super) folder: PathBuf,
}

/// What a running job holds. The lock goes first, so the network is valid while that is held.
pub(super) struct RunningJob {
    _lock: File,
    _network: Option<Network>,
}

impl JobRecord {
    pub(super) fn of(scratch: &Scratch, id: &str) -> Self {
        Self { folder: scratch.join(JOBS).join(id) }
    }

    pub(super) fn all(scratch: &Scratch) -> Vec<Self> {
        let entries = fs::read_dir(scratch.join(JOBS)).into_iter().flatten().flatten();
        entries.map(|entry| Self { folder: entry.path() }).collect()
    }

    /// Keeps two jobs that start at once from taking one id, or from making two networks.
    pub(super) fn lock_all(scratch: &Scratch) -> io::Result<File> {
        let file = File::create(scratch.join("jobs.lock"))?;
        file.lock().map(|()| file)
    }

    pub(super) fn exists(&self) -> bool {
        self.folder.exists()
    }

    pub(super) fn create(
        &self,
        owner: Option<&JobOwner>,
        network: Option<Network>,
    ) -> io::Result<RunningJob> {
        platform::create_private_dir(&self.folder)?;
        fs::write(self.folder.join(OWNER), serde_json::to_vec(&owner)?)?;
        if let Some(network) = &network {
            fs::write(self.folder.join(NETWORK), serde_json::to_vec(&network.paths()?)?)?;
        }
        let lock = File::create(self.folder.join(LOCK))?;
        lock.lock()?;
        Ok(RunningJob { _lock: lock, _network: network })
    }

    pub(super) fn state(&self) -> JobState {
        let lock = File::open(self.folder.join(LOCK)).map(|file| file.try_lock_shared());
        if matches!(lock, Ok(Err(TryLockError::WouldBlock))) {
            return JobState::Running;
        }
        match fs::read_to_string(self.folder.join(END)).unwrap_or_default().as_str() {
            STOPPED => JobState::Stopped,
            code => code.parse().map_or(JobState::Gone, JobState::Exited),
        }
    }

    pub(super) fn owner(&self) -> Option<JobOwner> {
        self.load(OWNER)
    }

    /// The network of the sandbox's running jobs, if it has any.
    pub(super) fn shared_network(scratch: &Scratch) -> Option<Network> {
        Self::all(scratch).iter().find_map(Self::network)
    }

    fn network(&self) -> Option<Network> {
        let is_running = || self.state() == JobState::Running;
        // The paths mean something else once the job has ended, so it must run before and after.
        let paths = self.load(NETWORK).filter(|_| is_running())?;
        Network::open(paths).ok().filter(|_| is_running())
    }

    pub(super) fn ask_to_stop(&self) -> io::Result<()> {
        absent_is_fine(fs::write(self.folder.join(STOP), ""))
    }

    /// Also if its sandbox was removed.
    pub(super) fn must_stop(&self) -> bool {
        self.folder.join(STOP).exists() || !self.exists()
    }

    pub(super) fn end(&self, state: JobState, running: RunningJob) {
        let text = if let JobState::Exited(code) = state { &code.to_string() } else { STOPPED };
        // Without it the job counts as gone.
        _ = fs::write(self.folder.join(END), text);
        drop(running);
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        absent_is_fine(fs::remove_dir_all(&self.folder))
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(name)).ok()?).ok()
    }
}
