//! Whether this worker may take a step, or leaves it to another.
//!
//! It leaves a step whose files it cannot reach, one of a run that its settings refuse, and one
//! that its build cannot take, as in a rolling deploy.
//! The workflow then looks for another worker, as `route.rs` describes.

use std::time::Duration;

use super::machine::{is_on_disk, this_process};
use super::protocol::ActivityOutput;
use super::run::ActivityRun;
use crate::engine::shared::Round;
use crate::engine::unavailable;
use crate::error::Error;
use crate::execution::registry::Provider;
use crate::execution::step::misfit;
use crate::sandbox::Locality;
use crate::session::{Step, StepId};
use crate::store::Write;
use crate::types::{Failure, Home};

/// Why a step is not for this worker.
enum Obstacle {
    /// This worker is for one run alone.
    OtherRun,
    Configuration(Error),
    Disk(Error),
    Memory,
    Build(Failure),
}

/// A change of a run's home, which is committed with the claim of a step.
pub(super) struct Move {
    to: Home,
    /// The machine, if the run's own provider uses its disk.
    sandbox_machine: Option<String>,
    of_thread: Option<Write>,
}

impl Move {
    pub(super) fn apply(&self, round: &mut Round<'_>) {
        round.session.set_home(self.to.clone());
        if let Some(machine) = &self.sandbox_machine {
            round.session.set_sandbox_machine(machine);
        }
        round.write(self.of_thread.clone());
    }
}

pub(super) enum Admission {
    Take(Option<Box<Move>>),
    Leave,
}

