//! What a server sends of its own accord: progress, and questions during a call.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, ErrorData, Implementation,
    ProgressNotificationParam, ProtocolVersion, RequestId, ServerNotification, ServerRequest,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext, RequestHandle};
use rmcp::{RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout_at};

use super::question::{self, Question};

/// How long a question waits for other calls to end. A server may run those only after its answer.
const PLACING_TIME: Duration = Duration::from_secs(10);

/// A question, and the way back to the server that waits for its response.
pub(super) type Asked = (Question, oneshot::Sender<Value>);

pub(super) struct Listener {
    capabilities: Value,
    pub(super) progress: broadcast::Sender<ProgressNotificationParam>,
    calls: watch::Sender<Calls>,
    next_number: AtomicU64,
}

#[derive(Default)]
struct Calls {
    open: Vec<OpenCall>,
    /// How many questions have yet to find their call.
    unplaced: usize,
    /// How many calls were given up before their answers. A question may have been theirs.
    given_up: u64,
}

struct OpenCall {
    number: u64,
    /// None until it is sent.
    id: Option<RequestId>,
    is_asked: bool,
    /// A call that waits for a person reads its answer only later.
    is_answered: bool,
    /// Whether a question that may have been its own was cancelled.
    was_crowded: bool,
    questions: mpsc::UnboundedSender<Asked>,
}

impl OpenCall {
    fn can_ask(&self) -> bool {
        !(self.is_asked || self.is_answered)
    }
}

impl Listener {
    pub(super) fn new(capabilities: Value) -> Self {
        let (progress, calls) = (broadcast::Sender::new(64), watch::Sender::default());
        Self { capabilities, progress, calls, next_number: AtomicU64::new(0) }
    }

    /// Notes a call that is about to be sent, and gives its number and its questions.
    pub(super) fn begin(&self) -> (u64, mpsc::UnboundedReceiver<Asked>) {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let (questions, receiver) = mpsc::unbounded_channel();
        let call = OpenCall {
            number,
            id: None,
            is_asked: false,
            is_answered: false,
            was_crowded: false,
            questions,
        };
        self.calls.send_modify(|calls| calls.open.push(call));
        (number, receiver)
    }

    /// Notes that a call is sent, and watches for its answer.
    pub(super) fn sent(&self, number: u64, request: &mut RequestHandle<RoleClient>) {
        change(&self.calls, number, |call| call.id = Some(request.id.clone()));
        let (pass_on, passed_on) = oneshot::channel();
        let (answer, calls) = (std::mem::replace(&mut request.rx, passed_on), self.calls.clone());
        tokio::spawn(async move {
            if let Ok(answer) = answer.await {
                change(&calls, number, |call| call.is_answered = true);
                _ = pass_on.send(answer);
            }
        });
    }

    pub(super) fn was_crowded(&self, number: u64) -> bool {
        self.calls.borrow().open.iter().any(|call| call.number == number && call.was_crowded)
    }

    pub(super) fn end(&self, number: u64) {
        self.calls.send_modify(|calls| {
            for call in calls.open.extract_if(.., |call| call.number == number) {
                calls.given_up += u64::from(call.can_ask());
            }
        });
    }

    async fn ask(&self, question: Question, context: RequestContext<RoleClient>) -> Option<Value> {
        let origin = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
            _ => None,
        };
        let (reply, response) = oneshot::channel();
        self.calls.send_modify(|calls| calls.unplaced += 1);
        let placed = context.ct.run_until_cancelled(self.place((question, reply), origin)).await;
        if placed.is_none() {
            self.calls.send_modify(|calls| calls.unplaced -= 1);
        }
        let number = placed??;
        let response = context.ct.run_until_cancelled(response).await;
        change(&self.calls, number, |call| call.is_asked = false);
        response?.ok()
    }

    /// Hands a question to its call. Only streamable HTTP says which that is. Elsewhere it is the
    /// one that is left when the others have ended, since it cannot end without a response.
    ///
    /// If they all ask, all questions but one are cancelled. So is one whose call stays in doubt,
    /// since a guess could show it to the wrong user.
    async fn place(&self, asked: Asked, origin: Option<&RequestId>) -> Option<u64> {
        let sent_before = self.next_number.load(Ordering::Relaxed);
        let given_up_before = self.calls.borrow().given_up;
        let may_ask = |call: &&mut OpenCall| match (origin, &call.id) {
            (Some(origin), Some(id)) => origin == id,
            _ => call.number < sent_before && call.can_ask(),
        };
        let (mut asked, mut placed) = (Some(asked), None);
        let mut settle = |calls: &mut Calls, is_late: bool| {
            let all_ask = calls.open.iter().filter(|call| call.can_ask()).count() <= calls.unplaced;
            let is_in_doubt = origin.is_none() && calls.given_up != given_up_before;
            match &mut Vec::from_iter(calls.open.iter_mut().filter(may_ask))[..] {
                [] => {}
                [call] if !is_in_doubt => {
                    (call.is_asked, call.was_crowded, placed) = (true, false, Some(call.number));
                    _ = asked.take().map(|asked| call.questions.send(asked));
                }
                _ if !(is_late || is_in_doubt || origin.is_none() && all_ask) => return false,
                several => several.iter_mut().for_each(|call| call.was_crowded = true),
            }
            calls.unplaced -= 1;
            true
        };
        let (mut changes, deadline) = (self.calls.subscribe(), Instant::now() + PLACING_TIME);
        while !self.calls.send_if_modified(|calls| settle(calls, Instant::now() >= deadline)) {
            _ = timeout_at(deadline, changes.changed()).await;
        }
        placed
    }
}

fn change(calls: &watch::Sender<Calls>, number: u64, change: impl FnOnce(&mut OpenCall)) {
    calls.send_modify(|calls| {
        if let Some(call) = calls.open.iter_mut().find(|call| call.number == number) {
            change(call);
        }
    });
}

impl Service<RoleClient> for Listener {
    fn get_info(&self) -> ClientConfig {
        let program = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let capabilities = serde_json::from_value(self.capabilities.clone());
        let mut config = ClientConfig::new(capabilities.unwrap_or_default(), program);
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }

    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let request = json!(request);
        let response = match request["method"].as_str() {
            Some("ping") => json!({}),
            Some(question::METHOD) if self.capabilities.get("elicitation").is_some() => {
                let question = Question::read(&request["params"]).map_err(|what| {
                    ErrorData::invalid_params(format!("the client refuses {what}"), None)
                })?;
                self.ask(question, context).await.unwrap_or_else(|| json!({"action": "cancel"}))
            }
            _ => return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "no such method", None)),
        };
        Ok(ClientResult::CustomResult(CustomResult(response)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        if let ServerNotification::ProgressNotification(update) = notification {
            _ = self.progress.send(update.params);
        }
        Ok(())
    }
}
