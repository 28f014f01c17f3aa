//! One call of a server's tool.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ErrorCode, ProgressNotificationParam,
    ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{RoleClient, ServiceError};

use super::connection::Connection;
use super::connections::Connections;
use super::result;
use crate::tool::{Arguments, CallContext, Tool, ToolError, ToolOutput, ToolSpec};
use crate::util::text::excerpt;

/// The codes with which a server turns a call down before it runs it.
const REFUSALS: [ErrorCode; 3] =
    [ErrorCode::INVALID_PARAMS, ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND];

pub(super) struct McpTool {
    pub(super) spec: ToolSpec,
    /// What the server calls it.
    pub(super) own_name: String,
    pub(super) connections: Arc<Connections>,
}

impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, with: Arguments, context: &CallContext) -> Result<ToolOutput, ToolError> {
        let not_run = |why: String| ToolError::transient(format!("the call was not run: {why}"));
        let connection = self.connections.of(context.namespace()).await;
        let connection = connection.map_err(|error| not_run(error.to_string()))?;

        let mut call = CallToolRequestParams::new(self.own_name.clone());
        call.arguments = Some(with.into_json());
        let call = ClientRequest::CallToolRequest(CallToolRequest::new(call));
        let mut progress = connection.client.service().progress.subscribe();
        let sent =
            connection.client.send_cancellable_request(call, PeerRequestOptions::no_options());
        let mut cancel = CancelOnDrop(None);
        let request =
            cancel.0.insert(sent.await.map_err(|error| not_run(connection.explain(&error)))?);
        let answer = loop {
            tokio::select! {
                answer = &mut request.rx => break answer,
                update = progress.recv() => {
                    if let Ok(update) = update && update.progress_token == request.progress_token {
                        context.progress(describe(update));
                    }
                }
            }
        };
        cancel.0 = None;
        match answer.unwrap_or(Err(ServiceError::TransportClosed)) {
            Ok(ServerResult::CallToolResult(result)) => result::output(result),
            Ok(ServerResult::EmptyResult(_)) => result::output(Default::default()),
            Ok(ServerResult::InputRequiredResult(_)) => {
                Err(ToolError::new("the tool asks for input that cannot be given here"))
            }
            Ok(_) => Err(self.failure(&connection, &ServiceError::UnexpectedResponse)),
            Err(error) => Err(self.failure(&connection, &error)),
        }
    }
}

impl McpTool {
    fn failure(&self, connection: &Connection, error: &ServiceError) -> ToolError {
        let server = &self.connections.server.name;
        let why = connection.explain(error);
        if matches!(error, ServiceError::McpError(error) if REFUSALS.contains(&error.code)) {
            return ToolError::new(format!("the MCP server `{server}` refused the call: {why}"));
        }
        let message = format!(
            "the MCP server `{server}` failed during this call ({why}), so its outcome is unknown: \
             it may have had all of its effect, some or none; check before you repeat it"
        );
        if matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_)) {
            connection.give_up();
            if self.spec.is_idempotent() {
                return ToolError::transient(message);
            }
        }
        ToolError::new(message)
    }
}

fn describe(update: ProgressNotificationParam) -> String {
    match (update.message, update.total) {
        (Some(message), _) => excerpt(&message, 1000).into_owned(),
        (None, Some(total)) => format!("{} of {total}", update.progress),
        (None, None) => update.progress.to_string(),
    }
}

/// Tells the server to stop if it is dropped unanswered, as a cancel or a time-out does.
struct CancelOnDrop(Option<RequestHandle<RoleClient>>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(request.cancel(None));
        }
    }
}
