//! What a person asks of the runtime: runs, messages, decisions, resumes and cancels.
//!
//! A request goes to any process. It is made again if that dies or meets a store error.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::cluster::{Cluster, Program};
use super::flows::SIGNAL;
use super::world::{Shared, World, since_start};
use crate::agent::rules::SandboxSource;
use crate::agent::{Mode, Shutdown};
use crate::error::Error;
use crate::execution::request::{self, Planned, Planner, RunRequest};
use crate::store::Parked;
use crate::types::Verdict;
use crate::types::{PendingItem, PendingKind, RunId, ThreadId};

const MOST_MESSAGES: usize = 3;
/// The longest that one root may take.
const LONGEST_RUN: Duration = Duration::from_secs(600);
const RETRY_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
enum Request {
    Start(Box<RunRequest>),
    Send(String),
    Decide(String, Verdict),
    Signal(RunId, usize),
    Resume,
    Cancel,
    /// Waits until the run stops.
    Follow,
    /// Plans the run again, and a second one on its thread.
    Compete(Box<RunRequest>),
}

type Answer = OnceLock<Result<(), Error>>;

struct OpenRequest {
    request: Request,
    /// When it may next be made.
    due: Duration,
    /// The process that has it, and where that puts its answer.
    sent: Option<(usize, Arc<Answer>)>,
}

/// The person, for the length of one root.
struct Person {
    run: RunId,
    thread: ThreadId,
    start: RunRequest,
    open: Vec<OpenRequest>,
    messages: usize,
    decided: Vec<String>,
    has_cancelled: bool,
    /// When it next attends to a run that is parked.
    returns_at: Option<Duration>,
}

/// Up to three runs, each of which continues or forks the thread of the one before.
pub(super) fn converse(cluster: &mut Cluster<'_>) {
    let shared = &cluster.tree.shared;
    let (mut last, runs) = (None, shared.world().dice.u32(1..=3));
    for number in 0..runs {
        let mut person = Person::new(&mut shared.world(), number, last.as_ref());
        let began = shared.world().now;
        while person.act(cluster, &mut shared.world()) {
            if !cluster.step() {
                return;
            }
            let mut world = shared.world();
            let is_in_time = world.now < began + LONGEST_RUN;
            world.check(is_in_time, "a run comes to its end, and who waits for it hears so");
        }
        if shared.world().stored.find_run(&person.run).is_some() {
            last = Some(person.thread);
        }
        if shared.world().has_gone_back() {
            return;
        }
    }
    // A process that is still frozen gets its chance to do harm.
    let thawed = shared.world().processes.iter().map(|process| process.frozen_until).max().unwrap();
    while shared.world().now < thawed + RETRY_WAIT && cluster.step() {}
    super::sweep::close_requests(cluster);
}

impl Person {
    fn new(world: &mut World, number: u32, last: Option<&ThreadId>) -> Self {
        world.calls_left = world.dice.u32(2..9);
        world.process_faults_left = world.dice.u32(1..5);
        world.store_faults_left = world.dice.u32(1..20);
        let (run, new) = (RunId::from(format!("R{number}")), ThreadId::from(format!("T{number}")));
        let mut go = RunRequest::new(world.shape.nodes[0].prompt()).id(&run);
        if world.shape.has_workflows && world.one_in(6) {
            go = go.after(world.millis(200..1000));
        }
        let last = last.filter(|_| !world.shape.nodes[0].outline.is_workflow);
        let (thread, request) = match last {
            Some(last) if !world.one_in(3) => (last, go.continue_thread(last)),
            Some(last) if world.one_in(3) => {
                let go = go.fork_thread_at(last, world.dice.u32(1..8)).inexact(!world.one_in(3));
                (&new, go.new_thread(&new))
            }
            Some(last) => (&new, go.fork_thread(last).new_thread(&new)),
            None => (&new, go.new_thread(&new)),
        };
        let start = world.with_sandbox(request, last);
        world.trace(format_args!("* run {run} on {thread} after {last:?}"));
        let mut person = Self {
            run,
            thread: thread.clone(),
            start: start.clone(),
            open: Vec::new(),
            messages: 0,
            decided: Vec::new(),
            has_cancelled: false,
            returns_at: None,
        };
        person.ask(Request::Start(start.into()));
        person
    }

    fn ask(&mut self, request: Request) {
        self.has_cancelled |= matches!(request, Request::Cancel);
        self.open.push(OpenRequest { request, due: Duration::ZERO, sent: None });
    }

