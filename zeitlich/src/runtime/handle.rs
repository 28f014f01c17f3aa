use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use super::outcome::OutputForm;
use super::{Outcome, Runtime};
use crate::agent::Agent;
use crate::engine::RunFuture;
use crate::error::Error;
use crate::execution::registry::AgentType;
use crate::execution::step::EventReceiver;
use crate::store::{Intent, Need, RunRecord};
use crate::types::{Event, Exit, RequestErrorKind, RunId, ThreadId};

/// A run that has started. `T` is its agent's output.
///
/// Dropping the handle leaves the run working.
pub struct RunHandle<T = String> {
    runtime: Runtime,
    run_id: RunId,
    thread_id: ThreadId,
    /// The agent that the run was started with.
    agent: String,
    /// Never locked: the mutex only makes the handle `Sync`.
    stopped: Mutex<RunFuture>,
    events: EventReceiver,
    form: OutputForm,
    output: PhantomData<fn() -> T>,
    is_new: bool,
}

pub(super) struct RunNames {
    run_id: RunId,
    thread_id: ThreadId,
    agent: String,
    pub(super) is_new: bool,
}

impl RunNames {
    pub(super) fn of(run: &RunRecord) -> Self {
        let plan = run.session.plan();
        Self {
            run_id: run.key.id.clone(),
            thread_id: plan.thread.clone(),
            agent: plan.agent.clone(),
            is_new: false,
        }
    }
}

impl<T> RunHandle<T> {
    pub(super) fn new(
        runtime: Runtime,
        RunNames { run_id, thread_id, agent, is_new }: RunNames,
        stopped: RunFuture,
        events: EventReceiver,
        form: OutputForm,
    ) -> Self {
        Self {
            runtime,
            run_id,
            thread_id,
            agent,
            stopped: Mutex::new(stopped),
            events,
            form,
            output: PhantomData,
            is_new,
        }
    }

    /// Whether the call that gave this handle has created the run. Of several starts with one
    /// [id](crate::RunRequest::id), only one has.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// The same handle with the output of `A`, where a method such as [`approve`](Runtime::approve)
    /// gave one with text.
    ///
    /// # Errors
    ///
    /// [`Error::Request`] unless `A` started the run, or is one that it can be handed over to. The run
    /// goes on either way.
    pub fn typed<A: Agent>(self) -> Result<RunHandle<A::Output>, Error> {
        let Self { runtime, run_id, thread_id, agent, stopped, events, is_new, .. } = self;
        let speakers = runtime.registry().speakers_of(&agent);
        if !speakers.iter().any(|it| AgentType::new::<A>().is(&it.definition)) {
            let why =
                format!("the run `{run_id}` is one of `{agent}`, not of `{}`", A::OUTLINE.label);
            return Err(Error::request(RequestErrorKind::UnknownAgent, why));
        }
        let (form, output) = (OutputForm::Typed, PhantomData);
        Ok(RunHandle { runtime, run_id, thread_id, agent, stopped, events, form, output, is_new })
    }

    /// The run's id.
    pub fn run_id(&self) -> &RunId {
        &self.run_id
    }

    /// The id of its thread.
    pub fn thread_id(&self) -> &ThreadId {
        &self.thread_id
    }

    /// The next event of the run or a subagent below it; none once it has ended or stalled.
    ///
    /// A handle gets the events from the time when it was made. Up to 64 MiB of them wait to be
    /// read; past that, [`Missed`](crate::EventKind::Missed) tells of those that were dropped. This
    /// is safe to use in `select!`.
    pub async fn next_event(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// Asks the run to end, and returns once that is recorded. The outcome tells when it has.
    pub async fn cancel(&self) -> Result<(), Error> {
        Arc::clone(&self.runtime.engine).cancel(&self.runtime.key(self.run_id.clone())).await
    }

    /// Waits until the run has ended, has stalled, sleeps or waits for input.
    ///
    /// # Errors
    ///
    /// If the store failed. The run can be resumed once that is mended.
    pub async fn outcome(self) -> Result<Outcome<T>, Error> {
        drop(self.events);
        let run = self.stopped.into_inner().unwrap_or_else(PoisonError::into_inner).await?;
        self.runtime.outcome(run, self.form).await
    }

    /// Waits until the run has ended or stalled, through its sleeps and its waits for input.
    ///
    /// # Errors
    ///
    /// As for [`outcome`](Self::outcome).
    pub async fn end(self) -> Result<Outcome<T>, Error> {
        let Self { runtime, run_id, stopped, events, form, .. } = self;
        drop(events);
        let mut run = stopped.into_inner().unwrap_or_else(PoisonError::into_inner).await?;
        let mut watch = runtime.watch(&run_id);
        while let Some(Exit::Sleeping | Exit::WaitingForInput) = run.session.stop_reason() {
            let stored = runtime.record(&run_id).await?;
            if let Need::Person(Exit::Sleeping | Exit::WaitingForInput) = stored.need(runtime.now())
            {
                tokio::select! {
                    () = watch.changed() => {}
                    () = runtime.registry().limits.clock.sleep_until(stored.session.next_wake()) => {}
                }
                continue;
            }
            run = Arc::clone(&runtime.engine).join(stored, Intent::Recover, None).await?.await?;
        }
        runtime.outcome(run, form).await
    }
}

impl<T> fmt::Debug for RunHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunHandle").field("run_id", &self.run_id).finish_non_exhaustive()
    }
}
