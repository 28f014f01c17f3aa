//! Tells the workflow what is due, under the names and limits that Temporal should show and keep.

use std::time::{Duration, SystemTime};

use super::StepLimits;
use super::activity::patiently;
use super::job::Run;
use super::protocol::{self, Due, Resting, View};
use crate::error::Error;
use crate::sandbox::Activity;
use crate::session::origin::Origin;
use crate::session::{ProviderRef, ResourceKind, Start, Step, StepId};
use crate::store::Store;
use crate::types::Exit;
use crate::util::text::keep_ends;
use crate::util::time::millis;

const RESULT_BYTES: usize = 16_000;
/// The most steps in one view, which keeps the commands of one workflow task small. The workflow
/// asks again when it runs out.
const MAX_DUE: usize = 256;
/// What an attempt gets beyond its tool's own time-out, so that the tool's comes first.
const TOOL_MARGIN: Duration = Duration::from_secs(60);

impl Run<'_> {
    pub(super) async fn view(&mut self, known: StepId) -> Result<View, Error> {
        let steps: Vec<_> = self.state.session.under_way().collect();
        if steps.iter().any(|start| start.id >= known && matches!(start.step, Step::Tool { .. })) {
            self.catch_up(false).await?;
        }
        let is_child = |start: &&Start| matches!(start.step, Step::Subagent(_));
        let rest = match self.state.session.stop_reason() {
            Some(exit) => Some(self.stop_reason(&exit).await?),
            None => None,
        };
        Ok(View {
            version: self.state.fence,
            due: steps
                .iter()
                .filter(|it| it.id >= known)
                .take(MAX_DUE)
                .map(|it| self.due(it))
                .collect(),
            cancel: steps
                .iter()
                .filter(is_child)
                .filter(|it| it.cancelled)
                .map(|it| it.id)
                .collect(),
            rest,
            ..View::default()
        })
    }

    async fn stop_reason(&self, exit: &Exit) -> Result<Resting, Error> {
        let text = match exit.failure() {
            None if *exit == Exit::WaitingForInput => {
                let items =
                    self.state.session.items().map(|it| format!("{} for {}", it.id, it.tool));
                format!("it waits on {}", items.collect::<Vec<_>>().join(", "))
            }
            Some(failure) => failure.to_string(),
            None => patiently(|| self.worker.store.run(&self.scope.key))
                .await?
                .map(|run| run.text)
                .unwrap_or_default(),
        };
        let (session, now) = (&self.state.session, SystemTime::now());
        let wait =
            self.state.deadline.map(|deadline| deadline.duration_since(now).unwrap_or_default());
        Ok(Resting {
            exit_reason: exit.reason().to_owned(),
            thread_id: session.plan().thread.to_string(),
            text: keep_ends(&text, RESULT_BYTES).into_owned(),
            turns: session.turns(),
            usage: session.usage(),
            wait_ms: wait.map(|wait| millis(wait).unsigned_abs()),
        })
    }

    fn due(&self, start: &Start) -> Due {
        let (options, agent) = (&self.worker.options, self.state.session.plan().agent.as_str());
        let mut limits = *options.agent_limits.get(agent).unwrap_or(&options.limits);
        let sandbox = |provider, agent, operation: &str| {
            (self.sandbox_activity(provider, agent, operation), operation.to_owned())
        };
        let (activity, summary) = match &start.step {
            Step::Model { turn, .. } => (protocol::CALL_MODEL.to_owned(), format!("turn {turn}")),
            Step::Subagent(step) => {
                (protocol::CALL_SUBAGENT.to_owned(), step.subagent.name.clone())
            }
            Step::Tool { call, .. } => {
                let spec = self.scope.tool_spec(*call);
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
            Step::Hooks { .. } => (protocol::UPDATE_RUN.to_owned(), "hooks".to_owned()),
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
            | Step::Close { .. } => (protocol::UPDATE_RUN.to_owned(), String::new()),
        };
        let StepLimits { heartbeat, timeout, attempts } = limits;
        let [heartbeat_ms, timeout_ms] = [heartbeat, timeout].map(|it| millis(it).unsigned_abs());
        Due { id: start.id, activity, summary, heartbeat_ms, timeout_ms, attempts }
    }

    /// The name in the provider's table, if this worker has registered it.
    fn sandbox_activity(&self, provider: &ProviderRef, agent: &str, operation: &str) -> String {
        let named =
            self.worker.registry.agents.get(agent).and_then(|it| it.definition.outline.provider());
        let table = named.filter(|it| it.info.id == provider.name).map(|it| it.info.activities());
        let row = table.unwrap_or_default().into_iter().find(|row| row.operation() == operation);
        row.map_or_else(|| protocol::USE_SANDBOX.to_owned(), |row| row.name(agent))
    }
}
