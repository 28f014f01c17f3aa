//! Going on with runs that nobody drives: once, for as long as a program runs, or at a deadline.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{RunHandle, RunInfo, RunStatus, Runtime};
use crate::engine::{Engine, Line, Recovered, Turn};
use crate::error::Error;
use crate::store::{Inherited, Intent, RunKey, RunRecord, Store};
use crate::types::{Clock, Remedy, RunId};

const SWEEP_INTERVAL: Duration = Duration::from_millis(250);
/// Looking for orphans reads every run that is at work, so not each sweep does.
const ORPHAN_INTERVAL: Duration = Duration::from_secs(1);
/// How long a run that cannot go on here is left alone, as for lack of a key.
const AFTER_FAILURE: Duration = Duration::from_secs(60);
const UNREAD_FAILURES: usize = 100;
/// How many queued runs of each namespace wait for room in this process.
const QUEUE_HEAD: u32 = 16;
/// A queue that has only runs for other processes is read less often, the longer it is.
const LONGEST_QUEUE_PAUSE: Duration = Duration::from_secs(5);
/// Deadlines that come together must not take all the store's connections.
const WAKES_A_SWEEP: usize = 500;
/// While runs are queued, a sweep follows this soon on the end of a run.
const BUSY_INTERVAL: Duration = Duration::from_millis(20);

/// What [`Runtime::resume_all`] did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Resumed {
    /// The runs that go on.
    pub handles: Vec<RunHandle>,
    /// Those that stay as they are, as for lack of a model or a provider.
    pub failures: Vec<(RunId, Error)>,
}

/// Recovers runs until it is dropped. Those that it has set going then go on.
#[must_use = "recovery stops when this is dropped"]
pub struct Recovery {
    failures: mpsc::Receiver<(RunId, Error)>,
    _task: AbortOnDropHandle<()>,
}

impl Recovery {
    /// Waits for the next run that cannot go on in this process, as for lack of a model.
    ///
    /// Such a run stays as it is, and is tried again each minute. Its first failure is also logged,
    /// so nobody has to call this.
    pub async fn next_failure(&mut self) -> (RunId, Error) {
        match self.failures.recv().await {
            Some(failure) => failure,
            None => std::future::pending().await,
        }
    }
}

impl fmt::Debug for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recovery").finish_non_exhaustive()
    }
}

impl Runtime {
    /// Resumes every run that [`resumable`](Self::resumable) lists, and
    /// [closes](Self::close_requests) the requests that ended runs have left open.
    ///
    /// Call it when the program starts. The runs go on whether or not their handles are kept. In a
    /// copy of a database, those that were open in the original are among the failures.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for (run, error) in runtime.resume_all().await?.failures {
    ///     eprintln!("{run} cannot go on here: {error}");
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn resume_all(&self) -> Result<Resumed, Error> {
        let mut resumed = Resumed { handles: Vec::new(), failures: Vec::new() };
        let (own, inherited) = self.own_and_inherited().await?;
        resumed.failures = inherited;
        for run in own {
            match self.resume(&run.run_id).await {
                Ok(handle) => resumed.handles.push(handle),
                Err(Error::RunActive(_)) => {}
                Err(error) => resumed.failures.push((run.run_id, error)),
            }
        }
        match self.close_requests().await {
            Ok(closed) => closed.failures.iter().for_each(|(request, error)| {
                tracing::warn!("the request {} stays open: {error}", request.id);
            }),
            Err(error) => tracing::warn!("cannot look for open requests: {error}"),
        }
        Ok(resumed)
    }

    /// The runs of this runtime's agents that are interrupted, queued, stalled or past a deadline, oldest
    /// first. On Temporal it also lists those that are working, which a resume follows.
    ///
    /// A copy of a database leaves out those that were open in its original, and logs them.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for run in runtime.resumable().await? {
    ///     if run.agent == "Support" {
    ///         runtime.resume(run.run_id).await?;
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn resumable(&self) -> Result<Vec<RunInfo>, Error> {
        let (own, inherited) = self.own_and_inherited().await?;
        for (_, why) in inherited {
            tracing::warn!("{why}");
        }
        Ok(own)
    }

