use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use zeitlich_macros::sandbox_provider;

use super::disk::{Memory, Mount};
use super::shell::{Environment, Interpreter, check_environment};
use super::{WORKSPACE, paused, refuse_time_to_live};
use crate::sandbox::{
    Fork, Locality, OptionName, Pause, ProviderOrSlot, Restore, Resume, Sandbox, SandboxError,
    SandboxProvider, SandboxRequest, Snapshot,
};
use crate::types::{SandboxId, SandboxSnapshot};
use crate::util::sync::lock;

type Result<T> = std::result::Result<T, SandboxError>;

/// How many bytes a workspace holds, so that a runaway command cannot use up the machine's memory.
const CAPACITY: usize = 512 << 20;
/// The same for `/tmp`, and for `HOME`.
const SCRATCH_CAPACITY: usize = 128 << 20;

/// Sandboxes that keep their files in memory and run a virtual shell. Nothing touches the host.
///
/// Sandboxes and snapshots last as long as the provider, and its clones share them. It honours
/// the option `env`.
///
/// ```
/// use zeitlich::sandbox::{InMemory, SandboxManager, SandboxOptions};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let options = SandboxOptions::new().file("names.txt", "Grace\nAda\n");
/// let sandbox = SandboxManager::new(InMemory::new()).create(options).await?.ok_or("skipped")?;
/// assert_eq!(sandbox.shell()?.exec("sort names.txt").await?.stdout, "Ada\nGrace\n");
/// # Ok(()) }
/// ```
#[sandbox_provider(caps = [pause, resume, snapshot, restore, fork], features = [files, exec])]
#[derive(Clone, Default)]
pub struct InMemory {
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    sandboxes: BTreeMap<SandboxId, Live>,
    snapshots: BTreeMap<String, (SandboxSnapshot, Contents)>,
}

struct Live {
    contents: Contents,
    paused: bool,
}

struct Contents {
    disk: Arc<Memory>,
    tmp: Arc<Memory>,
    home: Arc<Memory>,
    env: Environment,
}

impl InMemory {
    /// A provider with no sandboxes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The sandbox of the request's key, made if there is none.
    fn adopt_or_make(
        &self,
        request: &SandboxRequest,
        make: impl FnOnce(&State) -> Result<Contents>,
    ) -> Result<Sandbox> {
        let id = SandboxId::from(&request.key);
        let mut state = lock(&self.state);
        if !state.sandboxes.contains_key(&id) {
            let contents = make(&state)?;
            state.sandboxes.insert(id.clone(), Live { contents, paused: false });
        }
        Ok(state.live(&id)?.contents.handle(&id))
    }

    pub(crate) fn remove(&self, id: &SandboxId) {
        if let Some(live) = lock(&self.state).sandboxes.remove(id) {
            let Contents { disk, tmp, home, .. } = live.contents;
            for memory in [disk, tmp, home] {
                memory.erase();
            }
        }
    }

    fn set_paused(&self, id: &SandboxId, paused: bool) -> Result<()> {
        let mut state = lock(&self.state);
        state.sandboxes.get_mut(id).ok_or_else(|| SandboxError::gone(id))?.paused = paused;
        Ok(())
    }
}

/// What the fake provider shows to tests.
#[cfg(feature = "testing")]
impl InMemory {
    /// Every sandbox, and whether it is paused.
    pub(crate) fn sandboxes(&self) -> Vec<(SandboxId, bool)> {
        lock(&self.state).sandboxes.iter().map(|(id, live)| (id.clone(), live.paused)).collect()
    }

    pub(crate) fn snapshots(&self) -> Vec<SandboxSnapshot> {
        lock(&self.state).snapshots.values().map(|(snapshot, _)| snapshot.clone()).collect()
    }

    /// A handle, also of a paused sandbox.
    pub(crate) fn peek(&self, id: &SandboxId) -> Result<Sandbox> {
        Ok(lock(&self.state).live(id)?.contents.handle(id))
    }
}

