//! Tells the workflow what is due, under the names and limits that Temporal should show and keep.

use std::time::Duration;

use super::StepLimits;
use super::protocol::{
    self, Action, ActivityInput, ActivityOutput, DueStep, Stopped, Wake, WorkflowLimits,
};
use super::run::ActivityRun;
use crate::error::Error;
use crate::session::origin::Origin;
use crate::session::{ProviderRef, ResourceKind, Start, Step};
use crate::types::{Activity, Exit};
use crate::util::text::keep_ends;
use crate::util::time::{millis, timestamp};

/// Temporal refuses timers of centuries. After this long the run just asks again.
const LONGEST_TIMER: Duration = Duration::from_secs(10 * 365 * 86_400);
const RESULT_BYTES: usize = 16_000;
/// The most steps in one output, which keeps the commands of one workflow task small. The workflow
/// asks again when it runs out.
const MAX_DUE: usize = 256;
/// What an attempt gets beyond its tool's own time-out, so that the tool's comes first.
const TOOL_MARGIN: Duration = Duration::from_secs(60);

impl ActivityRun<'_> {
    pub(super) async fn output(&mut self, input: &ActivityInput) -> Result<ActivityOutput, Error> {
        let known = input.known;
        let steps: Vec<_> = self.state.session.under_way().collect();
        let (new, old): (Vec<_>, Vec<_>) = steps.iter().partition(|start| start.id >= known);
        let listed = new.into_iter().chain(old.into_iter().filter(|start| has_waited(start)));
        let listed = Vec::from_iter(listed.take(MAX_DUE));
        if listed.iter().any(|start| matches!(start.step, Step::Tool { .. })) {
            self.fetch_messages().await?;
        }
        let is_child = |start: &&Start| matches!(start.step, Step::Subagent(_));
        let stopped = match self.state.session.stop_reason() {
            Some(exit) => Some(self.stopped(&exit, input).await?),
            None => None,
        };
        let history_limit = self.worker.options.history_limit;
        let limits = WorkflowLimits { history_limit, ..WorkflowLimits::default() };
        let output = ActivityOutput {
            limits: matches!(input.action, Action::Start(_)).then_some(limits),
            // After the store has gone back, the fence may be below what the workflow has seen.
            version: self.state.fence.max(input.version),
            seen: self.state.session.lineage().newest(),
            due: listed.into_iter().map(|it| self.due(it)).collect(),
            cancel: steps
                .iter()
                .filter(is_child)
                .filter(|it| it.cancelled)
                .map(|it| it.id)
                .collect(),
            stopped,
            wake: self.next_wake(),
            ..ActivityOutput::default()
        };
        Ok(if input.has_alarm { output } else { self.in_format_1(output) })
    }

    /// A workflow without alarms has a timer for its time limit, and one while it is parked.
    fn in_format_1(&self, mut output: ActivityOutput) -> ActivityOutput {
        let as_ms = |time: Duration| millis(time.min(LONGEST_TIMER)).unsigned_abs();
        let wait_ms = output.wake.take().map_or(as_ms(LONGEST_TIMER), |wake| wake.in_ms);
        if let Some(stopped) = &mut output.stopped {
            stopped.wait_ms = stopped.is_parked.then_some(wait_ms);
        }
        if let Some(limits) = &mut output.limits {
            limits.worked_ms = as_ms(self.state.session.worked());
            limits.time_limit_ms = self.cached.record.input.time_limit.map(as_ms);
        }
        output
    }

    async fn stopped(&self, exit: &Exit, input: &ActivityInput) -> Result<Stopped, Error> {
        let session = &self.state.session;
        let text = match exit.failure() {
            None if !exit.has_ended() => {
                let items = session.items().map(|it| format!("{} for {}", it.id, it.tool));
                format!("it waits on {}", items.collect::<Vec<_>>().join(", "))
            }
            Some(failure) => failure.to_string(),
            None if input.hides_answer => String::new(),
            None => {
                let run = self.scope.with_store(|store| store.run(&self.scope.key)).await?;
                run.map(|run| run.text).unwrap_or_default()
            }
        };
        Ok(Stopped {
            exit_reason: exit.reason().to_owned(),
            thread_id: session.plan().thread.to_string(),
            text: keep_ends(&text, RESULT_BYTES).into_owned(),
            turns: session.turns(),
            usage: session.usage(),
            is_parked: session.parked().is_some(),
            wait_ms: None,
        })
    }

    fn next_wake(&mut self) -> Option<Wake> {
        self.state.session.handle(self.scope.tick());
        let at = self.state.session.next_wake()?;
        let wait = at.duration_since(self.scope.now()).unwrap_or_default().min(LONGEST_TIMER);
        // Rounded up, so that it is not early.
        Some(Wake { at_ms: timestamp(at), in_ms: millis(wait).unsigned_abs() + 1 })
    }

    fn due(&self, start: &Start) -> DueStep {
        let (options, agent) = (&self.worker.options, self.state.session.plan().agent.as_str());
        let speaker = self.scope.registry.current_name(self.state.session.agent());
        let mut limits = *options.agent_limits.get(speaker).unwrap_or(&options.limits);
        let sandbox = |provider, agent, operation: &str| {
            (self.sandbox_activity(provider, agent, operation), operation.to_owned())
        };
        let (activity, summary) = match &start.step {
            Step::Model { turn, .. } => (protocol::CALL_MODEL.to_owned(), format!("turn {turn}")),
            Step::Subagent(step) => {
                (protocol::CALL_SUBAGENT.to_owned(), step.subagent.name.clone())
            }
            Step::Tool { call, .. } => {
                let spec = self.scope.tool_spec(speaker, *call);
                if let Some(spec) = spec {
                    limits = *options.tool_limits.get(spec.name()).unwrap_or(&limits);
                    limits = limits
                        .timeout(limits.timeout.max(spec.timeout.saturating_add(TOOL_MARGIN)));
                }
                (
                    protocol::CALL_TOOL.to_owned(),
                    spec.map(|spec| spec.name().to_owned()).unwrap_or_default(),
                )
            }
            Step::Acquire { provider, origins } => sandbox(
                provider,
                agent,
                match origins.first() {
                    Some(Origin::New) => Activity::CREATE,
                    Some(Origin::Take(_)) => Activity::RESUME,
                    Some(Origin::Fork(_)) => Activity::FORK,
                    Some(Origin::Copy(_) | Origin::Restore(_)) => Activity::RESTORE,
                    Some(Origin::Borrow(_) | Origin::Skip) | None => protocol::USE_SANDBOX,
                },
            ),
            Step::Snapshot { sandbox: it, .. } => sandbox(&it.provider, agent, Activity::SNAPSHOT),
            Step::ResumeAfterWait(it) => sandbox(&it.provider, agent, Activity::RESUME),
            Step::Hooks { .. } | Step::Notify(_) => {
                (protocol::UPDATE_RUN.to_owned(), "hooks".to_owned())
            }
            Step::Flow => (protocol::UPDATE_RUN.to_owned(), "workflow".to_owned()),
            Step::Adopt { .. } => (protocol::USE_SANDBOX.to_owned(), "adopt".to_owned()),
            Step::Rewind(_) => (protocol::UPDATE_RUN.to_owned(), "rewind".to_owned()),
            Step::Pause(it) | Step::PauseForWait(it) => {
                sandbox(&it.provider, agent, Activity::PAUSE)
            }
            Step::Remove(resource) => sandbox(
                &resource.provider,
                &resource.agent,
                match resource.item {
                    ResourceKind::Sandbox { .. } => Activity::DESTROY,
                    ResourceKind::Snapshot { .. } => Activity::DELETE_SNAPSHOT,
                },
            ),
            Step::Begin { .. }
            | Step::Deliver { .. }
            | Step::Note { .. }
            | Step::Abandon(_)
            | Step::SetAside(_)
            | Step::Delay(_)
            | Step::Wait(_)
            | Step::Close { .. } => (protocol::UPDATE_RUN.to_owned(), String::new()),
        };
        let StepLimits { heartbeat, timeout, attempts } = limits;
        let [heartbeat_ms, timeout_ms] = [heartbeat, timeout].map(|it| millis(it).unsigned_abs());
        DueStep {
            id: start.id,
            has_waited: has_waited(start),
            activity,
            summary,
            heartbeat_ms,
            timeout_ms,
            attempts,
        }
    }

    /// The name in the provider's table, if this worker has registered it.
    fn sandbox_activity(&self, provider: &ProviderRef, agent: &str, operation: &str) -> String {
        let named = self
            .worker
            .registries
            .base()
            .agents
            .get(agent)
            .and_then(|it| it.definition.outline.provider());
        let info = named.map(|named| named.info).filter(|info| info.id == provider.name);
        let table = info.map(|info| Activity::table(info.id, info.capabilities));
        let row = table.unwrap_or_default().into_iter().find(|row| row.operation() == operation);
        row.map_or_else(|| protocol::USE_SANDBOX.to_owned(), |row| row.name(agent))
    }
}

fn has_waited(start: &Start) -> bool {
    start.cancelled || !(start.decided.is_empty() && start.signals.is_empty())
}
