//! What holds in every run, whatever order its results, decisions, crashes and cancels come in.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;
use crate::session::{HookPoint, KeptCall};

const SEEDS: u64 = 300;
const MOST_ROUNDS: usize = 2000;

#[test]
fn every_run_keeps_its_promises_and_ends() {
    let mut stops = BTreeSet::new();
    for seed in 0..SEEDS {
        println!("seed {seed}");
        stops.extend(Game::new(seed).play());
    }
    let all = ["cancelled", "completed", "failed", "max_turns", "stalled", "waiting_for_input"];
    assert_eq!(stops, all.into(), "the games no longer reach every stop");
}

struct Game {
    random: Rng,
    driver: Driver,
    /// Gets the same inputs, and is never stored.
    twin: Session,
    under_way: BTreeMap<StepId, Start>,
    /// The calls that have no result, by the position that it will have.
    open_calls: BTreeMap<u32, PlannedCall>,
    /// Those of them that are set aside or withdrawn, and so hold up no request.
    excused: BTreeSet<u32>,
    undelivered: usize,
    billed: Usage,
    end_hooks: BTreeSet<StepId>,
}

impl Game {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let driver = Driver::new(Plan { has_hooks: random.bool(), ..plan() });
        Self {
            random,
            twin: driver.session.clone(),
            driver,
            under_way: BTreeMap::new(),
            open_calls: BTreeMap::new(),
            excused: BTreeSet::new(),
            undelivered: 0,
            billed: Usage::default(),
            end_hooks: BTreeSet::new(),
        }
    }

    /// Returns the reasons for which the run stopped on its way.
    fn play(mut self) -> Vec<&'static str> {
        let mut stops = Vec::new();
        for _ in 0..MOST_ROUNDS {
            self.driver.now += self.random.u64(..10);
            let (inputs, inbox) = (self.inputs(), self.inbox());
            self.round(inputs, &inbox);
            self.check();
            stops.extend(self.driver.session.stop_reason().map(|exit| exit.reason()));
            if self.driver.session.has_ended() {
                assert_eq!(self.awaited_calls().count(), 0, "{:?} have no result", self.open_calls);
                assert_eq!(self.undelivered, 0, "a message was lost");
                return stops;
            }
        }
        panic!("it never ends: {:#?}", self.driver.session);
    }

    fn inputs(&mut self) -> Vec<Input> {
        let step = self.random.choice(Vec::from_iter(self.under_way.keys().copied()));
        match (self.random.u8(..100), step) {
            (0, _) => vec![Input::Cancel],
            (1..=5, _) => {
                self.under_way.clear();
                vec![Input::Interrupted]
            }
            (6..=15, _) | (_, None) => vec![Input::Retry],
            (_, Some(step)) => {
                let start = self.under_way.remove(&step).unwrap();
                let result = self.result_of(&start);
                // A last result may come twice.
                let is_last = !matches!(result, StepResult::Waits(_) | StepResult::Failed { .. });
                let times = if is_last { self.random.usize(1..=2) } else { 1 };
                vec![Input::Done(step, result); times]
            }
        }
    }

    fn inbox(&mut self) -> Vec<InboxEntry> {
        let session = &self.driver.session;
        match (self.random.u8(..40), session.items().next()) {
            (0, _) if session.inbox_is_open() => {
                self.undelivered += 1;
                vec![message()]
            }
            (1..=8, Some(item)) => vec![approval(&item.id)],
            _ => Vec::new(),
        }
    }

    fn result_of(&mut self, start: &Start) -> StepResult {
        let may_wait = start.decided.is_empty() && !start.cancelled;
        match (&start.step, self.random.u8(..10)) {
            (Step::Model { .. } | Step::Tool { .. }, 0) => outage(),
            (Step::Model { position, set_aside, .. }, _) if !set_aside.is_empty() => {
                self.billed += Usage::new(10, 5);
                reply(self.keep(*position, set_aside))
            }
            (Step::SetAside(calls), _) => {
                self.excused.extend(calls.iter().map(|call| call.result_position()));
                StepResult::Done
            }
            (Step::Model { position, .. }, roll) => {
                self.billed += Usage::new(10, 5);
                if roll < 4 { reply(Next::Complete) } else { reply_with(self.calls(*position)) }
            }
            (Step::Tool { .. } | Step::Subagent(_), 1..=3) if may_wait => {
                let deadline = self.random.bool().then_some(self.driver.now + 30);
                StepResult::Waits(vec![item(&start.id.to_string(), deadline)])
            }
            (Step::Tool { call, .. }, _) => {
                self.call_ended(*call);
                answered()
            }
            (Step::Subagent(step), _) => {
                self.call_ended(step.call);
                child_ended()
            }
            (Step::Abandon(calls), _) => {
                for call in calls {
                    self.call_ended(*call);
                }
                StepResult::Done
            }
            (Step::Deliver { .. }, _) => {
                self.undelivered -= 1;
                StepResult::Done
            }
            (Step::Hooks { position, .. }, _) => {
                StepResult::Hooked { length: *position, rewritten: false, only_read: true }
            }
            _ => StepResult::Done,
        }
    }

    fn calls(&mut self, reply: u32) -> Vec<PlannedCall> {
        let mut calls = Vec::new();
        for index in 0..self.random.u32(1..6) {
            let kind = match self.random.choice([Access::None, Access::Read, Access::Write]) {
                Some(access) if self.random.bool() => tool(index, access),
                _ => subagent(index),
            };
            let planned = PlannedCall { call: CallRef { reply, index }, ..kind };
            self.open_calls.insert(planned.call.result_position(), planned.clone());
            calls.push(planned);
        }
        calls
    }

    /// A reply that withdraws some of the calls, and has the others again.
    fn keep(&mut self, reply: u32, set_aside: &[CallRef]) -> Next {
        let mut kept = Vec::new();
        for (index, &was) in (0..).zip(set_aside) {
            if self.random.bool() {
                let is = CallRef { reply, index };
                let planned = self.open_calls.remove(&was.result_position()).unwrap();
                self.open_calls.insert(is.result_position(), PlannedCall { call: is, ..planned });
                kept.push(KeptCall { was, is, id: index.to_string() });
            }
        }
        Next::KeptWaiting { count: set_aside.len().try_into().unwrap(), planned: Vec::new(), kept }
    }

    fn awaited_calls(&self) -> impl Iterator<Item = (&u32, &PlannedCall)> {
        self.open_calls.iter().filter(|(position, _)| !self.excused.contains(position))
    }

    fn call_ended(&mut self, call: CallRef) {
        assert!(self.open_calls.remove(&call.result_position()).is_some(), "{call:?} ended twice");
    }

    fn round(&mut self, inputs: Vec<Input>, inbox: &[InboxEntry]) {
        let expected = self.driver.tell(&mut self.twin, inputs.clone(), inbox);
        let commands = self.driver.round_with(inputs, inbox);
        assert_eq!(format!("{commands:?}"), format!("{expected:?}"), "storing it changed it");
        for command in commands {
            match command {
                Command::Start(start) => self.started(start),
                Command::Cancel(id) | Command::Forward(Start { id, .. }) => {
                    assert!(self.under_way.contains_key(&id), "{id} is not under way");
                }
            }
        }
    }

    fn started(&mut self, start: Start) {
        match &start.step {
            Step::Model { .. } => {
                assert_eq!(self.awaited_calls().count(), 0, "a call lacks its result")
            }
            Step::Tool { call, .. } => {
                let own = self.open_calls[&call.result_position()].state;
                let mut earlier =
                    self.awaited_calls().filter(|(at, _)| **at < call.result_position());
                assert!(
                    start.cancelled || !earlier.any(|(_, other)| other.state.conflicts_with(own))
                );
            }
            Step::Hooks { points, .. } if matches!(points[..], [HookPoint::End(_)]) => {
                self.end_hooks.insert(start.id);
            }
            _ => {}
        }
        assert!(self.under_way.insert(start.id, start).is_none(), "it started a step twice");
    }

    fn check(&self) {
        let session = &self.driver.session;
        assert_eq!(session.stop_reason().is_some(), self.under_way.is_empty(), "{session:#?}");
        assert_eq!(session.usage(), self.billed);
        assert!(self.end_hooks.len() <= 1);
        let children = self.under_way.values().filter(|it| matches!(it.step, Step::Subagent(_)));
        assert!(children.count() <= session.plan().parallel_subagents);
        for deadline in session.items().filter_map(|item| item.deadline) {
            assert!(session.next_wake().is_some_and(|wake| wake <= deadline), "it oversleeps");
        }
    }
}
