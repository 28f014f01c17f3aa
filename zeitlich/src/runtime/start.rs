//! Starting, resuming and cancelling runs.

use std::sync::Arc;

use futures_util::TryFutureExt;

use super::handle::RunNames;
use super::outcome::OutputForm;
use super::{Outcome, RunHandle, Runtime};
use crate::agent::Agent;
use crate::engine::RunFuture;
use crate::error::Error;
use crate::execution::registry::{AgentType, Registered};
use crate::execution::request;
use crate::execution::request::{Planned, Planner, RunRequest};
use crate::execution::step::{Events, event_queue};
use crate::store::{DriverState, Intent, RunRecord};
use crate::types::RunId;

impl Runtime {
    /// Runs an agent until it ends or stalls.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// # zeitlich::agent! { Support { system: "You handle complaints." } }
    /// let outcome = runtime.run::<Support>("It arrived broken.").await?;
    /// println!("{}", outcome.into_output()?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If the run cannot start, and then nothing was changed; or if the store fails, and then the
    /// run can be resumed. How a run itself went is in the [`Outcome`].
    pub async fn run<A: Agent>(
        &self,
        request: impl Into<RunRequest>,
    ) -> Result<Outcome<A::Output>, Error> {
        // Boxed, since a caller holds this future for as long as the run takes.
        let (_, stopped) =
            Box::pin(self.launch(self.declared::<A>()?, request.into(), None)).await?;
        stopped.and_then(|run| Box::pin(self.outcome(run, OutputForm::Typed))).await
    }

    /// Starts a run, and returns once it is stored.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// # zeitlich::agent! { Support { system: "You handle complaints." } }
    /// let request = zeitlich::RunRequest::new("It arrived broken.").id("order-17");
    /// let run = runtime.start::<Support>(request).await?;
    /// println!("working on the thread {}", run.thread_id());
    /// println!("{}", run.outcome().await?.into_output()?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If the run cannot start. Nothing was changed then.
    pub async fn start<A: Agent>(
        &self,
        request: impl Into<RunRequest>,
    ) -> Result<RunHandle<A::Output>, Error> {
        self.start_with_handle(self.declared::<A>()?, request.into(), OutputForm::Typed).await
    }

    /// [`start`](Self::start), for an agent that is chosen at run time by its stored name.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let run = runtime.start_named("Support", "It arrived broken.").await?;
    /// println!("{}", run.outcome().await?.into_output()?);
    /// # Ok(()) }
    /// ```
    pub async fn start_named(
        &self,
        agent: &str,
        request: impl Into<RunRequest>,
    ) -> Result<RunHandle, Error> {
        self.start_with_handle(self.registry().top_level(agent)?, request.into(), OutputForm::Text)
            .await
    }

    /// Goes on with a run that was interrupted or has stalled. One that has ended gives its outcome.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let run = runtime.resume("order-17").await?;
    /// println!("{}", run.outcome().await?.exit);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::RunActive`] if the embedded engine is working on it, here or in another process.
    /// On Temporal the handle then follows it, as it does for a run that is being cancelled.
    /// [`Error::Setup`] if this runtime lacks its agent, its model or its provider; the run stays
    /// as it is.
    pub async fn resume(&self, run: impl Into<RunId>) -> Result<RunHandle, Error> {
        let run = self.root(&run.into()).await?;
        if self.engine.is_exclusive()
            && !run.session.has_ended()
            && !run.cancel_requested
            && self.engine.driver_state(&run.key).await? != DriverState::Gone
        {
            return Err(Error::RunActive(run.key.id));
        }
        self.check_can_drive(&run).await?;
        self.handle_on(run, Intent::Resume, OutputForm::Text).await
    }

    /// Cancels a run, in whichever process it is working, and waits until it has cleaned up.
    ///
    /// A run that was already ending keeps its exit.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let outcome = runtime.cancel("order-17").await?;
    /// println!("{} after {} turns", outcome.exit, outcome.turns);
    /// # Ok(()) }
    /// ```
    pub async fn cancel(&self, run: impl Into<RunId>) -> Result<Outcome, Error> {
        self.begin_cancel(run).await?.outcome().await
    }

    /// [`cancel`](Self::cancel), but returns once that is recorded. The handle has the events of
    /// the clean-up, and the outcome.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let run = runtime.begin_cancel("order-17").await?;
    /// println!("cleaning up");
    /// println!("{}", run.outcome().await?.exit);
    /// # Ok(()) }
    /// ```
    pub async fn begin_cancel(&self, run: impl Into<RunId>) -> Result<RunHandle, Error> {
        let run = self.root(&run.into()).await?.key;
        Arc::clone(&self.engine).cancel(&run).await?;
        self.handle_on(self.record(&run.id).await?, Intent::Resume, OutputForm::Text).await
    }

