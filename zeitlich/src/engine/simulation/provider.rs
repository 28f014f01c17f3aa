//! A provider with the tree's capabilities, which honours keys, fails, loses answers and has a
//! search that lags.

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

/// How long a sandbox is said to last without a renewal, in the trees whose sandboxes expire.
pub(super) const SANDBOX_LIFE: Duration = Duration::from_millis(1500);
const LENT: &str = "lent";

/// A sandbox or a snapshot. Its id is `t` and its number.
#[derive(Debug, Default)]
pub(super) struct Thing {
    pub(super) key: String,
    made_at: Duration,
    is_snapshot: bool,
    /// The numbers of the calls that wrote to it.
    pub(super) files: Vec<usize>,
    /// Those that run.
    pub(super) jobs: Vec<Job>,
    /// When a renewal was last asked for.
    pub(super) renewed_at: Duration,
    pub(super) is_paused: bool,
    pub(super) is_gone: bool,
    /// It went behind the library's back.
    pub(super) is_lost: bool,
    /// The answer to the last request under its key was lost, so the library may not know its id.
    pub(super) is_untold: bool,
    /// A request to pause, resume, snapshot or remove it failed.
    pub(super) had_fault: bool,
    /// It was removed, and a request to remove it then failed or lost its answer.
    pub(super) was_removed_untold: bool,
    /// A late process made it, perhaps after its run had ended.
    pub(super) was_made_late: bool,
    /// A late process paused or resumed it.
    pub(super) was_changed_late: bool,
    /// An outcome lists it.
    pub(super) is_listed: bool,
    pub(super) is_checkpoint: bool,
}

impl Thing {
    /// Whether it is the user's own.
    pub(super) fn is_lent(&self) -> bool {
        self.key == LENT
    }
}

impl World {
    fn find(&mut self, id: &str) -> Result<&mut Thing> {
        Some(&mut self.things[number(id)]).filter(|it| !it.is_gone).ok_or(SandboxError::gone(id))
    }

    /// Adds a thing with the files of `source`, unless there is one under its key.
    fn make(&mut self, mut thing: Thing, source: Option<&str>) -> Result<String> {
        let is_late = self.is_late();
        if let Some(at) = self.things.iter().position(|it| it.key == thing.key && !it.is_gone) {
            if !is_late {
                self.things[at].is_untold = false;
                self.things[at].was_made_late = false;
            }
            return Ok(format!("t{at}"));
        }
        if let Some(source) = source {
            thing.files.clone_from(&self.find(source)?.files);
        }
        self.things.push(Thing { was_made_late: is_late, made_at: self.now, ..thing });
        Ok(format!("t{}", self.things.len() - 1))
    }

    fn remove(&mut self, id: &str) -> Result<()> {
        let is_lent = self.things[number(id)].is_lent();
        self.check(!is_lent, "somebody else's sandbox is left alone");
        self.find(id)?.is_gone = true;
        Ok(())
    }

    /// A sandbox that is about to be paused or resumed.
    fn find_to_change(&mut self, id: &SandboxId) -> Result<&mut Thing> {
        let is_late = self.is_late();
        let sandbox = self.find(id.as_str())?;
        sandbox.was_changed_late |= is_late;
        Ok(sandbox)
    }

    /// A sandbox of the user's own.
    pub(super) fn lend(&mut self) -> SandboxId {
        self.make(sandbox(LENT), None).unwrap().into()
    }

    pub(super) fn lose_a_sandbox(&mut self) {
        let alive = self.things.iter_mut().filter(|it| !(it.is_gone || it.is_snapshot));
        if let Some(sandbox) = self.dice.choice(Vec::from_iter(alive)) {
            sandbox.is_gone = true;
            sandbox.is_lost = true;
            sandbox.jobs.clear();
            self.meet("loss");
        }
    }
}

fn sandbox(key: &str) -> Thing {
    Thing { key: key.to_owned(), ..Thing::default() }
}

/// What a request is about, and so what its failure excuses.
#[derive(Clone, Copy, Default)]
struct Subject<'a> {
    /// The id of the thing that it changes.
    changes: Option<&'a str>,
    /// The key of the thing that it makes.
    makes: Option<&'a str>,
}

impl<'a> Subject<'a> {
    fn changing(id: &'a str) -> Self {
        Self { changes: Some(id), makes: None }
    }

    fn making(request: &'a SandboxRequest) -> Self {
        Self { changes: None, makes: Some(&request.key) }
    }
}

