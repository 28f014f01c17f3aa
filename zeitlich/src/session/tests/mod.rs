//! The session alone: no store, no engine and no clock.

mod calls;
mod random;
mod stored;
mod timers;
mod turns;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{
    CallRef, Command, Input, Next, Overrun, Plan, PlannedCall, Session, Start, Step, StepId,
    StepResult, SubagentCall, Tick, Version1Times,
};
use crate::types::Verdict;
use crate::types::inbox::InboxEntry;
use crate::types::{Access, Exit, Failure, FailureKind, PendingItem, PendingKind, Usage};

const STALL_WAIT: u64 = 1000;

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn at(time: u64) -> SystemTime {
    UNIX_EPOCH + seconds(time)
}

fn plan() -> Plan {
    Plan {
        version: Plan::VERSION,
        agent: "Agent".to_owned(),
        thread: "thread".into(),
        first_position: 0,
        max_turns: 3,
        depth: 0,
        parallel_subagents: 2,
        has_hooks: false,
        is_workflow: false,
        has_hooks_on_calls: false,
        sandbox: None,
    }
}

/// As the next process finds it.
fn stored_and_read(session: &Session) -> Session {
    let json = serde_json::to_string(session).unwrap();
    Session::parse(&json, Version1Times::default()).unwrap().unwrap()
}

/// Takes a session through its rounds, and stores it after each.
struct Driver {
    session: Session,
    /// In seconds.
    now: u64,
    time_limit: Option<Duration>,
}

impl Driver {
    fn new(plan: Plan) -> Self {
        Self { session: Session::new(plan, false), now: 0, time_limit: None }
    }

    /// One that has stored its prompt, and the step in which it asks its model.
    fn asking(plan: Plan) -> (Self, StepId) {
        let mut driver = Self::new(plan);
        let [begin] = starts(driver.round([]));
        let [model] = starts(driver.finish(begin.id, StepResult::Done));
        assert!(matches!(model.step, Step::Model { turn: 1, .. }), "{model:?}");
        (driver, model.id)
    }

    /// One whose model has made these calls, and the steps that start at once.
    fn calling<const N: usize>(plan: Plan, calls: Vec<PlannedCall>) -> (Self, [StepId; N]) {
        let (mut driver, model) = Self::asking(plan);
        let started = starts(driver.finish(model, reply_with(calls)));
        (driver, started.map(|start| start.id))
    }

    fn round(&mut self, inputs: impl IntoIterator<Item = Input>) -> Vec<Command> {
        self.round_with(inputs, &[])
    }

    fn round_with(
        &mut self,
        inputs: impl IntoIterator<Item = Input>,
        inbox: &[InboxEntry],
    ) -> Vec<Command> {
        let mut session = stored_and_read(&self.session);
        let commands = self.tell(&mut session, inputs, inbox);
        self.session = session;
        commands
    }

    /// One round of `session`, at this driver's time.
    fn tell(
        &self,
        session: &mut Session,
        inputs: impl IntoIterator<Item = Input>,
        inbox: &[InboxEntry],
    ) -> Vec<Command> {
        let (now, time_limit) = (at(self.now), self.time_limit);
        session.handle(Input::Tick(Tick { now, stall_wait: seconds(STALL_WAIT), time_limit }));
        for input in inputs {
            session.handle(input);
        }
        for entry in inbox {
            session.read(entry);
        }
        session.poll()
    }

    fn finish(&mut self, step: StepId, result: StepResult) -> Vec<Command> {
        self.round([Input::Done(step, result)])
    }

    /// Ends the step that `commands` start, which must be the last.
    #[track_caller]
    fn close(&mut self, commands: Vec<Command>) -> Exit {
        let [close] = starts(commands);
        assert!(matches!(close.step, Step::Close { .. }), "{close:?}");
        assert!(self.finish(close.id, StepResult::Done).is_empty() && self.session.has_ended());
        self.session.stop_reason().unwrap()
    }
}

#[track_caller]
fn starts<const N: usize>(commands: Vec<Command>) -> [Start; N] {
    let start = |command| match command {
        Command::Start(start) => start,
        other => panic!("{other:?} starts nothing"),
    };
    Vec::from_iter(commands.into_iter().map(start)).try_into().unwrap()
}

fn reply(next: Next) -> StepResult {
    StepResult::Replied {
        usage: Usage::new(10, 5),
        stored: true,
        next,
        overrun: Overrun::default(),
    }
}

fn reply_with(planned: Vec<PlannedCall>) -> StepResult {
    reply(Next::Calls { count: planned.len().try_into().unwrap(), planned })
}

/// A call in the first reply.
fn tool(index: u32, state: Access) -> PlannedCall {
    PlannedCall {
        adopts: None,
        call: CallRef { reply: 1, index },
        sandbox: Access::None,
        state,
        was_valid: true,
        subagent: None,
    }
}

fn subagent(index: u32) -> PlannedCall {
    let subagent = SubagentCall {
        former_names: Vec::new(),
        name: "Helper".to_owned(),
        start: None,
        thread: None,
        in_place: false,
        checked: true,
        prompt: None,
    };
    PlannedCall { subagent: Some(subagent), ..tool(index, Access::None) }
}

fn answered() -> StepResult {
    StepResult::Answered { usage: Usage::default(), then: None }
}

fn child_ended() -> StepResult {
    StepResult::ChildEnded { usage: Usage::default(), for_parent: Box::default(), then: None }
}

fn failure() -> Failure {
    Failure::new(FailureKind::Model, "an outage")
}

/// A failure that a person can mend.
fn outage() -> StepResult {
    StepResult::Failed { failure: failure(), recoverable: true, usage: Usage::default() }
}

fn item(id: &str, deadline: Option<u64>) -> PendingItem {
    PendingItem {
        id: id.to_owned(),
        kind: PendingKind::Approval,
        run_id: "run".into(),
        agent: "Agent".to_owned(),
        tool: "pay".to_owned(),
        arguments: "{}".to_owned(),
        reason: None,
        url: None,
        form: None,
        progress: None,
        call_id: None,
        deadline: deadline.map(at),
    }
}

fn approval(item: &str) -> InboxEntry {
    InboxEntry::Decision {
        item: item.to_owned(),
        verdict: Verdict::Approve,
        details: Box::default(),
    }
}

fn message() -> InboxEntry {
    InboxEntry::Message { id: "message".to_owned(), content: Vec::new() }
}
