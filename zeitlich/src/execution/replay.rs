//! Running a workflow's code against its thread. Nothing here has an effect.
//!
//! The code gets one result at a time, in the thread's order, and runs as far as it can after each.
//! So where it stands depends on the thread alone, and not on the process or on timing.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::FutureExt;

use super::registry::Registered;
use crate::agent::code::Running;
use crate::agent::ledger::{Ask, Ledger, Stage, own};
use crate::session::CallRef;
use crate::types::message::{Message, ToolCall};
use crate::types::{Failure, FailureKind, FlowError, RunContext};

/// A run holds its whole thread in memory while it works.
pub(crate) const MAX_STEPS: u32 = 100_000;

/// Each commit writes them all.
pub(crate) const MAX_OPEN_STEPS: usize = 2000;

/// How often in a row the code may ask to be polled again without taking a step.
const MAX_IDLE_POLLS: u32 = 10_000;

const FOREIGN_AWAIT: &str = "the workflow awaits something that is not a step of its flow, which \
    would not survive a crash; move that into a `#[tool]` and use `flow.call`, or use `flow.sleep`";

pub(crate) struct Replay {
    pub(crate) ledger: Ledger,
    /// None once it has returned.
    code: Option<Running>,
    pub(crate) end: Option<Result<String, FlowError>>,
    woken: Arc<Woken>,
    /// How many messages it has read.
    read: u32,
    /// How many calls these hold.
    pub(crate) calls: u32,
    pub(crate) places: HashMap<String, Place>,
    /// The stored steps that have no result, by their numbers.
    pub(crate) open: BTreeMap<u32, OpenStep>,
    /// The step that each signal last went to, by the number of its inbox entry.
    signals: HashMap<u32, String>,
}

/// Where a step is in the thread.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) call: CallRef,
    /// How many calls came before it.
    number: u32,
    is_effect: bool,
    pub(crate) result: Option<u32>,
}

