//! Temporal's server: it keeps the open workflows, and hands activities to workers.
//!
//! It never fails itself. But it loses sight of attempts that go on working, and loses answers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::client::Client;
use super::workflow;
use crate::engine::Engine;
use crate::engine::simulation::process::Process;
use crate::engine::simulation::store::Connection;
use crate::engine::simulation::world::Shared;
use crate::engine::temporal::activity::{Activities, ActivityCall};
use crate::engine::temporal::protocol::{self, ActivityInput, ActivityOutput};
use crate::engine::temporal::run::{WorkerParts, Workflows};
use crate::engine::temporal::{StepLimits, Temporal};
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::session::Lineage;
use crate::store::redis::Redis;
use crate::store::{RunKey, RunRecord, StoreRetry};
use crate::util::sync::lock;

const STEP_HEARTBEAT: Duration = Duration::from_secs(1);
const STEP_ATTEMPTS: u32 = 3;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub(in crate::engine::simulation) struct Server {
    pub(super) shared: Shared,
    process: usize,
    tokio: Handle,
    workers: Mutex<Vec<Worker>>,
    /// By their ids.
    open: Mutex<BTreeMap<String, Arc<OpenWorkflow>>>,
    /// The commits that the workflows of each id have seen, and the highest version.
    seen: Mutex<BTreeMap<String, (Lineage, i64)>>,
}

#[derive(Clone)]
struct Worker {
    process: usize,
    tokio: Handle,
    activities: Arc<Activities>,
}

pub(super) struct OpenWorkflow {
    pub(super) id: String,
    pub(super) agent: String,
    pub(super) resume: Notify,
    pub(super) cancel: CancellationToken,
}

/// Temporal's limits on an activity.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) heartbeat: Duration,
    /// Zero is no limit.
    pub(super) attempts: u32,
}

impl Server {
    pub(in crate::engine::simulation) fn new(shared: &Shared, process: &Process) -> Arc<Self> {
        Arc::new(Self {
            shared: shared.clone(),
            process: process.number,
            tokio: process.tokio.handle().clone(),
            workers: Mutex::default(),
            open: Mutex::default(),
            seen: Mutex::default(),
        })
    }

    /// Makes a process a worker, and gives the engine of its runtime.
    pub(in crate::engine::simulation) fn connect(
        self: &Arc<Self>,
        process: &Process,
        store: &Arc<Connection>,
        registries: &Arc<Registries>,
    ) -> Arc<dyn Engine> {
        let limits = StepLimits::new().heartbeat(STEP_HEARTBEAT).attempts(STEP_ATTEMPTS);
        let activities = Activities::new(WorkerParts::new(
            Temporal::new(Redis::new("unused")).step_limits(limits),
            Arc::clone(registries),
            store.clone(),
            Arc::new(Arc::downgrade(self)),
        ));
        lock(&self.workers).push(Worker {
            process: process.number,
            tokio: process.tokio.handle().clone(),
            activities: Arc::new(activities),
        });
        Arc::new(Client { server: Arc::clone(self), store: Arc::clone(store) })
    }

    pub(in crate::engine::simulation) fn disconnect(&self, process: usize) {
        lock(&self.workers).retain(|worker| worker.process != process);
    }

    fn wake(&self, process: usize) {
        self.shared.world().processes[process].has_new_task = true;
    }

    fn signal(&self, run: &RunKey) {
        if let Some(workflow) = lock(&self.open).get(&protocol::workflow_id(run)) {
            workflow.resume.notify_one();
            self.wake(self.process);
        }
    }

    /// Starts a root's workflow unless it is open, and signals it if the run has news.
    pub(super) fn ensure_workflow(self: &Arc<Self>, run: &RunRecord) -> Arc<OpenWorkflow> {
        let id = protocol::workflow_id(&run.key);
        let open = lock(&self.open).get(&id).cloned();
        let workflow = open.unwrap_or_else(|| {
            let workflow = self.open(id, &run.session.plan().agent, CancellationToken::new());
            self.tokio.spawn(workflow::run(Arc::clone(self), Arc::clone(&workflow)));
            workflow
        });
        // The real client sees that the workflow is idle.
        let may_be_idle = self.shared.world().has_gone_back();
        if (run.session.parked().is_some() || run.inbox_len > 0 || may_be_idle)
            && !run.cancel_requested
        {
            workflow.resume.notify_one();
        }
        self.wake(self.process);
        workflow
    }