impl Shared {
    async fn operate<T>(
        &self,
        needs: Caps,
        subject: Subject<'_>,
        effect: impl FnOnce(&mut World) -> Result<T>,
    ) -> Result<T> {
        use SandboxErrorKind::{Configuration, Other, Transient};

        self.slowly(|world| {
            let is_declared = world.shape.capabilities.contains(needs);
            world.check(is_declared, "the rule table names every capability that a run uses");
            world.trace(format_args!(
                "  {needs:?} on {:?} for {:?}",
                subject.changes, subject.makes
            ));
            if subject.makes.is_some() && world.one_in(world.odds.lost_answers) {
                world.meet("lost-answers");
                world.answers_lost_until = world.now + world.millis(0..3000);
            }
            let is_lost = subject.makes.is_some() && world.now < world.answers_lost_until;
            if !is_lost && !world.one_in(world.odds.provider_fault) {
                return effect(world);
            }
            world.meet("provider-fault");
            let kind = world.dice.choice([Transient, Transient, Configuration, Other]).unwrap();
            let kind = if is_lost { Transient } else { kind };
            // A refusal may come from the set-up of what was made.
            if is_lost || (kind == Transient || subject.makes.is_some()) && world.dice.bool() {
                let _lost_answer = effect(world);
            }
            if let Some(id) = subject.changes {
                let thing = &mut world.things[number(id)];
                thing.had_fault = true;
                thing.was_removed_untold = thing.is_gone;
            }
            let is_untold = kind == Transient && !world.is_late();
            for thing in &mut world.things {
                thing.is_untold |= is_untold && subject.makes == Some(&thing.key);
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
        let create = |world: &mut World| world.make(sandbox(&request.key), None);
        self.operate(Caps::NONE, Subject::making(request), create).await.map(|id| self.handle(&id))
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        self.operate(Caps::NONE, Subject::default(), |world| {
            if world.find(id.as_str())?.is_paused {
                if world.shape.capabilities.contains(Caps::RESUME) {
                    return Err(SandboxError::other("it is paused"));
                }
                world.find_to_change(id)?.is_paused = false;
            }
            Ok(self.handle(id.as_str()))
        })
        .await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        let destroy = |world: &mut World| {
            world.things[number(id.as_str())].jobs.clear();
            world.remove(id.as_str())
        };
        self.operate(Caps::NONE, Subject::changing(id.as_str()), destroy).await
    }

    async fn release(&self, id: &SandboxId, run: &JobOwner) -> Result<()> {
        let release = |world: &mut World| {
            world.end_jobs(id.as_str(), run);
            world.remove(id.as_str())
        };
        self.operate(Caps::NONE, Subject::changing(id.as_str()), release).await
    }

    async fn find(&self, key: &str) -> Result<Option<SandboxId>> {
        self.operate(Caps::NONE, Subject::default(), |world| {
            let at = world.things.iter().position(|it| it.key == key && !it.is_gone);
            if at.is_some_and(|at| world.now - world.things[at].made_at < world.search_lag) {
                world.meet("lagging-search");
                return Ok(None);
            }
            Ok(at.map(|at| format!("t{at}").into()))
        })
        .await
    }

    async fn keep_alive(&self, id: &SandboxId) -> Result<Option<Duration>> {
        {
            let mut world = self.world();
            if !world.shape.sandboxes_expire {
                return Ok(None);
            }
            world.meet("renewal");
            world.things[number(id.as_str())].renewed_at = world.now;
        }
        let renew = |world: &mut World| world.find(id.as_str()).map(|_| Some(SANDBOX_LIFE));
        self.operate(Caps::NONE, Subject::default(), renew).await
    }
}

impl Pause for Shared {
    async fn pause(&self, id: &SandboxId, _: Option<Duration>) -> Result<()> {
        let pause = |world: &mut World| {
            let sandbox = world.find_to_change(id)?;
            sandbox.is_paused = true;
            sandbox.jobs.clear();
            Ok(())
        };
        self.operate(Caps::PAUSE, Subject::changing(id.as_str()), pause).await
    }
}

impl Resume for Shared {
    async fn resume(&self, id: &SandboxId) -> Result<()> {
        let resume = |world: &mut World| {
            world.find_to_change(id)?.is_paused = false;
            Ok(())
        };
        self.operate(Caps::RESUME, Subject::changing(id.as_str()), resume).await
    }
}

impl Snapshot for Shared {
    async fn snapshot(&self, id: &SandboxId, request: &SandboxRequest) -> Result<SandboxSnapshot> {
        let take = |world: &mut World| {
            if request.key.ends_with("-s") {
                world.meet("copy");
            }
            world.make(Thing { is_snapshot: true, ..sandbox(&request.key) }, Some(id.as_str()))
        };
        let subject = Subject { changes: Some(id.as_str()), ..Subject::making(request) };
        let data = self.operate(Caps::SNAPSHOT, subject, take).await?;
        let snapshot = SandboxSnapshot::new(Self::ID, id, data);
        Ok(SandboxSnapshot { taken_at: SystemTime::UNIX_EPOCH, ..snapshot })
    }

    async fn delete_snapshot(&self, snapshot: &SandboxSnapshot) -> Result<()> {
        let delete = |world: &mut World| world.remove(&snapshot.data);
        self.operate(Caps::SNAPSHOT, Subject::changing(&snapshot.data), delete).await
    }
}

impl Restore for Shared {
    async fn restore(&self, from: &SandboxSnapshot, request: &SandboxRequest) -> Result<Sandbox> {
        let restore = |world: &mut World| {
            world.meet("restore");
            world.make(sandbox(&request.key), Some(&from.data))
        };
        self.operate(Caps::RESTORE, Subject::making(request), restore).await.map(Sandbox::new)
    }
}

impl Fork for Shared {
    async fn fork(&self, source: &SandboxId, request: &SandboxRequest) -> Result<Sandbox> {
        let fork = |world: &mut World| {
            world.meet("fork");
            world.make(sandbox(&request.key), Some(source.as_str()))
        };
        self.operate(Caps::FORK, Subject::making(request), fork).await.map(Sandbox::new)
    }
}