impl ActivityRun<'_> {
    pub(super) async fn admit(&mut self, id: StepId) -> Result<Admission, Error> {
        let cause = match self.obstacle(id).await? {
            Some(Obstacle::OtherRun) => return Ok(Admission::Leave),
            Some(_) if !self.must_take => return Ok(Admission::Leave),
            // A process that does not answer has ended, and its sandboxes with it.
            // A step that does not fit stalls by itself.
            None | Some(Obstacle::Memory | Obstacle::Build(_)) => {
                return Ok(Admission::Take(self.move_here().map(Box::new)));
            }
            Some(Obstacle::Disk(cause) | Obstacle::Configuration(cause)) => cause,
        };
        // The step stalls with the cause, and no provider here is asked about the run's files.
        self.scope.registry = self.worker.registries.stand_in(cause);
        Ok(Admission::Take(None))
    }

    /// Answers the workflow's search. With `waited`, it fails for as long as another may yet answer.
    pub(super) async fn find(
        &mut self,
        id: StepId,
        waited: Option<Duration>,
    ) -> Result<ActivityOutput, Error> {
        let Some(obstacle) = self.obstacle(id).await? else {
            let queue = Some(self.worker.workflows.own_queue());
            return Ok(ActivityOutput { queue, ..ActivityOutput::default() });
        };
        let options = &self.worker.options;
        let (cause, patience) = match obstacle {
            Obstacle::OtherRun if waited.is_none() => return Ok(self.left_to_another()),
            Obstacle::OtherRun => {
                return Err(unavailable("waiting for a worker that takes the run"));
            }
            Obstacle::Disk(cause) if !self.is_ending() => (cause.to_string(), options.machine_wait),
            Obstacle::Disk(cause) | Obstacle::Configuration(cause) => {
                (cause.to_string(), options.limits.heartbeat)
            }
            Obstacle::Build(cause) => (cause.to_string(), options.limits.heartbeat),
            Obstacle::Memory => {
                ("the run's files are in another process".to_owned(), options.limits.heartbeat)
            }
        };
        let Some(waited) = waited.filter(|waited| *waited < patience) else {
            return Ok(self.left_to_another());
        };
        let cause = format!("waiting for another worker: {cause}");
        if waited < Duration::from_secs(1) {
            self.scope.emit_retry(&cause, patience);
            self.publish().await;
        }
        Err(unavailable(cause))
    }

    pub(super) fn left_to_another(&self) -> ActivityOutput {
        ActivityOutput { left_by: Some(self.worker.id), ..ActivityOutput::default() }
    }

    fn is_ending(&self) -> bool {
        self.state.cancel_requested || self.state.session.is_aborted()
    }

    async fn obstacle(&self, id: StepId) -> Result<Option<Obstacle>, Error> {
        let Some(step) = self.state.session.step(id) else { return Ok(None) };
        if self.worker.options.only_run.as_ref().is_some_and(|own| *own != self.root()) {
            return Ok(Some(Obstacle::OtherRun));
        }
        // Cleaning up needs no configuration for work.
        if self.scope.registry.check_configured().is_err()
            && !self.is_ending()
            && let Some(refusal) = self.worker.registries.refusal_of(&self.cached.record)
        {
            return Ok(Some(Obstacle::Configuration(refusal)));
        }
        let home = match (step, self.state.session.home()) {
            // A subagent may have left it on another machine than the run's own.
            (Step::Remove(it), home)
                if it.provider.machine.is_some()
                    && home.is_none_or(|home| home.machine != it.provider.machine) =>
            {
                Home { machine: it.provider.machine.clone(), ..Home::default() }
            }
            (_, Some(home)) => home.clone(),
            (_, None) => self.first_home().await?.unwrap_or_default(),
        };
        if let Err(place) = self.worker.options.check_disk(&home, &self.providers()) {
            return Ok(Some(Obstacle::Disk(Error::Setup(format!(
                "the run's files are {place}; start a worker where they are, or declare the disk \
                 shared if it is (`--shared-disk`, `Temporal::shared_disk`)"
            )))));
        }
        match home.process {
            Some(process) => Ok((process != this_process()).then_some(Obstacle::Memory)),
            None => Ok(self.misfit(id).await?.map(Obstacle::Build)),
        }
    }

    async fn misfit(&self, id: StepId) -> Result<Option<Failure>, Error> {
        let session = &self.state.session;
        let start = session.under_way().find(|start| start.id == id);
        let Some(start) = start.filter(|_| !self.is_ending()) else { return Ok(None) };
        if let Err(lack) = misfit::check_registered(&self.scope.registry, session, &start.step) {
            return Ok(Some(lack));
        }
        self.scope.fetch_inbox(self.state.inbox_len).await?;
        self.fetch_messages().await?;
        if self.scope.registry.agent(session.agent()).is_ok_and(|it| it.state.declared.is_some()) {
            self.scope.fetch_state(&self.cached.record.thread()).await?;
        }
        Ok(misfit::check(&self.scope, &start).err())
    }

    fn providers(&self) -> Vec<&Provider> {
        self.worker.options.providers(&self.scope.registry, self.state.session.plan())
    }

    fn localities(&self) -> Vec<Locality> {
        self.worker.options.localities(&self.scope.registry, self.state.session.plan())
    }

    /// Where a run that has no home yet has to begin, if not anywhere.
    async fn first_home(&self) -> Result<Option<Home>, Error> {
        let (session, localities) = (&self.state.session, self.localities());
        if localities.is_empty() {
            return Ok(None);
        }
        self.scope.fetch_state(&self.cached.record.thread()).await?;
        let in_directory = localities.iter().any(|it| matches!(it, Locality::Directory(_)));
        let agent = self.scope.registry.agent(&session.plan().agent);
        let inherits = agent.is_ok_and(|it| it.definition.outline.as_subagent().inherits());
        let preferred = match &self.scope.parent {
            Some(_) if !inherits && self.has_own_queue() => None,
            Some(parent) => {
                let parent = self.scope.key.sibling(parent.clone());
                let parent = self.scope.with_store(|store| store.run_state(&parent)).await?;
                match parent.and_then(|it| it.session.home().cloned()) {
                    Some(home) if inherits || in_directory => return Ok(Some(home)),
                    home => home,
                }
            }
            None => session.preferred_home().cloned(),
        };
        let earlier = match session.needs() {
            needs if session.starts_from_named() => {
                let namespace = &self.scope.key.namespace;
                let kept = self.scope.with_store(|_| self.worker.store.kept(namespace)).await?;
                let named = kept.into_iter().find(|it| needs.contains(&it.item.id()));
                let machine = named.and_then(|it| it.item.provider.machine);
                machine.map(|it| Home { machine: Some(it), ..Home::default() })
            }
            needs
                if in_directory
                    || !needs.is_empty() && self.own_locality() != Locality::Anywhere =>
            {
                self.scope.thread_home()
            }
            _ => None,
        };
        Ok(match (earlier, preferred) {
            (Some(earlier), Some(preferred)) if earlier.machine == preferred.machine => {
                Some(Home { directory: preferred.directory, ..earlier })
            }
            (earlier, preferred) => earlier.or(preferred),
        })
    }

    fn own_locality(&self) -> Locality {
        let plan = self.state.session.plan().sandbox.as_ref();
        let own = plan.and_then(|plan| self.scope.registry.providers.get(&*plan.provider.name));
        own.map_or(Locality::Anywhere, |own| own.manager.locality())
    }

    fn has_own_queue(&self) -> bool {
        let agent = self.scope.registry.current_name(&self.state.session.plan().agent);
        self.worker.options.subagent_queues.contains_key(agent)
    }

    /// What taking a step here changes about the run's home.
    fn move_here(&self) -> Option<Move> {
        let (options, session) = (&self.worker.options, &self.state.session);
        if let Some(home) = session.home() {
            let to =
                Home { process: home.process.as_ref().map(|_| this_process()), ..home.clone() };
            return (to != *home).then_some(Move { to, sandbox_machine: None, of_thread: None });
        }
        let to = Some(options.home_for(&self.localities())).filter(|it| *it != Home::default())?;
        options.mark_disk(&self.providers());
        let is_on_disk = is_on_disk(&self.own_locality());
        Some(Move {
            sandbox_machine: to.machine.clone().filter(|_| is_on_disk),
            // Only a step that runs alone may write the state. A run of an earlier version gets
            // its home in the middle of a turn.
            of_thread: self.scope.move_thread_to(&to).filter(|_| session.under_way().count() == 1),
            to,
        })
    }
}
