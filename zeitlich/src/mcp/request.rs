//! One request that is under way.

use std::sync::Arc;

use rmcp::model::{ClientRequest, CustomRequest, ProgressNotificationParam};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc};

use super::connection::Connection;
use super::listener::Asked;
use crate::tool::CallContext;
use crate::util::secrets::Secrets;
use crate::util::text::excerpt;

/// Tells the server to stop if it is dropped unanswered, as a cancel or a time-out does.
pub(super) struct Request {
    pub(super) connection: Arc<Connection>,
    /// The keys that it was sent with.
    pub(super) keys: Secrets,
    number: u64,
    unanswered: Option<RequestHandle<RoleClient>>,
    progress: broadcast::Receiver<ProgressNotificationParam>,
    questions: mpsc::UnboundedReceiver<Asked>,
}

pub(super) enum Event {
    Asked(Asked),
    Ended(Result<Value, ServiceError>),
}

impl Request {
    /// After an error the request has not been sent.
    pub(super) async fn send(
        connection: &Arc<Connection>,
        keys: Secrets,
        request: CustomRequest,
    ) -> Result<Self, ServiceError> {
        let (client, listener) = (&connection.client, connection.client.service());
        let (number, questions) = listener.begin();
        let (connection, progress) = (Arc::clone(connection), listener.progress.subscribe());
        let mut own = Self { connection, keys, number, unanswered: None, progress, questions };
        let request = ClientRequest::CustomRequest(request);
        let mut sent =
            client.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        listener.sent(number, &mut sent);
        own.unanswered = Some(sent);
        Ok(own)
    }

    /// Whether its question may have been cancelled, since other calls asked at the same time.
    pub(super) fn was_crowded(&self) -> bool {
        self.connection.client.service().was_crowded(self.number)
    }

    /// Passes on progress until something else happens.
    pub(super) async fn next(&mut self, context: &CallContext) -> Event {
        while let Some(request) = &mut self.unanswered {
            tokio::select! {
                biased;
                Ok(update) = self.progress.recv() => {
                    if update.progress_token == request.progress_token {
                        context.progress(self.keys.redact(&describe(update)));
                    }
                }
                answer = &mut request.rx => {
                    self.unanswered = None;
                    let answer = answer.unwrap_or(Err(ServiceError::TransportClosed));
                    return Event::Ended(answer.map(|result| json!(result)));
                }
                Some(asked) = self.questions.recv() => return Event::Asked(asked),
            }
        }
        Event::Ended(Err(ServiceError::TransportClosed))
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.connection.client.service().end(self.number);
        if let Some(request) = self.unanswered.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(request.cancel(None));
        }
    }
}

fn describe(update: ProgressNotificationParam) -> String {
    match (update.message, update.total) {
        (Some(message), _) => excerpt(&message, 1000).into_owned(),
        (None, Some(total)) => format!("{} of {total}", update.progress),
        (None, None) => update.progress.to_string(),
    }
}
