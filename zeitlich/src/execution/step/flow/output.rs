//! Collecting what one run of a workflow's code adds to its thread and tells its session.

use serde_json::Value;

use crate::agent::ledger::own;
use crate::execution::registry::Registered;
use crate::execution::replay::Replay;
use crate::execution::step::{Finished, Scope, reply, result, subagent};
use crate::session::{CallRef, Decided, PlannedCall, StepResult};
use crate::store::Write;
use crate::tool::{ToolError, ToolOutput};
use crate::types::message::{AssistantMessage, Message, Part, ToolCall, ToolResult, WORKFLOW};
use crate::types::{Access, EventKind, Failure, PendingItem, PendingKind};
use crate::util::time::{duration, time, timestamp};

/// The positions of its messages are not known yet. The session places them.
pub(super) struct Output<'a> {
    pub(super) scope: &'a Scope,
    agent: &'a Registered,
    pub(super) replay: &'a Replay,
    pub(super) decided: Decided,
    parts: Vec<Part>,
    results: Vec<Write>,
}

impl<'a> Output<'a> {
    pub(super) fn new(scope: &'a Scope, agent: &'a Registered, replay: &'a Replay) -> Self {
        let (decided, parts, results) = Default::default();
        Self { scope, agent, replay, decided, parts, results }
    }

    pub(super) fn begin(&mut self, call: ToolCall) {
        let at = CallRef { reply: 0, index: self.parts.len() as u32 };
        let value = |json: Value| Ok(ToolOutput::text(json.to_string()).of_json());
        match &*call.name {
            own::NOW => self.answer(&call, value(timestamp(self.scope.now()).into())),
            own::RANDOM => self.answer(&call, value(random().into())),
            own::RACE => self.answer(&call, value(Value::Null)),
            own::SLEEP | own::SIGNAL => {
                self.scope.emit(|| EventKind::ToolStarted { call: call.clone() });
                self.decided.waits.push((at, self.item(&call, self.replay.calls + at.index)));
            }
            _ => match self.plan(&call, at) {
                Ok(planned) => self.decided.calls.push(planned),
                Err(error) => self.answer(&call, Err(error)),
            },
        }
        self.parts.push(Part::Call(call));
    }

    fn plan(&self, call: &ToolCall, at: CallRef) -> Result<PlannedCall, ToolError> {
        let Self { scope, agent, replay, .. } = *self;
        if call.name != own::ADOPT {
            return match agent.tool(&call.name) {
                Some((spec, _)) => Ok(reply::plan_tool(spec, call, at)),
                None => scope.inspect(|it| subagent::plan(scope, agent, &[], it, call, at)),
            };
        }
        let arguments = arguments(call);
        let child = arguments["step"].as_str().unwrap_or_default();
        let place =
            replay.places.get(child).ok_or(format!("there is no step `{child}` to adopt from"))?;
        let (sandbox, state, adopts) = (Access::Write, Access::None, Some(place.call));
        Ok(PlannedCall { call: at, sandbox, state, was_valid: true, subagent: None, adopts })
    }

    fn item(&self, call: &ToolCall, number: u32) -> PendingItem {
        let (arguments, scope) = (arguments(call), self.scope);
        let (kind, name) = match arguments["signal"].as_str() {
            Some(signal) => (PendingKind::Signal, signal),
            None => (PendingKind::Sleep, &*call.id),
        };
        let wait = arguments["ms"].as_i64().or(arguments["within_ms"].as_i64());
        let deadline = wait.and_then(|wait| scope.now().checked_add(duration(wait)));
        PendingItem {
            arguments: call.arguments().to_owned(),
            deadline: deadline.or(arguments["until_ms"].as_i64().map(time)),
            ..scope.item(wait_id(scope, number), kind, name)
        }
    }

    pub(super) fn answer(&mut self, call: &ToolCall, outcome: Result<ToolOutput, ToolError>) {
        self.store(call, result::of_outcome(self.scope, call, outcome));
    }

    pub(super) fn store(&mut self, call: &ToolCall, result: ToolResult) {
        self.decided.is_due = true;
        self.results.push(result::store(self.scope, CallRef { reply: 0, index: 0 }, call, result));
    }

    pub(super) fn complete(mut self, json: &str) -> Finished {
        self.scope.emit(|| EventKind::Text(json.to_owned()));
        self.parts.push(Part::Text(json.to_owned()));
        self.decided.end = Some(Ok(()));
        self.finish()
    }

    pub(super) fn fail(mut self, failure: Failure) -> Finished {
        self.decided.end = Some(Err(failure));
        self.finish()
    }

    pub(super) fn finish(self) -> Finished {
        let parts = Some(self.parts).filter(|parts| !parts.is_empty());
        let message = parts.map(|parts| Message::Assistant(AssistantMessage::new(WORKFLOW, parts)));
        let writes =
            message.map(|it| Write::Message(0, it)).into_iter().chain(self.results).collect();
        Finished { result: StepResult::Decided(Box::new(self.decided)), writes }
    }
}

pub(super) fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(call.arguments()).unwrap_or_default()
}

/// The id of the item of the wait that is the thread's call of this number.
pub(super) fn wait_id(scope: &Scope, number: u32) -> String {
    scope.item_id(format_args!("w{number}"))
}

/// A UUID has some fixed bits in each half, and none in the same place in both.
fn random() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}