impl State {
    fn live(&self, id: &SandboxId) -> Result<&Live> {
        self.sandboxes.get(id).ok_or_else(|| SandboxError::gone(id))
    }
}

impl Contents {
    fn copy_for(&self, request: &SandboxRequest) -> Result<Self> {
        check_environment(&request.options.env)?;
        let env = self.env.clone().into_iter().chain(request.options.env.clone()).collect();
        let [disk, tmp, home] =
            [&self.disk, &self.tmp, &self.home].map(|it| Arc::new(Memory::clone(it)));
        Ok(Self { disk, tmp, home, env })
    }

    fn handle(&self, id: &SandboxId) -> Sandbox {
        let mount = Mount::new(self.disk.clone(), WORKSPACE);
        let tmp = self.tmp.clone();
        let home = self.home.clone();
        let env = self.env.clone();
        let shell = Interpreter { id: id.clone(), mount: mount.clone(), tmp, home, env };
        Sandbox::new(id).with_files(mount).with_exec(shell)
    }
}

#[diagnostic::do_not_recommend]
impl SandboxProvider for InMemory {
    fn locality(&self) -> Locality {
        Locality::Process
    }

    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox> {
        let [disk, tmp, home] =
            [CAPACITY, SCRATCH_CAPACITY, SCRATCH_CAPACITY].map(|it| Arc::new(Memory::new(it)));
        let empty = Contents { disk, tmp, home, env: Environment::new() };
        self.adopt_or_make(request, |_| empty.copy_for(request))
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        match lock(&self.state).live(id)? {
            Live { paused: true, .. } => Err(paused(id)),
            Live { contents, .. } => Ok(contents.handle(id)),
        }
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        self.remove(id);
        Ok(())
    }

    fn applies_default_env(&self) -> bool {
        true
    }

    fn supports(&self, option: OptionName<'_>) -> bool {
        option == OptionName::Env
    }
}

impl Pause for InMemory {
    async fn pause(&self, id: &SandboxId, time_to_live: Option<Duration>) -> Result<()> {
        refuse_time_to_live(time_to_live)?;
        self.set_paused(id, true)
    }
}

impl Resume for InMemory {
    async fn resume(&self, id: &SandboxId) -> Result<()> {
        self.set_paused(id, false)
    }
}

impl Snapshot for InMemory {
    async fn snapshot(&self, id: &SandboxId, request: &SandboxRequest) -> Result<SandboxSnapshot> {
        let mut state = lock(&self.state);
        if let Some((taken, _)) = state.snapshots.get(&request.key) {
            return Ok(taken.clone());
        }
        let contents = state.live(id)?.contents.copy_for(request)?;
        let snapshot = SandboxSnapshot::new(Self::ID, id, &request.key);
        state.snapshots.insert(request.key.clone(), (snapshot.clone(), contents));
        Ok(snapshot)
    }

    async fn delete_snapshot(&self, snapshot: &SandboxSnapshot) -> Result<()> {
        lock(&self.state).snapshots.remove(&snapshot.data);
        Ok(())
    }
}

impl Restore for InMemory {
    async fn restore(&self, from: &SandboxSnapshot, request: &SandboxRequest) -> Result<Sandbox> {
        self.adopt_or_make(request, |state| {
            let saved = state.snapshots.get(&from.data).map(|(_, contents)| contents);
            saved.ok_or_else(|| SandboxError::gone(&from.data))?.copy_for(request)
        })
    }
}

impl Fork for InMemory {
    async fn fork(&self, source: &SandboxId, request: &SandboxRequest) -> Result<Sandbox> {
        self.adopt_or_make(request, |state| state.live(source)?.contents.copy_for(request))
    }
}

impl fmt::Debug for InMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = lock(&self.state);
        f.debug_struct("InMemory")
            .field("sandboxes", &state.sandboxes.keys())
            .field("snapshots", &state.snapshots.keys())
            .finish()
    }
}