    async fn own_and_inherited(&self) -> Result<(Vec<RunInfo>, Vec<(RunId, Error)>), Error> {
        let (now, mut resumable, mut inherited) = (self.now(), Vec::new(), Vec::new());
        for run in self.store.resumable(&self.namespace, now).await?.into_iter().rev() {
            let is_ours = self.registry().agent(run.session.agent()).is_ok();
            if is_ours && run.need(now).goes_on(Intent::Resume) {
                let refusal = refusal_of_copy(self.store.as_ref(), &run).await?;
                let run = self.info(run).await?;
                let is_driven =
                    matches!(run.status, RunStatus::Running | RunStatus::WaitingForStore(_));
                match refusal {
                    _ if is_driven && self.engine.is_exclusive() => {}
                    Some(refusal) => inherited.push((run.run_id, refusal)),
                    None => resumable.push(run),
                }
            }
        }
        Ok((resumable, inherited))
    }

    /// Makes this runtime a worker for every namespace: it takes queued runs, takes over those
    /// whose process dies, and meets their deadlines.
    ///
    /// ```
    /// # async fn serve(runtime: zeitlich::Runtime) {
    /// let _recovery = runtime.recover();
    /// # }
    /// ```
    ///
    /// A stalled run is left to a person. On Temporal the workers do all this by themselves.
    pub fn recover(&self) -> Recovery {
        self.start_recovery(None)
    }

    /// [`recover`](Self::recover), for this runtime's namespace alone.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let acme = runtime.namespace("acme");
    /// let _recovery = acme.recover_namespace(); // Works until it is dropped.
    /// # Ok(()) }
    /// ```
    pub fn recover_namespace(&self) -> Recovery {
        self.start_recovery(Some(Arc::clone(&self.namespace)))
    }

    fn start_recovery(&self, namespace: Option<Arc<str>>) -> Recovery {
        let (report, failures) = mpsc::channel(UNREAD_FAILURES);
        let (sweeper, runtime) =
            (self.sweeper(Sweep::Everything { namespace, report }), self.clone());
        #[cfg(feature = "schedules")]
        let schedules =
            Vec::from_iter(self.schedules.keep(self).into_iter().map(AbortOnDropHandle::new));
        let task = tokio::spawn(async move {
            let _keeps_the_engine = runtime;
            #[cfg(feature = "schedules")]
            let _keeps_the_schedules = schedules;
            sweeper.run().await;
        });
        Recovery { failures, _task: AbortOnDropHandle::new(task) }
    }

    /// Meets the deadlines of parked runs, for as long as the runtime lives.
    #[cfg(feature = "sqlite")]
    pub(super) fn keep_deadlines(&self) {
        tokio::spawn(self.sweeper(Sweep::Deadlines).run());
    }

    fn sweeper(&self, sweep: Sweep) -> Sweeper {
        Sweeper {
            engine: Arc::downgrade(&self.engine),
            store: Arc::downgrade(&self.store),
            clock: self.registry().limits.clock.clone(),
            sweep,
            tasks: JoinSet::new(),
            under_way: BTreeSet::new(),
            failed: BTreeMap::new(),
            next_orphans: Instant::now(),
            next_queue: Instant::now(),
            has_queue: false,
        }
    }
}

enum Sweep {
    #[cfg(feature = "sqlite")]
    Deadlines,
    Everything {
        namespace: Option<Arc<str>>,
        report: mpsc::Sender<(RunId, Error)>,
    },
}

struct Sweeper {
    engine: Weak<dyn Engine>,
    store: Weak<dyn Store>,
    clock: Clock,
    sweep: Sweep,
    tasks: JoinSet<(RunKey, Result<Recovered, Error>)>,
    under_way: BTreeSet<RunKey>,
    /// When each run that could not go on last failed.
    failed: BTreeMap<RunKey, Instant>,
    next_orphans: Instant,
    next_queue: Instant,
    has_queue: bool,
}

impl Sweeper {
    async fn run(mut self) {
        let (stop, mut is_failing) = (CancellationToken::new(), false);
        let _stop_when_dropped = stop.drop_guard_ref();
        while let Some((engine, store)) = self.engine.upgrade().zip(self.store.upgrade()) {
            self.collect();
            let found = self.find(engine.as_ref()).await;
            if let (Err(error), false) = (&found, is_failing) {
                tracing::warn!("cannot look for runs that have to go on: {error}");
            }
            is_failing = found.is_err();
            let mut lines = BTreeMap::<_, Line>::new();
            for run in found.unwrap_or_default() {
                if self.takes(&run) {
                    self.under_way.insert(run.clone());
                    let turn = lines.entry(Arc::clone(&run.namespace)).or_default().join();
                    let (engine, store) = (Arc::clone(&engine), Arc::clone(&store));
                    self.tasks.spawn(go_on(engine, store, run, turn, stop.clone()));
                }
            }
            drop((engine, store));
            tokio::select! {
                biased;
                () = tokio::time::sleep(SWEEP_INTERVAL) => {}
                Some(Ok((run, result))) = self.tasks.join_next(), if self.has_queue => {
                    self.note(run, result);
                    tokio::time::sleep(BUSY_INTERVAL).await;
                }
            }
        }
    }

