//! What every activity does around its job: beating, and finding its run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio_util::task::AbortOnDropHandle;

use super::job::Run;
use super::protocol::{self, Job, Order, Stored, View};
use super::{Temporal, plain};
use crate::engine::stopped;
use crate::error::Error;
use crate::execution::registry::Registry;
use crate::execution::step::Scope;
use crate::execution::step::transcript::Transcript;
use crate::store::redis::{RedisStore, RunState};
use crate::store::{RunKey, RunRecord, Store};
use crate::types::{Event, RequestErrorKind, StoreError, StoreErrorKind};
use crate::util::sync::lock;
use crate::util::text::excerpt;

/// How long a worker keeps the thread of a run that it has had no step of.
const CACHE_LIFE: Duration = Duration::from_secs(60);

pub(super) struct Activities {
    pub(super) options: Temporal,
    pub(super) registry: Arc<Registry>,
    pub(super) store: Arc<RedisStore>,
    cache: Mutex<Cache>,
}

struct Cache {
    runs: HashMap<RunKey, (Arc<Known>, Instant)>,
    swept: Instant,
}

/// What a worker remembers of a run, so that a step reads only the messages that are new.
pub(super) struct Known {
    /// The run's number, and how often its thread had been cut.
    edition: (i64, u32),
    /// As it was first read. Only what never changes is of use.
    pub(super) record: RunRecord,
    scope: Scope,
    /// Keeps this worker's own steps from racing each other for a commit.
    pub(super) committing: tokio::sync::Mutex<()>,
    /// What this worker last committed, so that its other steps need not each read that back.
    pub(super) committed: Mutex<Option<RunState>>,
}

impl Activities {
    pub(super) fn new(options: Temporal, registry: Arc<Registry>, store: Arc<RedisStore>) -> Self {
        let cache = Mutex::new(Cache { runs: HashMap::new(), swept: Instant::now() });
        Self { options, registry, store, cache }
    }

    /// Temporal's own cancel is not heeded. It says that an attempt timed out or that the worker is
    /// stopping, and in both cases a result that was paid for is better committed than dropped.
    pub(super) async fn execute(
        self: Arc<Self>,
        context: ActivityContext,
        order: Order,
    ) -> Result<View, ActivityError> {
        let info = context.info();
        let id = info.workflow_id.clone().unwrap_or_default();
        let agent = info.workflow_type.clone().unwrap_or_default();
        let silence = info.heartbeat_timeout.unwrap_or(Duration::from_secs(5));
        // In a task of its own, so that a tool that blocks its thread does not stop the beats.
        let mut work = AbortOnDropHandle::new(tokio::spawn(self.work(id, agent, order, silence)));
        let done = loop {
            match tokio::time::timeout(silence / 5, &mut work).await {
                Ok(done) => break done.unwrap_or_else(|_| Err(stopped())),
                Err(_) => drop(context.record_heartbeat(()).await),
            }
        };
        done.map_err(|error| {
            let failure =
                ApplicationFailure::builder(excerpt(&error.to_string(), 2000).into_owned());
            ActivityError::application(
                failure.non_retryable(!matches!(error, Error::Store(_))).build(),
            )
        })
    }

    async fn work(
        self: Arc<Self>,
        workflow_id: String,
        agent: String,
        order: Order,
        silence: Duration,
    ) -> Result<View, Error> {
        let key = protocol::run_key(&workflow_id);
        // Under any other id, clients would not find the workflow and would start a second one.
        let expected = protocol::workflow_id(&key);
        if expected != workflow_id {
            return Err(Error::request(
                RequestErrorKind::InvalidId,
                format!(
                    "a workflow id with `::` names a namespace and a run; write this one as `{expected}`"
                ),
            ));
        }
        if let Job::Start(request) = &order.job {
            Stored::check_version(request)?;
            if Stored::read(request).is_none() {
                plain::store(&self, &key, &agent, request).await?;
            }
        }
        let state = self.state(&key).await?;
        let known = self.known(&key, &state).await?;
        let (sender, events): (_, UnboundedReceiver<Event>) = mpsc::unbounded_channel();
        let mut scope = known.scope.clone();
        scope.subscribers = Some(sender).into();
        let view =
            Run { worker: &self, known, scope, events, state, silence }.carry_out(order).await?;
        if view.rest.is_some() {
            lock(&self.cache).runs.remove(&key);
        }
        Ok(view)
    }

    pub(super) async fn state(&self, key: &RunKey) -> Result<RunState, Error> {
        let state = patiently(|| self.store.run_state(key)).await?.ok_or_else(|| missing(key))?;
        state.session.check_version()?;
        Ok(state)
    }

    async fn known(&self, key: &RunKey, state: &RunState) -> Result<Arc<Known>, Error> {
        let cached = lock(&self.cache).runs.get(key).map(|(known, _)| Arc::clone(known));
        let known = match cached.filter(|known| known.edition == edition(state)) {
            Some(known) => known,
            None => {
                let mut record =
                    patiently(|| self.store.run(key)).await?.ok_or_else(|| missing(key))?;
                let own = match &self.options.registry_for {
                    Some(of) => of(&record).await,
                    None => None,
                };
                let registry = own.unwrap_or_else(|| Arc::clone(&self.registry));
                let scope = Scope::new(
                    registry,
                    Arc::clone(&self.store) as _,
                    &mut record,
                    Transcript::default(),
                    None.into(),
                );
                Arc::new(Known {
                    edition: edition(state),
                    record,
                    scope,
                    committing: Default::default(),
                    committed: Default::default(),
                })
            }
        };
        let (mut cache, now) = (lock(&self.cache), Instant::now());
        if now - cache.swept > CACHE_LIFE {
            cache.runs.retain(|_, (_, used)| now - *used < CACHE_LIFE);
            cache.swept = now;
        }
        cache.runs.insert(key.clone(), (Arc::clone(&known), now));
        Ok(known)
    }
}

fn edition(state: &RunState) -> (i64, u32) {
    (state.number, state.session.cuts())
}

impl Known {
    pub(super) fn fits(&self, state: &RunState) -> bool {
        self.edition == edition(state)
    }
}

fn missing(key: &RunKey) -> Error {
    Error::Setup(format!(
        "this worker's Redis has no run `{}`; give clients and workers the same one",
        key.id
    ))
}

/// Waits for a store that is away or full, since giving up would drop a result that is in hand.
pub(super) async fn patiently<T, F: Future<Output = Result<T, StoreError>>>(
    mut operation: impl FnMut() -> F,
) -> Result<T, StoreError> {
    let mut wait = Duration::from_millis(50);
    loop {
        match operation().await {
            Err(error)
                if matches!(error.kind(), StoreErrorKind::Unavailable | StoreErrorKind::Full) => {}
            result => return result,
        }
        tokio::time::sleep(wait).await;
        wait = (wait * 2).min(Duration::from_secs(1));
    }
}
