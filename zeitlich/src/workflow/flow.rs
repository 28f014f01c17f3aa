//! The steps that a workflow can take.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Workflow;
use super::step::{Signal, Step};
use crate::agent::ledger::{Ledger, own};
use crate::agent::{Subagent, subagent_tool};
use crate::tool::Call;
use crate::tool::call::{CallArguments, StepValue};
use crate::types::RunContext;
use crate::util::lossless;
use crate::util::time::{millis, time, timestamp};

/// How a workflow reaches the world, and the only thing that it may await.
///
/// Each step has a name that no other step of the run has. Its result is stored under that name.
/// After a crash or a wait the function runs again from its start, and each stored step gives its
/// result at once.
pub struct Flow {
    pub(super) ledger: Ledger,
    pub(super) run: Arc<RunContext>,
}

impl Flow {
    /// The run's id, namespace, labels and context.
    pub fn run(&self) -> &RunContext {
        &self.run
    }

    /// Calls a tool, as in `flow.call("pay", pay::with(cents))`.
    ///
    /// The call is made at most once, unless the tool is `idempotent`. It waits for approval and is
    /// retried as it would be for an agent.
    pub fn call<R: StepValue, A: CallArguments>(
        &self,
        name: impl AsRef<str>,
        call: Call<R, A>,
    ) -> Step<'_, R> {
        let mut arguments = Map::new();
        let arguments = call.arguments.write(&mut arguments).map(|()| arguments.into());
        Step::new(&self.ledger, name.as_ref(), call.tool, arguments)
    }

    /// Runs an agent or a subagent as a child run, and gives its `output` or else its text. It takes
    /// its `input`, or else a prompt.
    pub fn agent<A>(&self, name: impl AsRef<str>, input: &A::Input) -> Step<'_, A::Answer>
    where
        A: Subagent<Input: Serialize, Answer: StepValue>,
    {
        let key = if A::OUTLINE.input.is_some() { "input" } else { "prompt" };
        let arguments = serde_json::to_value(input)
            .map(|input| json!({"subagent": A::OUTLINE.name, key: input}))
            .map_err(|why| format!("the input cannot be written as JSON: {why}"));
        Step::new(&self.ledger, name.as_ref(), subagent_tool::NAME, arguments)
    }

    /// Runs another workflow as a child run. One without an input takes `&()`.
    pub fn workflow<W>(&self, name: impl AsRef<str>, input: &W::Input) -> Step<'_, W::Answer>
    where
        W: Workflow<Input: Serialize, Answer: StepValue>,
    {
        self.agent::<W>(name, input)
    }

    /// Waits for a [signal](crate::Runtime::signal) of this name, or takes one that came earlier.
    pub fn signal<T: StepValue>(&self, name: impl AsRef<str>) -> Signal<'_, T> {
        Signal::new(&self.ledger, name.as_ref(), name.as_ref())
    }

    /// Waits for this long. The run holds no task and no memory meanwhile.
    pub fn sleep(&self, name: impl AsRef<str>, wait: Duration) -> Step<'_, ()> {
        self.own(name.as_ref(), own::SLEEP, json!({"ms": millis(wait)}))
    }

    /// Waits until this time.
    pub fn sleep_until(&self, name: impl AsRef<str>, time: SystemTime) -> Step<'_, ()> {
        self.own(name.as_ref(), own::SLEEP, json!({"until_ms": timestamp(time)}))
    }

    /// The time at which the step was first taken, to the millisecond.
    pub fn now(&self, name: impl AsRef<str>) -> Step<'_, SystemTime> {
        let step = self.own::<i64>(name.as_ref(), own::NOW, json!({}));
        step.read_with(|json| lossless::parse(json).map(time))
    }

    /// A random number, which is drawn once. Seed a generator with it to get more.
    pub fn random(&self, name: impl AsRef<str>) -> Step<'_, u64> {
        self.own(name.as_ref(), own::RANDOM, json!({}))
    }

    /// Goes on in the sandbox that the child of the step `child` has left. The workflow's earlier
    /// sandbox is destroyed, and so are its other forks.
    ///
    /// That child needs a sandbox with `source: inherit`, `continuation: fork` and
    /// `shutdown: keep_until_parent_close` or `pause_until_parent_close`.
    pub fn adopt(&self, name: impl AsRef<str>, child: impl AsRef<str>) -> Step<'_, ()> {
        self.own(name.as_ref(), own::ADOPT, json!({"step": child.as_ref()}))
    }

    /// Says that the code no longer has the step of this name, on purpose. A
    /// [check](crate::Runtime::check) then passes the runs that have taken it.
    pub fn retire(&self, name: impl AsRef<str>) {
        self.ledger.retire(name.as_ref());
    }

    pub(super) fn own<T: StepValue>(
        &self,
        name: &str,
        callee: &str,
        arguments: Value,
    ) -> Step<'_, T> {
        Step::new(&self.ledger, name, callee, Ok(arguments))
    }
}

impl fmt::Debug for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Flow").field("run_id", &self.run.run_id).finish_non_exhaustive()
    }
}