    async fn find(&mut self, engine: &dyn Engine) -> Result<Vec<RunKey>, Error> {
        let due = engine.timers_due(self.clock.now()).await?.into_iter();
        let mut runs = Vec::from_iter(due.filter(|run| self.takes(run)).take(WAKES_A_SWEEP));
        if !matches!(self.sweep, Sweep::Everything { .. }) {
            return Ok(runs);
        }
        let now = Instant::now();
        if now >= self.next_orphans {
            self.next_orphans = now + ORPHAN_INTERVAL;
            runs.extend(engine.orphaned_runs().await?);
        }
        if now >= self.next_queue {
            // Twice as many, to get past a long row of them in a few sweeps.
            let passed_over = self.most_passed_over();
            let queued = engine
                .queued_runs(QUEUE_HEAD.saturating_add(passed_over.saturating_mul(2)))
                .await?;
            self.has_queue = !queued.is_empty();
            if queued.iter().all(|run| self.failed.contains_key(run)) {
                self.next_queue =
                    now + (Duration::from_millis(1) * passed_over).min(LONGEST_QUEUE_PAUSE);
            }
            runs.extend(queued);
        }
        Ok(runs)
    }

    /// How many runs of one namespace may stand in the queue before the first that this can take.
    fn most_passed_over(&self) -> u32 {
        let mut counts = BTreeMap::<_, u32>::new();
        self.failed.keys().for_each(|run| *counts.entry(&run.namespace).or_default() += 1);
        counts.into_values().max().unwrap_or_default()
    }

    fn takes(&self, run: &RunKey) -> bool {
        let is_elsewhere = matches!(&self.sweep, Sweep::Everything { namespace: Some(only), .. } if *only != run.namespace);
        let failed_lately = self.failed.get(run).is_some_and(|at| at.elapsed() < AFTER_FAILURE);
        !(is_elsewhere || failed_lately || self.under_way.contains(run))
    }

    /// Takes note of the runs that have stopped or failed since the last sweep.
    fn collect(&mut self) {
        // One that has not failed again has gone on elsewhere.
        self.failed.retain(|_, at| at.elapsed() < AFTER_FAILURE * 2);
        while let Some(Ok((run, result))) = self.tasks.try_join_next() {
            self.note(run, result);
        }
    }

    fn note(&mut self, run: RunKey, result: Result<Recovered, Error>) {
        self.under_way.remove(&run);
        match result {
            Ok(Recovered::Done) | Err(Error::UnknownRun(_)) => {}
            Ok(Recovered::NotHere) => drop(self.failed.insert(run, Instant::now())),
            // The fault is not this run's, so the next sweep that reaches the store takes it up.
            Err(Error::Store(error)) if error.remedy() != Remedy::None => {}
            Err(error) => {
                if self.failed.insert(run.clone(), Instant::now()).is_none() {
                    tracing::warn!("the run `{}` cannot go on in this process: {error}", run.id);
                    #[cfg_attr(not(feature = "sqlite"), allow(irrefutable_let_patterns))]
                    if let Sweep::Everything { report, .. } = &self.sweep {
                        let _ = report.try_send((run.id, error));
                    }
                }
            }
        }
    }
}

/// The original may still be working on a run that came with a copy, or may have finished it.
async fn refusal_of_copy(store: &dyn Store, run: &RunRecord) -> Result<Option<Error>, Error> {
    if store.inherited(&run.input.nonce).await?.is_none() {
        return Ok(None);
    }
    let problem = format_args!("goes on with the run `{}` only when it is asked to", run.key.id);
    Ok(Some(Error::Setup(Inherited::refusal(problem))))
}

async fn go_on(
    engine: Arc<dyn Engine>,
    store: Arc<dyn Store>,
    key: RunKey,
    turn: Turn,
    stop: CancellationToken,
) -> (RunKey, Result<Recovered, Error>) {
    let work = async {
        if let Some(run) = store.run(&key).await?
            && let Some(refusal) = refusal_of_copy(store.as_ref(), &run).await?
        {
            return Err(refusal);
        }
        engine.recover(key.clone(), turn, stop).await
    };
    let result = work.await;
    (key, result)
}
