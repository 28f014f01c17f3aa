//! What every activity does around its action: beating, and finding its run.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::cache::{Cache, CachedRun};
use super::plain;
use super::protocol::{self, Action, ActivityInput, ActivityOutput, WorkflowInput};
use super::run::{ActivityRun, WorkerParts, checked, missing, went_back};
use crate::engine::task_lost;
use crate::error::Error;
use crate::execution::step::{Scope, Subscribers, event_queue};
use crate::store::{RunKey, RunState, StoreRetry};
use crate::types::{RequestErrorKind, StoreError, StoreErrorKind};
use crate::util::text::excerpt;

/// How long a worker that the store refuses holds a step, before another may have it.
const REFUSAL_WAIT: Duration = Duration::from_secs(15);

pub(in crate::engine) struct Activities {
    pub(super) parts: WorkerParts,
    cache: Cache,
    /// A worker with a queue of its own has the slots of two.
    slots: Semaphore,
}

/// One attempt at an activity, as Temporal hands it out.
pub(in crate::engine) struct ActivityCall {
    pub(in crate::engine) workflow_id: String,
    pub(in crate::engine) agent: String,
    pub(in crate::engine) heartbeat_timeout: Duration,
    /// Since the first attempt was due, by the server's clock.
    pub(in crate::engine) waited: Duration,
    pub(in crate::engine) input: ActivityInput,
}

impl Activities {
    pub(in crate::engine) fn new(parts: WorkerParts) -> Self {
        let slots = Semaphore::new(parts.options.parallel_steps.min(Semaphore::MAX_PERMITS));
        Self { parts, cache: Cache::new(), slots }
    }

    /// Temporal's own cancel is not heeded. It says that an attempt timed out or that the worker is
    /// stopping, and in both cases a result that was paid for is better committed than dropped.
    pub(super) async fn execute(
        self: Arc<Self>,
        context: ActivityContext,
        input: ActivityInput,
    ) -> Result<ActivityOutput, ActivityError> {
        let info = context.info();
        let heartbeat_timeout = info.heartbeat_timeout.unwrap_or(Duration::from_secs(5));
        let times = info.started_time.zip(info.scheduled_time);
        let call = ActivityCall {
            waited: times.and_then(|(now, due)| now.duration_since(due).ok()).unwrap_or_default(),
            workflow_id: info.workflow_id.clone().unwrap_or_default(),
            agent: info.workflow_type.clone().unwrap_or_default(),
            heartbeat_timeout,
            input,
        };
        let retry = StoreRetry::default();
        let waits = Arc::clone(&retry.waits);
        // In a task of its own, so that a tool that blocks its thread does not stop the beats.
        let mut work = AbortOnDropHandle::new(tokio::spawn(self.work(call, retry)));
        let done = loop {
            if let Ok(done) = tokio::time::timeout(heartbeat_timeout / 5, &mut work).await {
                break done.unwrap_or_else(|_| Err(task_lost()));
            }
            // A client reads the run's status from this.
            let _ =
                context.record_heartbeat(waits.latest().as_ref().map(StoreError::to_report)).await;
        };
        done.map_err(|error| {
            let failure =
                ApplicationFailure::builder(excerpt(&error.to_string(), 2000).into_owned());
            ActivityError::application(
                failure.non_retryable(!matches!(error, Error::Store(_))).build(),
            )
        })
    }