    pub(super) fn open(
        &self,
        id: String,
        agent: &str,
        cancel: CancellationToken,
    ) -> Arc<OpenWorkflow> {
        let agent = agent.to_owned();
        let workflow = Arc::new(OpenWorkflow { id, agent, resume: Notify::new(), cancel });
        lock(&self.open).insert(workflow.id.clone(), Arc::clone(&workflow));
        workflow
    }

    pub(super) fn close(&self, workflow: &OpenWorkflow) {
        lock(&self.open).remove(&workflow.id);
    }

    /// Makes attempts until one is heard to succeed. The error is the last one's.
    pub(super) async fn activity(
        &self,
        workflow: &OpenWorkflow,
        input: ActivityInput,
        limits: Limits,
    ) -> Result<ActivityOutput, String> {
        let (seen, version) = lock(&self.seen).get(&workflow.id).cloned().unwrap_or_default();
        let (input, mut attempts) = (ActivityInput { seen, version, ..input }, 1);
        loop {
            let call = ActivityCall {
                workflow_id: workflow.id.clone(),
                agent: workflow.agent.clone(),
                heartbeat_timeout: limits.heartbeat,
                waited: Duration::ZERO,
                input: input.clone(),
            };
            let cause = match self.attempt(call).await {
                Some(Ok(output)) => {
                    let mut all = lock(&self.seen);
                    let (seen, version) = all.entry(workflow.id.clone()).or_default();
                    seen.see(&output.seen);
                    *version = output.version.max(*version);
                    return Ok(output);
                }
                Some(Err(error)) => {
                    let mut world = self.shared.world();
                    world.trace(format_args!("{:?} fails: {error}", input.action));
                    let may_pass =
                        matches!(error, Error::Store(_)) && !error.to_string().contains("task");
                    world.check(may_pass, "no task of the library panics");
                    error.to_string()
                }
                None => "it timed out".to_owned(),
            };
            if attempts == limits.attempts {
                return Err(cause);
            }
            attempts += 1;
        }
    }

    /// None if no answer is heard. The attempt may still be at work then.
    async fn attempt(&self, call: ActivityCall) -> Option<Result<ActivityOutput, Error>> {
        let Worker { process, tokio, activities } = self.next_worker().await;
        let (heartbeat, shared, server) =
            (call.heartbeat_timeout, self.shared.clone(), self.process);
        self.shared
            .world()
            .trace(format_args!("p{process} gets {:?} of {}", call.input, call.agent));
        // A sender stays here, so that a crash tells the server nothing.
        let (sender, mut answers) = mpsc::unbounded_channel();
        let answer = sender.clone();
        tokio.spawn(async move {
            let _ = answer.send(activities.work(call, StoreRetry::default()).await);
            shared.world().processes[server].has_new_task = true;
        });
        self.wake(process);

        if let Some(seen_for) = self.loses_sight() {
            sleep(seen_for).await;
            return None;
        }
        loop {
            if let Ok(answer) = timeout(POLL_INTERVAL, answers.recv()).await {
                return answer;
            }
            let mut world = self.shared.world();
            if world.silence_of(process) > heartbeat {
                world.meet("lost-worker");
                return None;
            }
        }
    }

    /// After how long it loses sight of an attempt, if it does.
    fn loses_sight(&self) -> Option<Duration> {
        let mut world = self.shared.world();
        let odds = world.odds.lost_attempt;
        if !world.one_in(odds) {
            return None;
        }
        let seen_for = if world.dice.bool() { Duration::ZERO } else { world.millis(0..300) };
        world.meet("duplicate-attempt");
        world.disturb(seen_for);
        Some(seen_for)
    }

    async fn next_worker(&self) -> Worker {
        loop {
            {
                let (mut world, workers) = (self.shared.world(), lock(&self.workers));
                let awake = Vec::from_iter(workers.iter().filter(|it| world.is_awake(it.process)));
                if let Some(worker) = world.dice.choice(awake) {
                    return worker.clone();
                }
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

#[async_trait::async_trait]
impl Workflows for Weak<Server> {
    async fn wake(&self, child: &RunKey, _: &str) {
        self.upgrade().unwrap().signal(child);
    }

    async fn seen_by_child(&self, child: &RunKey, _: &str) -> Result<Option<Lineage>, Error> {
        Ok(lock(&self.upgrade().unwrap().seen)
            .get(&protocol::workflow_id(child))
            .map(|it| it.0.clone()))
    }

    async fn seen_earlier(&self, _: &RunKey, _: &str) -> Result<Option<Lineage>, Error> {
        unreachable!("the simulation makes no plain request")
    }

    fn own_queue(&self) -> String {
        unreachable!("every simulated worker may take every step")
    }
}
