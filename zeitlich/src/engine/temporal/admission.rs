//! Whether this worker may take a step, or leaves it to another.
//!
//! It leaves a step whose files it cannot reach, one of a run that its settings refuse, and one
//! that its build cannot take, as in a rolling deploy.
//! The workflow then looks for another worker, as `route.rs` describes.

use std::time::Duration;

use super::protocol::ActivityOutput;
use super::run::ActivityRun;
use crate::engine::shared::home::{Move, Ties, is_in_directory};
use crate::engine::shared::machine::{self, this_process};
use crate::engine::unavailable;
use crate::error::Error;
use crate::execution::registry::Provider;
use crate::execution::step::misfit;
use crate::session::{Step, StepId};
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
            Obstacle::Disk(cause) if !self.is_ending() => (cause.to_string(), options.machine.wait),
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
        if let Err(cause) = self.worker.options.machine.check_disk(&home, &self.providers()) {
            return Ok(Some(Obstacle::Disk(cause)));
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

    /// Where a run that has no home yet has to begin, if not anywhere.
    async fn first_home(&self) -> Result<Option<Home>, Error> {
        let (session, localities) = (&self.state.session, machine::localities(&self.providers()));
        if localities.is_empty() {
            return Ok(None);
        }
        self.scope.fetch_state(&self.cached.record.thread()).await?;
        let in_directory = is_in_directory(&localities);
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
        let mut ties = Ties { thread: self.scope.thread_home(), kept: Vec::new(), preferred };
        if session.starts_from_named() {
            let namespace = &self.scope.key.namespace;
            ties.kept = self.scope.with_store(|_| self.worker.store.kept(namespace)).await?;
        }
        Ok(ties.first_home(&self.scope.registry, session, &localities))
    }

    fn has_own_queue(&self) -> bool {
        let agent = self.scope.registry.current_name(&self.state.session.plan().agent);
        self.worker.options.subagent_queues.contains_key(agent)
    }

    fn move_here(&self) -> Option<Move> {
        let (machine, session) = (&self.worker.options.machine, &self.state.session);
        // Only a step that runs alone may write the state. A run of an earlier version gets its
        // home in the middle of a turn.
        let is_alone = session.under_way().count() == 1;
        Move::to_here(machine, &self.scope, session, &self.providers(), is_alone)
    }
}