    /// Waits until this runtime's Temporal worker stops with an error, as when its key is revoked.
    ///
    /// A program that is only a worker waits on this, and exits. The handles of this runtime give
    /// the same error. For a client and for the embedded engine, this never returns.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let error = runtime.worker_failure().await;
    /// eprintln!("the worker has stopped: {error}");
    /// # Ok(()) }
    /// ```
    pub async fn worker_failure(&self) -> Error {
        self.engine.failure().await
    }

    /// Waits until this process has no more work of its own, so that it can exit and interrupt nothing.
    ///
    /// The embedded engine works until its runs have ended, have stalled or wait. A Temporal worker
    /// does what [`drain`](Self::drain) does.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// runtime.resume_all().await?;
    /// runtime.shut_down().await;
    /// # Ok(()) }
    /// ```
    pub async fn shut_down(self) {
        self.engine.shut_down().await;
    }

    /// Finishes the steps under way, and leaves the rest of their runs to other processes, as in a
    /// rolling deploy. Neither this runtime nor a clone of it takes another step.
    ///
    /// On the embedded engine those runs then count as interrupted, although no step was. A process
    /// that [recovers](Self::recover) runs goes on with them, and handles here follow them there.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// # let told_to_stop = async {};
    /// let recovery = runtime.recover();
    /// told_to_stop.await; // As by SIGTERM.
    /// drop(recovery);
    /// runtime.drain().await;
    /// # Ok(()) }
    /// ```
    pub async fn drain(self) {
        self.engine.drain().await;
    }

    pub(super) fn declared<A: Agent>(&self) -> Result<&Registered, Error> {
        let found = self.registry().agent(A::OUTLINE.name).ok();
        found
            .filter(|agent| agent.is_top_level && AgentType::new::<A>().is(&agent.definition))
            .ok_or_else(|| {
                let (label, kind) = (A::OUTLINE.label, A::OUTLINE.kind());
                Error::Setup(format!(
                    "`{label}` is not registered; add it with `.{kind}::<{label}>()`"
                ))
            })
    }

    pub(super) async fn root(&self, id: &RunId) -> Result<RunRecord, Error> {
        request::root(self.record(id).await?)
    }

    pub(super) async fn start_with_handle<T>(
        &self,
        agent: &Registered,
        request: RunRequest,
        form: OutputForm,
    ) -> Result<RunHandle<T>, Error> {
        let (sender, events) = event_queue();
        let (names, stopped) = self.launch(agent, request, Some(sender)).await?;
        Ok(RunHandle::new(self.clone(), names, stopped, events, form))
    }

    /// Refuses to set a run going that this process could only stall.
    pub(super) async fn check_can_drive(&self, run: &RunRecord) -> Result<(), Error> {
        run.session.check_version()?;
        if run.only_cleans_up() {
            return Ok(());
        }
        self.registries.for_run(run).await?.check_models(run.session.agent())
    }

    async fn rejoin(
        &self,
        run: RunRecord,
        request: &RunRequest,
        events: Events,
    ) -> Result<(RunNames, RunFuture), Error> {
        self.check_can_drive(&run).await?;
        let is_for_others = request.is_queued && self.engine.is_exclusive();
        let intent = if is_for_others { Intent::Watch } else { Intent::Resume };
        Ok((RunNames::of(&run), Arc::clone(&self.engine).join(run, intent, events).await?))
    }

    /// The loop goes round again when another start got to the id or the thread first.
    async fn launch(
        &self,
        agent: &Registered,
        request: RunRequest,
        events: Events,
    ) -> Result<(RunNames, RunFuture), Error> {
        let Self { registries, store, namespace, .. } = self;
        let (agent, request) = (agent.definition.outline.name, request.checked()?);
        loop {
            let plan = request::plan(
                registries,
                store.as_ref(),
                namespace,
                agent,
                &request,
                Planner::Caller,
            );
            let run = match plan.await? {
                Planned::Existing(run) => return self.rejoin(*run, &request, events).await,
                Planned::New(run) => *run,
            };
            let mut names = RunNames::of(&run.record);
            names.is_new = true;
            if let Some(stopped) = Arc::clone(&self.engine).start(run, events.clone()).await? {
                return Ok((names, stopped));
            }
        }
    }
}