    pub(in crate::engine) async fn work(
        self: Arc<Self>,
        mut call: ActivityCall,
        retry: StoreRetry,
    ) -> Result<ActivityOutput, Error> {
        let _slot = self.slots.acquire().await;
        let key = protocol::run_key(&call.workflow_id);
        // Under any other id, clients would not find the workflow and would start a second one.
        let expected = protocol::workflow_id(&key);
        if expected != call.workflow_id {
            return Err(Error::request(
                RequestErrorKind::InvalidId,
                format!(
                    "a workflow id with `::` names a namespace and a run; write this one as `{expected}`"
                ),
            ));
        }
        if let Action::Start(request) = &call.input.action {
            WorkflowInput::check_version(request)?;
            if WorkflowInput::read(request).is_none() {
                call.input.seen = plain::store(&self.parts, &key, &call.agent, request).await?;
            }
        }
        let mut output = match self.open(&key, &call, &retry).await {
            Ok(run) if run.lacks(&call.input.seen) => Err(went_back()),
            Ok(run) => run.carry_out(&call.input, call.waited).await,
            Err(error) => Err(error),
        };
        if matches!(&output, Err(Error::Store(error)) if error.kind() == StoreErrorKind::WentBack) {
            self.cache.remove(&key);
            output = self.open(&key, &call, &retry).await?.end_after_loss(&call.input).await;
        }
        if !matches!(output, Ok(ActivityOutput { stopped: None, .. })) {
            self.cache.remove(&key);
        }
        match (output, &call.input.action) {
            // An error would use up the step's attempts. Other actions are tried again without limit.
            (
                Err(Error::Store(error)),
                Action::Step { .. } | Action::Subagent { .. } | Action::Find { waits: false, .. },
            ) if error.kind() == StoreErrorKind::TooNew => {
                Ok(ActivityOutput { left_by: Some(self.parts.id), ..ActivityOutput::default() })
            }
            (output, _) => output,
        }
    }

    async fn open(
        &self,
        key: &RunKey,
        call: &ActivityCall,
        retry: &StoreRetry,
    ) -> Result<ActivityRun<'_>, Error> {
        let before = self.cache.peek(key).map(|cached| (cached.seen(), cached));
        let state = checked(key, self.first_read(key, retry).await?)?;
        if before
            .is_some_and(|(seen, it)| it.fits(&state) && !state.session.lineage().includes(&seen))
        {
            return Err(went_back());
        }
        let cached = match self.cache.get(key, &state) {
            Some(cached) => cached,
            None => self.load(key, &state, retry).await?,
        };
        cached.see(&state);
        let (sender, events) = event_queue();
        let mut scope = cached.scope.clone();
        scope.subscribers = Some(sender).into();
        scope.store_retry = retry.clone();
        let (heartbeat_timeout, must_take) = (call.heartbeat_timeout, call.input.must_take);
        let worker = &self.parts;
        Ok(ActivityRun { worker, cached, scope, events, state, heartbeat_timeout, must_take })
    }

    /// Nothing is paid for yet, and the settings that the store refuses may be this worker's alone.
    async fn first_read(
        &self,
        key: &RunKey,
        retry: &StoreRetry,
    ) -> Result<Option<RunState>, StoreError> {
        let mut read = pin!(retry.run(|| self.parts.store.run_state(key), |_, _| {}));
        loop {
            if let Ok(state) = tokio::time::timeout(REFUSAL_WAIT, &mut read).await {
                return state;
            }
            let is_refusal = |error: &StoreError| error.kind() == StoreErrorKind::Configuration;
            if let Some(refusal) = retry.waits.latest().filter(is_refusal) {
                return Err(refusal);
            }
        }
    }

    async fn load(
        &self,
        key: &RunKey,
        state: &RunState,
        retry: &StoreRetry,
    ) -> Result<Arc<CachedRun>, Error> {
        let WorkerParts { store, registries, .. } = &self.parts;
        let mut record =
            retry.run(|| store.run(key), |_, _| {}).await?.ok_or_else(|| missing(key))?;
        let registry = registries.for_worker(&record).await;
        // A configuration that failed is tried again by the next activity.
        let is_configured = registry.check_configured().is_ok();
        let scope = Scope::new(
            registry,
            Arc::clone(store) as _,
            StoreRetry::default(),
            &mut record,
            Subscribers::default(),
        );
        let cached = Arc::new(CachedRun::new(record, scope, state));
        if is_configured {
            self.cache.insert(key.clone(), Arc::clone(&cached));
        }
        Ok(cached)
    }
}
