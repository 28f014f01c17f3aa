//! What a server sends of its own accord: progress, and questions during a call.

use std::sync::atomic::{AtomicU64, Ordering};

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, ErrorData, Implementation,
    ProgressNotificationParam, ProtocolVersion, RequestId, ServerNotification, ServerRequest,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext};
use rmcp::{RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use super::question::{self, Question};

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
}

struct OpenCall {
    number: u64,
    /// None until it is sent.
    id: Option<RequestId>,
    is_asked: bool,
    /// Whether a question that may have been its own was cancelled.
    was_crowded: bool,
    questions: mpsc::UnboundedSender<Asked>,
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
        let call = OpenCall { number, id: None, is_asked: false, was_crowded: false, questions };
        self.calls.send_modify(|calls| calls.open.push(call));
        (number, receiver)
    }

    pub(super) fn sent(&self, number: u64, id: RequestId) {
        self.change(number, |call| call.id = Some(id));
    }

    pub(super) fn was_crowded(&self, number: u64) -> bool {
        self.calls.borrow().open.iter().any(|call| call.number == number && call.was_crowded)
    }

    pub(super) fn end(&self, number: u64) {
        self.calls.send_modify(|calls| calls.open.retain(|call| call.number != number));
    }

    fn change(&self, number: u64, change: impl FnOnce(&mut OpenCall)) {
        self.calls.send_modify(|calls| {
            if let Some(call) = calls.open.iter_mut().find(|call| call.number == number) {
                change(call);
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
        self.change(number, |call| call.is_asked = false);
        response?.ok()
    }

    /// Hands a question to its call. Only streamable HTTP says which that is. Elsewhere it is the
    /// one that is left when the others have ended, since it cannot end without a response.
    ///
    /// If they all ask, all questions but one are cancelled. A guess could show one to the wrong user.
    async fn place(&self, asked: Asked, origin: Option<&RequestId>) -> Option<u64> {
        let sent_before = self.next_number.load(Ordering::Relaxed);
        let may_ask = |call: &&mut OpenCall| match (origin, &call.id) {
            (Some(origin), Some(id)) => origin == id,
            _ => call.number < sent_before && !call.is_asked,
        };
        let (mut asked, mut placed) = (Some(asked), None);
        let mut settle = |calls: &mut Calls| {
            let all_ask = calls.open.iter().filter(|call| !call.is_asked).count() <= calls.unplaced;
            match &mut Vec::from_iter(calls.open.iter_mut().filter(may_ask))[..] {
                [] => {}
                [call] => {
                    (call.is_asked, call.was_crowded, placed) = (true, false, Some(call.number));
                    _ = asked.take().map(|asked| call.questions.send(asked));
                }
                _ if origin.is_some() || !all_ask => return false,
                several => several.iter_mut().for_each(|call| call.was_crowded = true),
            }
            calls.unplaced -= 1;
            true
        };
        let mut changes = self.calls.subscribe();
        while !self.calls.send_if_modified(&mut settle) {
            changes.changed().await.ok()?;
        }
        placed
    }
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