    /// False once the run has ended or was refused, and every request has its answer.
    fn act(&mut self, cluster: &Cluster<'_>, world: &mut World) -> bool {
        let run = world.stored.find_run(&self.run);
        let open_run = run.filter(|run| !world.stored.runs[*run].record.session.has_ended());
        if open_run.is_some() && world.back_up_or_go_back() {
            (self.decided, self.has_cancelled, self.returns_at) = (Vec::new(), false, None);
            self.ask(Request::Resume);
        }
        if let Some(run) = open_run.filter(|_| !self.has_cancelled) {
            match world.stored.runs[run].parked {
                Some(parked) => self.attend(world, run, parked),
                None => self.interfere(world, run),
            }
        }
        self.open.retain_mut(|open| !open.is_answered(world));
        for at in 0..self.open.len() {
            let OpenRequest { request, due, sent } = &self.open[at];
            if sent.is_none()
                && *due <= world.now
                && let Some(program) = cluster.any_program(world)
            {
                let (process, answer) = (program.process.number, Arc::new(OnceLock::new()));
                world.trace(format_args!("* asks p{process}: {request:?}"));
                world.processes[process].has_new_task = true;
                let (call, slot) = (self.call(program, request.clone()), Arc::clone(&answer));
                program.process.tokio.spawn(async move { slot.set(call.await) });
                self.open[at].sent = Some((process, answer));
            }
        }
        open_run.is_some() || !self.open.is_empty()
    }

    /// While the run works.
    fn interfere(&mut self, world: &mut World, run: usize) {
        self.returns_at = None;
        if world.one_in(world.odds.cancel) {
            self.ask(Request::Cancel);
        } else if self.messages < MOST_MESSAGES && world.one_in(world.odds.message) {
            self.messages += 1;
            match world.shape.nodes[0].outline.is_workflow {
                true => self.signal(world, self.run.clone()),
                false => self.ask(Request::Send(format!("message {run}.{}", self.messages))),
            }
        } else if world.one_in(100) {
            self.decide(world, run);
        } else if self.open.is_empty() && world.one_in(400) {
            let request = world.dice.choice([Request::Follow, Request::Resume]);
            self.ask(request.unwrap());
        }
    }

    /// Comes back to a parked run at once, around its deadline, or well after that.
    fn attend(&mut self, world: &mut World, run: usize, parked: Parked) {
        let Some(returns_at) = self.returns_at else {
            let deadline = world.stored.runs[run].record.session.next_wake().map(since_start);
            self.returns_at = Some(match (deadline, world.dice.u8(..6)) {
                (Some(deadline), 0) => deadline + world.millis(0..200) - RETRY_WAIT,
                (Some(_), 1) => Duration::MAX,
                _ => world.now + world.millis(0..100),
            });
            if world.one_in(3) && !world.shape.nodes[0].outline.is_workflow {
                self.ask(Request::Compete(self.start.clone().into()));
            }
            return;
        };
        if world.now < returns_at || !self.open.is_empty() {
            return;
        }
        self.returns_at = None;
        if world.one_in(12) {
            self.ask(Request::Cancel);
        } else if parked == Parked::Stalled {
            while world.shape.has_workflows && self.decide(world, run) {}
            self.ask(Request::Resume);
        } else {
            while self.decide(world, run) && world.dice.bool() {}
        }
    }

    /// Decides one of the root's items. False if all are decided.
    fn decide(&mut self, world: &mut World, run: usize) -> bool {
        let is_open = |item: &&PendingItem| {
            !self.decided.contains(&item.id) && item.kind != PendingKind::Sleep
        };
        let open = world.stored.runs[run].record.session.items().filter(is_open);
        let open = Vec::from_iter(open.cloned());
        let Some(item) = world.dice.choice(open) else { return false };
        let decision = match item.kind {
            _ if world.one_in(4) => Verdict::Deny(String::new()),
            PendingKind::Approval | PendingKind::SignIn | PendingKind::Visit => Verdict::Approve,
            // The next signal is for this item too, if a step beside it takes this one.
            PendingKind::Signal => {
                self.signal(world, item.run_id);
                return false;
            }
            PendingKind::Outcome | PendingKind::Sleep => Verdict::Deny(String::new()),
            PendingKind::Form => Verdict::Answer("{}".to_owned()),
            PendingKind::Answer => Verdict::Answer("Yes.".to_owned()),
        };
        self.decided.push(item.id.clone());
        self.ask(Request::Decide(item.id, decision));
        true
    }

