//! A provider with the tree's capabilities, which honours keys, fails and loses answers.

use std::time::{Duration, SystemTime};

use super::jobs::Job;
use super::model::number;
use super::tree::GROWING;
use super::world::{Shared, World};
use crate::sandbox::declaration::DeclaredProvider;
use crate::sandbox::{
    Capabilities as Caps, Declares, Features, Fork, JobOwner, Operations, Pause, ProviderOrSlot,
    Restore, Resume, Sandbox, SandboxError, SandboxErrorKind, SandboxProvider, SandboxRequest,
    Snapshot,
};
use crate::types::{SandboxId, SandboxSnapshot};

type Result<T> = std::result::Result<T, SandboxError>;

/// A sandbox or a snapshot. Its id is `t` and its number.
#[derive(Debug, Default)]
pub(super) struct Thing {
    pub(super) key: String,
    /// The numbers of the calls that wrote to it.
    pub(super) files: Vec<usize>,
    /// Those that run.
    pub(super) jobs: Vec<Job>,
    pub(super) is_paused: bool,
    pub(super) is_gone: bool,
    /// It went behind the library's back.
    pub(super) is_lost: bool,
    /// The provider's faults kept the library from learning its id.
    pub(super) is_untold: bool,
    /// An outcome lists it, or it is the user's own.
    pub(super) is_listed: bool,
    pub(super) is_snapshot: bool,
}

impl World {
    fn find(&mut self, id: &str) -> Result<&mut Thing> {
        Some(&mut self.things[number(id)]).filter(|it| !it.is_gone).ok_or(SandboxError::gone(id))
    }

    fn make(&mut self, key: &str, source: Option<&str>, is_snapshot: bool) -> Result<String> {
        if let Some(at) = self.things.iter().position(|it| it.key == key && !it.is_gone) {
            self.things[at].is_untold = false;
            return Ok(format!("t{at}"));
        }
        let files = source.map(|id| self.find(id).map(|it| it.files.clone())).transpose()?;
        let (key, files) = (key.to_owned(), files.unwrap_or_default());
        self.things.push(Thing { key, files, is_snapshot, ..Thing::default() });
        Ok(format!("t{}", self.things.len() - 1))
    }

    fn remove(&mut self, id: &str) -> Result<()> {
        let is_lent = self.things[number(id)].key == LENT;
        self.check(!is_lent, "somebody else's sandbox is left alone");
        self.find(id)?.is_gone = true;
        Ok(())
    }

    /// A sandbox of the user's own.
    pub(super) fn lend(&mut self) -> SandboxId {
        let id = self.make(LENT, None, false).unwrap();
        self.things[number(&id)].is_listed = true;
        id.into()
    }

    pub(super) fn lose_a_sandbox(&mut self) {
        let alive = self.things.iter_mut().filter(|it| !(it.is_gone || it.is_snapshot));
        if let Some(sandbox) = self.dice.choice(Vec::from_iter(alive)) {
            (sandbox.is_gone, sandbox.is_lost) = (true, true);
            sandbox.jobs.clear();
            self.meet("loss");
        }
    }
}

const LENT: &str = "lent";

impl Shared {
    async fn operate<T>(
        &self,
        needs: Caps,
        effect: impl FnOnce(&mut World) -> Result<T>,
    ) -> Result<T> {
        use SandboxErrorKind::{Configuration, Other, Transient};

        self.slowly(|world| {
            let is_declared = world.shape.capabilities.contains(needs);
            world.check(is_declared, "the rule table names every capability that a run uses");
            if !world.one_in(world.odds.provider_fault) {
                return effect(world);
            }
            let kind = world.dice.choice([Transient, Transient, Configuration, Other]).unwrap();
            if kind == Transient && world.dice.bool() {
                drop(effect(world));
            }
            Err(SandboxError::new(kind, "injected"))
        })
        .await
    }
}

impl ProviderOrSlot for Shared {
    const ID: &'static str = "simulated";
    const CAPABILITIES: Caps = Caps::NONE;
    const FEATURES: Features = Features::FILES.and(Features::JOBS);
}

impl<C> Declares<C> for Shared {}

impl DeclaredProvider for Shared {
    fn operations() -> Operations<Self> {
        let mut all = Operations::<Self>::required().pause().resume().snapshot().restore().fork();
        all.info.capabilities = GROWING.with_borrow(|shape| shape.capabilities);
        all
    }
}

impl SandboxProvider for Shared {
    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox> {
        let create = |world: &mut World| world.make(&request.key, None, false);
        self.operate(Caps::NONE, create).await.map(|id| self.handle(&id))
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        self.operate(Caps::NONE, |world| {
            let needs_resume = world.shape.capabilities.contains(Caps::RESUME);
            let sandbox = world.find(id.as_str())?;
            sandbox.is_paused &= needs_resume;
            match sandbox.is_paused {
                true => Err(SandboxError::other("it is paused")),
                false => Ok(self.handle(id.as_str())),
            }
        })
        .await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        let destroy = |world: &mut World| {
            world.things[number(id.as_str())].jobs.clear();
            world.remove(id.as_str())
        };
        self.operate(Caps::NONE, destroy).await
    }

    async fn release(&self, id: &SandboxId, run: &JobOwner) -> Result<()> {
        let release = |world: &mut World| {
            world.end_jobs(id.as_str(), run);
            world.remove(id.as_str())
        };
        self.operate(Caps::NONE, release).await
    }
}

impl Pause for Shared {
    async fn pause(&self, id: &SandboxId, _: Option<Duration>) -> Result<()> {
        let pause = |world: &mut World| {
            world.find(id.as_str()).map(|it| (it.is_paused, it.jobs) = (true, Vec::new()))
        };
        self.operate(Caps::PAUSE, pause).await
    }
}

impl Resume for Shared {
    async fn resume(&self, id: &SandboxId) -> Result<()> {
        self.operate(Caps::RESUME, |world| world.find(id.as_str()).map(|it| it.is_paused = false))
            .await
    }
}

impl Snapshot for Shared {
    async fn snapshot(&self, id: &SandboxId, request: &SandboxRequest) -> Result<SandboxSnapshot> {
        let take = |world: &mut World| {
            world.met.extend(request.key.ends_with("-s").then_some("copy"));
            world.make(&request.key, Some(id.as_str()), true)
        };
        let snapshot =
            SandboxSnapshot::new(Self::ID, id, self.operate(Caps::SNAPSHOT, take).await?);
        Ok(SandboxSnapshot { taken_at: SystemTime::UNIX_EPOCH, ..snapshot })
    }

    async fn delete_snapshot(&self, snapshot: &SandboxSnapshot) -> Result<()> {
        self.operate(Caps::SNAPSHOT, |world| world.remove(&snapshot.data)).await
    }
}

impl Restore for Shared {
    async fn restore(&self, from: &SandboxSnapshot, request: &SandboxRequest) -> Result<Sandbox> {
        let restore = |world: &mut World| {
            world.meet("restore");
            world.make(&request.key, Some(&from.data), false)
        };
        self.operate(Caps::RESTORE, restore).await.map(Sandbox::new)
    }
}

impl Fork for Shared {
    async fn fork(&self, source: &SandboxId, request: &SandboxRequest) -> Result<Sandbox> {
        let fork = |world: &mut World| {
            world.meet("fork");
            world.make(&request.key, Some(source.as_str()), false)
        };
        self.operate(Caps::FORK, fork).await.map(Sandbox::new)
    }
}