pub(crate) struct OpenStep {
    pub(crate) name: String,
    pub(crate) at: CallRef,
    pub(crate) is_wait: bool,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Replay {
    /// `thread` is whole, and starts with the input.
    pub(crate) fn new(agent: &Registered, run: Arc<RunContext>, thread: Vec<Message>) -> Self {
        let ledger = Ledger::new(agent.renamed());
        let input = serde_json::from_str(&thread.first().map(Message::text).unwrap_or_default());
        let code = agent.definition.code.as_ref().ok_or_else(|| "it is no workflow".to_owned());
        let code = code.and_then(|code| {
            (code.start)(ledger.clone(), run, &input.map_err(|why| why.to_string())?)
        });
        let code = code.map_err(|why| {
            let why = format_args!(
                "the stored input does not fit `{}` ({why}); go back to the earlier build, or have \
                 its type take it",
                agent.definition.outline.label
            );
            ledger.refuse(FailureKind::Misfit, why);
        });
        let mut replay = Self {
            ledger,
            // Tokio would otherwise have a busy task yield, which looks like a foreign await.
            code: code.ok().map(|code| tokio::task::unconstrained(code).boxed()),
            end: None,
            woken: Arc::default(),
            read: 0,
            calls: 0,
            places: HashMap::new(),
            open: BTreeMap::new(),
            signals: HashMap::new(),
        };
        replay.read(thread);
        replay
    }

    pub(crate) fn length(&self) -> usize {
        self.read as usize
    }

    /// Reads the next messages. False if one of them replaces a result that the code has had, so
    /// that this replay is of no more use.
    pub(crate) fn read(&mut self, messages: Vec<Message>) -> bool {
        let first = self.read;
        for message in &messages {
            match self.locate(message) {
                Some(old) if old < first => return false,
                // What the code did about the unknown outcome is rightly left behind.
                Some(old) => self.effects_after(old).iter().for_each(|it| self.ledger.retire(it)),
                None => {}
            }
        }
        if self.woken.0.load(Ordering::Relaxed) && self.code.is_some() {
            self.ledger.refuse(FailureKind::Program, FOREIGN_AWAIT);
        }
        if first == 0 {
            self.run_code();
        }
        for (position, message) in (first..).zip(messages) {
            if let Message::Tool(result) = message
                && self.places.get(&result.call_id).is_some_and(|it| it.result == Some(position))
            {
                self.signals.extend(result.signal.map(|entry| (entry, result.call_id.clone())));
                self.ledger.store_result(result);
                if self.woken.0.load(Ordering::Relaxed) {
                    self.run_code();
                }
            }
        }
        true
    }

    /// Notes where a message's calls or its result are. Gives the position of a result that no
    /// longer counts, since a person has settled its step.
    fn locate(&mut self, message: &Message) -> Option<u32> {
        let position = self.read;
        self.read += 1;
        match message {
            Message::User(_) => None,
            Message::Assistant(reply) => {
                let calls = (0..).zip(reply.calls());
                calls
                    .filter_map(|(index, call)| self.add(call, CallRef { reply: position, index }))
                    .min()
            }
            Message::Tool(result) => {
                let place = self.places.get_mut(&result.call_id)?;
                self.open.remove(&place.number);
                place.result.replace(position)
            }
        }
    }

    fn add(&mut self, call: &ToolCall, at: CallRef) -> Option<u32> {
        let (number, is_wait) = (self.calls, matches!(&*call.name, own::SLEEP | own::SIGNAL));
        self.calls += 1;
        self.ledger.store_call(call);
        self.open.insert(number, OpenStep { name: call.id.clone(), at, is_wait });
        let place = Place { call: at, number, is_effect: own::is_effect(&call.name), result: None };
        self.places.insert(call.id.clone(), place)?.result
    }

    /// The names of the effects that were begun after this position, in their order.
    pub(crate) fn effects_after(&self, position: u32) -> Vec<&str> {
        let later = self.places.iter().filter(|(_, it)| it.is_effect && it.call.reply > position);
        let in_order = BTreeMap::from_iter(later.map(|(name, it)| (it.number, name.as_str())));
        in_order.into_values().collect()
    }

    fn run_code(&mut self) {
        let (waker, mut idle_polls) = (Waker::from(Arc::clone(&self.woken)), 0);
        while let Some(code) = self.code.as_mut().filter(|_| self.ledger.mistake().is_none()) {
            let moves = self.ledger.moves();
            self.woken.0.store(false, Ordering::Relaxed);
            let poll = AssertUnwindSafe(|| code.poll_unpin(&mut Context::from_waker(&waker)));
            let (polled, is_woken) = (catch_unwind(poll), self.woken.0.load(Ordering::Relaxed));
            idle_polls = if self.ledger.moves() == moves { idle_polls + 1 } else { 0 };
            let mistake = match polled {
                Ok(Poll::Ready(end)) => {
                    (self.code, self.end) = (None, Some(end));
                    return;
                }
                Ok(Poll::Pending) if is_woken && idle_polls < MAX_IDLE_POLLS => continue,
                Ok(Poll::Pending) if !is_woken && self.ledger.awaits_a_step() => return,
                Ok(Poll::Pending) => FOREIGN_AWAIT,
                Err(_) => "the workflow's code panicked; see the program's output",
            };
            self.ledger.refuse(FailureKind::Program, mistake);
        }
    }

    /// Whether the signal of this inbox entry has gone to a step, and if so, how far that has come.
    pub(crate) fn taker_of(&self, entry: u32) -> Option<Stage> {
        self.signals.get(&entry).map(|step| self.ledger.stage(step))
    }

    /// How many signals have gone to a step.
    pub(crate) fn signals_taken(&self) -> usize {
        self.signals.len()
    }

    /// The steps to begin, or why this build cannot go on with the run.
    pub(crate) fn new_steps(&self, agent: &Registered) -> Result<Vec<Ask>, Failure> {
        if let Some(mistake) = self.ledger.mistake() {
            return Err(mistake);
        }
        let (new, unreached) = (self.ledger.new_steps(), self.ledger.unreached());
        for Ask { call, may_differ, .. } in new.iter().filter(|it| own::is_effect(&it.call.name)) {
            let (name, callee) = (&call.id, self.ledger.callee(call));
            if !agent.callables().any(|it| it == callee) {
                let message = format_args!(
                    "the step `{name}` calls `{callee}`, which `{}` does not name in its own body; \
                     list it in `#[workflow(tools = [...])]`, or in `subagents`",
                    agent.definition.outline.label
                );
                return Err(Failure::new(FailureKind::Program, message));
            }
            if let Some(old) =
                unreached.iter().find(|old| !may_differ && self.ledger.is_same(old, call))
            {
                let message = format_args!(
                    "the new step `{name}` would repeat the step `{0}`, which the code has not \
                     reached; keep the name `{0}`, or call `flow.retire(\"{0}\")` first to do both",
                    old.id
                );
                return Err(Failure::new(FailureKind::Misfit, message));
            }
        }
        Ok(new)
    }

    /// The finished effects that the code no longer reaches.
    pub(crate) fn left_behind(&self, agent: &Registered, new: &[Ask]) -> Vec<ToolCall> {
        let is_finished =
            |old: &ToolCall| self.places.get(&old.id).is_some_and(|it| it.result.is_some());
        let unreached = self.ledger.unreached().into_iter();
        unreached.filter(|old| is_finished(old) && self.is_lost(agent, new, old)).collect()
    }

    /// The open steps that the code no longer reaches, and has not retired.
    pub(crate) fn left_open(&self, agent: &Registered, new: &[Ask]) -> Vec<ToolCall> {
        let names = self.open.values().map(|step| step.name.as_str());
        names
            .filter(|name| self.ledger.stage(name) == Stage::Unreached)
            .filter(|name| !self.ledger.is_given_up(name))
            .filter_map(|name| self.ledger.stored(name))
            .filter(|old| self.is_lost(agent, new, old))
            .collect()
    }

    /// Past a `new` step the code cannot be tried. So an unreached step is then lost only if a new
    /// one may stand for it, or its callee is gone.
    fn is_lost(&self, agent: &Registered, new: &[Ask], old: &ToolCall) -> bool {
        let callee = self.ledger.callee(old);
        new.is_empty()
            || new.iter().any(|ask| self.ledger.callee(&ask.call) == callee)
            || own::is_effect(&callee) && !agent.callables().any(|it| it == callee)
    }
}