    fn signal(&mut self, world: &mut World, run: RunId) {
        self.ask(Request::Signal(run.clone(), world.signals.len()));
        world.signals.push(run);
    }

    fn call(&self, program: &Program, request: Request) -> BoxFuture<'static, Result<(), Error>> {
        let (runtime, run, thread) =
            (program.runtime.clone(), self.run.clone(), self.thread.clone());
        let (registries, store) = (Arc::clone(&program.registries), Arc::clone(&program.store));
        async move {
            match request {
                Request::Start(request) => runtime.start_named("A", *request).await.map(drop),
                Request::Send(text) => {
                    runtime.send(run, RunRequest::new(&text).message_id(&text)).await.map(drop)
                }
                Request::Decide(item, decision) => match decision {
                    Verdict::Approve => runtime.approve(run, &item).await.map(drop),
                    Verdict::Deny(reason) => runtime.deny(run, &item, &reason).await.map(drop),
                    Verdict::Answer(text) => runtime.answer(run, &item, &text).await.map(drop),
                    Verdict::TimeUp => unreachable!("no person decides that"),
                },
                Request::Signal(run, value) => runtime.signal(run, SIGNAL, &value).await.map(drop),
                Request::Resume => runtime.resume(run).await.map(drop),
                Request::Cancel => runtime.cancel(run).await.map(drop),
                Request::Follow => runtime.follow(run).await?.outcome().await.map(drop),
                Request::Compete(again) => {
                    let namespace = &"".into();
                    let plan = |request| {
                        request::plan(
                            &registries,
                            &*store,
                            namespace,
                            "A",
                            request,
                            Planner::Caller,
                        )
                    };
                    let second = RunRequest::new("Me too.").id("second").continue_thread(thread);
                    let (second, again) = (plan(&second).await, plan(&again).await);
                    check_is_held(&store.shared, &run, &second, &again);
                    Ok(())
                }
            }
        }
        .boxed()
    }
}

impl OpenRequest {
    fn is_answered(&mut self, world: &mut World) -> bool {
        let Some((process, answer)) = &self.sent else { return false };
        match answer.get() {
            None if !world.processes[*process].is_dead => return false,
            None => {}
            Some(Err(Error::Store(error))) => {
                let is_injected = error.to_string() == "injected";
                world.check(is_injected, "no task of the library panics");
            }
            Some(answer) => {
                world.trace(format_args!("* hears {answer:?} to {:?}", self.request));
                return true;
            }
        }
        self.sent = None;
        self.due = world.now + RETRY_WAIT;
        false
    }
}

type Plan = Result<Planned, Error>;

fn check_is_held(shared: &Shared, run: &RunId, second: &Plan, again: &Plan) {
    let mut world = shared.world();
    let run = &world.stored.runs[world.stored.find_run(run).unwrap()];
    let is_refused = matches!(second, Err(Error::ThreadBusy { .. } | Error::Store(_)));
    let has_ended = run.record.session.has_ended();
    world.check(is_refused || has_ended, "a second run on a thread is refused");
    let is_same = matches!(again, Ok(Planned::Existing(_)) | Err(Error::Store(_)));
    world.check(is_same, "starting an id twice gives the same run");
}

impl World {
    fn with_sandbox(&mut self, mut request: RunRequest, last: Option<&ThreadId>) -> RunRequest {
        let Some(Ok(rule)) = self.shape.nodes[0].outline.rule() else { return request };
        let lends = match rule.lifecycle.start {
            SandboxSource::Agent(Mode::Inherit) => last.is_none(),
            SandboxSource::Agent(Mode::Fork) => self.one_in(3),
            _ => false,
        };
        if lends {
            request = request.sandbox(self.lend());
        }
        // A run that is given a kept sandbox may remove it, and must then take it off the list.
        if matches!(rule.lifecycle.start, SandboxSource::Agent(Mode::Continue)) {
            let kept = self.stored.kept.values().filter_map(|record| record.item.kept.sandbox_id());
            if let Some(id) = self.dice.choice(Vec::from_iter(kept)).filter(|_| self.dice.bool()) {
                request = request.sandbox(id);
            }
        }
        if rule.lifecycle.if_created == Shutdown::Snapshot && self.one_in(3) {
            request = request.base_snapshot();
        }
        request
    }
}
