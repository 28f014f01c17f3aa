//! Tools that check whether they may run, and what they find.

use serde_json::json;

use super::model::{Call, number};
use super::tree::Node;
use super::world::{Shared, World};
use crate::sandbox::Features;
use crate::tool::wait::Wait;
use crate::tool::{
    Access, Arguments, CallContext, Effect, Needs, Tool, ToolError, ToolOutput, ToolSpec,
};
use crate::types::PendingKind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Must not run twice.
    Charge,
    Idempotent,
    Gated,
    Question,
    /// Makes its call wait three times, and then has an effect that must not happen twice.
    Dialogue,
    /// Adds its number to the state.
    Count,
    Read,
    /// Adds its number to the sandbox.
    Write,
    /// Starts a job.
    Job,
}

impl Kind {
    pub(super) fn of(node: &Node) -> &'static [Self] {
        use Kind::*;
        let all = &[Charge, Idempotent, Gated, Question, Dialogue, Count, Read, Write, Job];
        if node.outline.sandbox.is_some() { all } else { &all[..6] }
    }

    pub(super) fn name(self) -> &'static str {
        ["charge", "idempotent", "gated", "question", "dialogue", "count", "read", "write", "job"]
            [self as usize]
    }

    pub(super) fn may_repeat(self) -> bool {
        matches!(self, Self::Idempotent | Self::Question | Self::Read)
    }

    pub(super) fn is_ordered_with(self, other: Self) -> bool {
        use Kind::{Count, Job, Read, Write};
        matches!(
            (self, other),
            (Count | Job, Count | Job) | (Write | Job, Read | Write | Job) | (Read, Write | Job)
        )
    }
}

pub(super) struct Played(pub(super) Kind, pub(super) Shared);

impl Tool for Played {
    fn spec(&self) -> ToolSpec {
        let spec = ToolSpec::new(self.0.name(), "", json!({"type": "object"}));
        match self.0 {
            Kind::Charge | Kind::Dialogue => spec,
            Kind::Idempotent => spec.idempotent(),
            Kind::Gated => spec.approval(),
            Kind::Question => spec.by_caller(),
            Kind::Count => spec.needs(Needs::state(Access::Write)),
            Kind::Read => spec.needs(Needs::sandbox(Features::FILES, Access::Read)).idempotent(),
            Kind::Write => spec.needs(Needs::sandbox(Features::FILES, Access::Write)),
            Kind::Job => spec.needs(
                Needs::sandbox(Features::JOBS, Access::Write).and(Needs::state(Access::Write)),
            ),
        }
    }

    async fn call(&self, _: Arguments, context: &CallContext) -> Result<ToolOutput, ToolError> {
        let (Self(kind, shared), call) = (self, self.1.world().call_named(context.call_id()));
        let run = shared.world().calls[call].run;
        let output = shared.work(run, Some(call), |world| world.run_tool(*kind, context)).await?;
        if *kind == Kind::Job {
            super::jobs::start(context, call).await?;
        }
        Ok(output)
    }
}

impl World {
    fn run_tool(&mut self, kind: Kind, context: &CallContext) -> Result<ToolOutput, ToolError> {
        let (at, key) = (self.call_named(context.call_id()), context.idempotency_key());
        self.trace(format_args!("  {kind:?} c{at} runs in {:?}", context.sandbox));
        self.check_may_run(at, kind, key);
        self.check_has_not_lost(self.calls[at].run);
        if self.is_late() {
            self.meet("late-effect");
            self.calls[at].ran_late = true;
        } else {
            self.check_is_due(at, kind);
        }
        self.calls[at].key = Some(key.to_owned());
        if self.one_in(12) {
            return Err(ToolError::transient("own: busy"));
        }
        if kind == Kind::Dialogue {
            self.converse(context)?;
        }
        self.calls[at].had_effect = true;
        if kind == Kind::Count {
            let mut numbers: Vec<usize> = context.state()?;
            numbers.push(at);
            context.set_state(&numbers)?;
        }
        if let Some(sandbox) = &context.sandbox {
            let sandbox = number(sandbox.id().as_str());
            if !self.is_late() {
                self.check_files(self.calls[at].run, sandbox);
            }
            if kind == Kind::Write {
                self.things[sandbox].files.push(at);
            }
        }
        match self.dice.u8(..60) {
            0..4 => Err(ToolError::rewind("own: rejected")),
            4..8 => Err(ToolError::new("own: failed")),
            8..10 => Ok(ToolOutput::text("true").ending_run()),
            10 => std::panic::resume_unwind(Box::new(())),
            _ => Ok(ToolOutput::text("done")),
        }
    }

    /// Succeeds once the call has been through each of its waits.
    fn converse(&mut self, context: &CallContext) -> Result<(), ToolError> {
        const WAITS: [PendingKind; 3] =
            [PendingKind::SignIn, PendingKind::Form, PendingKind::Visit];

        let done = context.resumed.as_ref().map_or(0, |resumed| {
            let at = number(&resumed.progress);
            self.check(resumed.kind == WAITS[at], "a call goes on from its own wait");
            at + 1
        });
        let Some(&kind) = WAITS.get(done) else {
            self.meet("dialogue");
            return Ok(());
        };
        let wait = Wait { progress: Some(format!("w{done}")), ..Wait::new(kind, None) };
        Err(ToolError::with_effect(Effect::Wait(Box::new(wait)), "own: waits"))
    }

    /// What holds even in a late process.
    fn check_may_run(&mut self, at: usize, kind: Kind, key: &str) {
        let Call { had_effect, is_approved, .. } = self.calls[at];
        self.check(!had_effect || kind.may_repeat(), "a call has its effect at most once");
        self.check(is_approved || kind != Kind::Gated, "a gated call waits for its approval");
        let mut keys = self.calls.iter().map(|it| it.key.as_deref()).enumerate();
        let is_own = keys.all(|(of, it)| it.is_none_or(|it| (it == key) == (of == at)));
        self.check(is_own, "a call keeps its key, and shares it with no other");
    }

    fn check_is_due(&mut self, at: usize, kind: Kind) {
        let Call { first, succeeded, .. } = self.calls[at];
        self.check(succeeded.is_none(), "a call with a stored result does not run again");
        let holds_up = |earlier: &Call| {
            earlier.succeeded.is_none() && earlier.kind.is_some_and(|it| it.is_ordered_with(kind))
        };
        let is_next = !self.calls[first..at].iter().any(holds_up);
        self.check(is_next, "an ordered call waits for the earlier ones");
    }

    fn check_files(&mut self, run: usize, sandbox: usize) {
        let sandbox = &self.things[sandbox];
        let plan = self.stored.runs[run].record.session.plan().sandbox.as_ref();
        let has_checkpoint = plan.is_some_and(|it| it.lifecycle.checkpoint.is_some());
        let is_right = |(at, call): (usize, &Call)| match call.succeeded {
            _ if call.run != run || call.kind != Some(Kind::Write) => true,
            _ if call.is_rewound => {
                call.ran_late || !(has_checkpoint && sandbox.files.contains(&at))
            }
            Some(true) => sandbox.files.contains(&at),
            _ => true,
        };
        let is_whole = self.has_met("loss") || self.calls.iter().enumerate().all(is_right);
        let is_awake = !sandbox.is_paused || sandbox.was_changed_late;
        self.check(is_whole, "the files are those that the thread tells of");
        self.check(is_awake, "no call runs in a paused sandbox");
    }
}
