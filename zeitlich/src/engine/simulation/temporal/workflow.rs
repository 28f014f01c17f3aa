//! The workflow's part: it hands out the steps that its activities say are due, and keeps a timer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::CONTROL_HEARTBEAT;
use super::server::{Limits, OpenWorkflow, Server};
use crate::engine::temporal::protocol::{
    self, Action, ActivityInput, ActivityOutput, DueStep, Stopped, Wake, WorkflowInput,
};
use crate::session::StepId;

const CONTROL: Limits = Limits { heartbeat: CONTROL_HEARTBEAT, attempts: 0 };

/// An activity's or a child's end, with the step that it was for, if any.
type Finished = (Option<StepId>, Result<ActivityOutput, String>);

pub(super) fn run(server: Arc<Server>, open: Arc<OpenWorkflow>) -> BoxFuture<'static, ()> {
    async move {
        while let End::ContinueAsNew = Execution::run(&server, &open).await {
            server.shared.world().meet("continue-as-new");
        }
        server.close(&open);
    }
    .boxed()
}

enum End {
    Closed,
    ContinueAsNew,
}

struct Execution<'a> {
    server: &'a Arc<Server>,
    open: &'a OpenWorkflow,
    /// How many more steps it hands out before it continues as new.
    steps_left: u32,
    version: i64,
    known: StepId,
    stopped: Option<Stopped>,
    wake: Option<Wake>,
    /// When the timer fires, and the `at_ms` of the wake that it is for.
    alarm: Option<(Instant, i64)>,
    under_way: FuturesUnordered<BoxFuture<'a, Finished>>,
    /// The steps under way, each with what cancels its child.
    steps: BTreeMap<StepId, CancellationToken>,
}

impl<'a> Execution<'a> {
    async fn run(server: &'a Arc<Server>, open: &'a OpenWorkflow) -> End {
        // Starting resumes the run anyway.
        open.resume.notified().now_or_never();
        let action = Action::Start(json!(WorkflowInput::new()));
        let output = server.activity(open, ActivityInput::new(action, 0), CONTROL).await;
        let steps_left = server.shared.world().dice.u32(1..40);
        let mut execution = Self {
            server,
            open,
            steps_left,
            version: 0,
            known: 0,
            stopped: None,
            wake: None,
            alarm: None,
            under_way: FuturesUnordered::new(),
            steps: BTreeMap::new(),
        };
        execution.finish((None, output));
        execution.until_end().await
    }

    async fn until_end(&mut self) -> End {
        let (open, mut has_cancelled) = (self.open, false);
        loop {
            if self.under_way.is_empty() {
                match &self.stopped {
                    Some(stopped) if stopped.is_parked => {}
                    Some(_) => return End::Closed,
                    None if self.is_long() => return End::ContinueAsNew,
                    None => self.control(Action::Look),
                }
            }
            self.set_alarm();
            let alarm = self.alarm.map(|(at, _)| at);
            tokio::select! {
                biased;
                () = async { sleep_until(alarm.unwrap()).await }, if alarm.is_some() => {
                    self.alarm = None;
                    self.wake = None;
                    self.control(Action::Wake);
                }
                () = open.cancel.cancelled(), if !has_cancelled => {
                    has_cancelled = true;
                    self.control(Action::Cancel);
                }
                () = open.resume.notified() => self.control(Action::Resume),
                Some(finished) = self.under_way.next() => self.finish(finished),
            }
        }
    }

    /// An alarm that is too early stays.
    fn set_alarm(&mut self) {
        self.alarm.take_if(|(_, at_ms)| self.wake.is_none_or(|wake| wake.at_ms < *at_ms));
        if let (None, Some(Wake { at_ms, in_ms })) = (self.alarm, self.wake) {
            self.alarm = Some((Instant::now() + Duration::from_millis(in_ms), at_ms));
        }
    }

    fn finish(&mut self, (step, result): Finished) {
        if let Some(step) = step {
            self.steps.remove(&step);
        }
        let output = match result {
            Ok(output) => output,
            Err(cause) => {
                self.server.shared.world().meet("give-up");
                let id = step.expect("only a step has a limit on its attempts");
                return self.control(Action::GiveUp { id, cause });
            }
        };
        if output.version >= self.version {
            self.version = output.version;
            self.stopped = output.stopped;
            self.wake = output.wake;
        }
        for cancel in output.cancel.iter().filter_map(|step| self.steps.get(step)) {
            cancel.cancel();
        }
        if self.is_long() {
            return;
        }
        for due in output.due {
            // The output of an activity that is no step also lists the steps that are due again.
            if !self.steps.contains_key(&due.id)
                && (step.is_none() || due.has_waited || due.id >= self.known)
            {
                self.known = self.known.max(due.id + 1);
                self.hand_out(due);
            }
        }
    }

    fn hand_out(&mut self, due: DueStep) {
        let (server, open, id, known) = (self.server, self.open, due.id, self.known);
        let cancel = self.steps.entry(id).or_default().clone();
        let heartbeat = Duration::from_millis(due.heartbeat_ms);
        let limits = Limits { heartbeat, attempts: due.attempts };
        let mut action = match due.activity.as_str() {
            protocol::CALL_SUBAGENT => Action::Subagent { id, returned: false },
            _ => Action::Step { id, timeout_ms: due.timeout_ms },
        };
        let work = async move {
            loop {
                let mut output =
                    server.activity(open, ActivityInput::new(action, known), limits).await?;
                let Some(child) = output.child.take() else { return Ok(output) };
                let child = server.open(child.workflow_id, &child.agent, cancel.clone());
                run(Arc::clone(server), child).await;
                action = Action::Subagent { id, returned: true };
            }
        };
        self.steps_left = self.steps_left.saturating_sub(1);
        self.under_way.push(work.map(move |result| (Some(id), result)).boxed());
    }

    fn control(&mut self, action: Action) {
        let work = self.server.activity(self.open, ActivityInput::new(action, 0), CONTROL);
        self.under_way.push(work.map(|result| (None, result)).boxed());
    }

    fn is_long(&self) -> bool {
        self.steps_left == 0 && !self.open.cancel.is_cancelled()
    }
}
