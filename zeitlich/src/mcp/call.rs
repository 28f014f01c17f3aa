//! One call, through its sign-ins, questions and repeats.

use std::fmt::Display;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::{CustomRequest, ErrorCode};
use serde_json::Value;
use tokio::sync::oneshot;

use super::access::Access;
use super::connection::{self, Connection};
use super::connections::Connections;
use super::dialogue::{Dialogue, Occasion};
use super::held::Held;
use super::question::Question;
use super::request::{Event, Request};
use super::transport::http::HttpError;
use super::{McpError, McpErrorKind, McpServer};
use crate::tool::wait::{Resumed, Wait};
use crate::tool::{CallContext, Effect, ToolError};
use crate::types::Verdict;
use crate::types::{FailureKind, PendingKind};
use crate::util::secrets::Secrets;

const NEEDS_VISIT: ErrorCode = ErrorCode(-32042);
/// The codes with which a server turns a request down before it runs it.
const REFUSALS: [ErrorCode; 8] = [
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::INVALID_PARAMS,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
    ErrorCode::PARSE_ERROR,
    ErrorCode::RESOURCE_NOT_FOUND,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
];
/// Between the requests of a server that only asks to be called again.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

const LOST: &str = "the server asked the user a question, and the connection ended during the wait; \
    what the call did before it asked is unknown";
const FORGOTTEN: &str = "the server asked the user a question, and refused to go on after the wait; \
    what the call did before it asked is unknown";
const KEPT: &str = "the answer is kept, so the same call again will not have to wait for it";

const CROWDED: &str = "the server asked a question that the user did not see, since it could belong \
    to several calls; if this call needed an answer, make it again on its own";

/// A server that is connected.
pub(super) struct Client {
    pub(super) server: McpServer,
    connections: Connections,
    /// The requests that are open while their calls wait, by idempotency key.
    waiting: Held<(Request, oneshot::Sender<Value>)>,
    /// The responses that came too late for their requests, by run and request.
    unused: Held<Vec<(Question, Value)>>,
}

/// A request's result.
pub(super) struct Reply {
    pub(super) result: Value,
    /// What the model should also know.
    pub(super) note: Option<String>,
    /// What the server must not get into the thread.
    pub(super) keys: Secrets,
}

struct Call<'a> {
    client: &'a Client,
    context: &'a CallContext,
    access: Access<'a>,
    method: &'static str,
    params: Value,
    may_repeat: bool,
    dialogue: Dialogue,
    note: Option<String>,
    /// Whether the call has got further in this attempt. A retry would repeat that.
    has_advanced: bool,
    /// Those of the last request.
    keys: Secrets,
}

impl Client {
    pub(super) fn new(server: McpServer, first: Connection) -> Self {
        Self {
            server,
            connections: Connections::new(first),
            waiting: Held::new(),
            unused: Held::new(),
        }
    }

    /// Makes a request on behalf of a call, or goes on with the one that made the call wait.
    pub(super) async fn call(
        &self,
        method: &'static str,
        params: Value,
        may_repeat: bool,
        context: &CallContext,
    ) -> Result<Reply, ToolError> {
        let (access, dialogue) = (Access::for_call(&self.server, context)?, Dialogue::default());
        let mut call = Call {
            client: self,
            context,
            access,
            method,
            params,
            may_repeat,
            dialogue,
            note: None,
            has_advanced: false,
            keys: Secrets::new(Vec::new()),
        };
        let mut open = None;
        match &context.resumed {
            Some(resumed) => open = call.resume(resumed)?,
            None => {
                call.dialogue =
                    Dialogue::repeating(self.unused.take(&call.repeat_key()).unwrap_or_default())
            }
        }
        Box::pin(call.run(open)).await
    }
}

impl Call<'_> {
    /// Takes in the decision, and gives the request that has been waiting for it, if one has.
    fn resume(&mut self, resumed: &Resumed) -> Result<Option<Request>, ToolError> {
        self.dialogue = serde_json::from_str(&resumed.progress)?;
        let Some((occasion, question)) =
            self.dialogue.open.pop_front_if(|_| resumed.kind != PendingKind::SignIn)
        else {
            return Ok(None);
        };
        let response = question.response(&resumed.decision);
        let denial = match &resumed.decision {
            Verdict::Deny(why) => Some(why.trim()),
            Verdict::Approve | Verdict::Answer(_) | Verdict::TimeUp => None,
        };
        self.note = denial
            .filter(|why| !why.is_empty())
            .map(|why| format!("the question was declined: {why}"));
        self.dialogue.answered.push((question, response.clone()));
        match occasion {
            Occasion::Result(key) => drop(self.dialogue.responses.insert(key, response)),
            Occasion::Error => {
                denial.map_or(Ok(()), |why| Err(ToolError::new(Verdict::denial(why))))?;
            }
            Occasion::Request => return self.respond(response, denial),
        }
        Ok(None)
    }

    /// A request that asks stays open only while its server and this process do.
    fn respond(
        &mut self,
        response: Value,
        denial: Option<&str>,
    ) -> Result<Option<Request>, ToolError> {
        let waiting = self.client.waiting.take(self.context.idempotency_key());
        match (waiting.filter(|(request, _)| request.connection.is_open()), denial) {
            (Some((request, reply)), _) => {
                if reply.send(response).is_err() && denial.is_none() {
                    self.keep_answers();
                    self.note = Some(format!("the server stopped waiting for the user; {KEPT}"));
                }
                Ok(Some(request))
            }
            (None, Some(why)) => {
                Err(ToolError::new(format_args!("{LOST}; {}", Verdict::denial(why))))
            }
            (None, None) => self.start_over(LOST).map(|()| None),
        }
    }

    /// For a call that the server has forgotten during its wait. Unless it may be repeated, whoever
    /// approved it decides on that, or else the model.
    fn start_over(&mut self, why: &str) -> Result<(), ToolError> {
        let was_approved = self.context.resumed.as_ref().is_some_and(|it| it.was_approved);
        if !(self.may_repeat || was_approved) {
            self.keep_answers();
            return Err(ToolError::new(format_args!("{why}; {KEPT}")));
        }
        self.dialogue.start_over();
        if self.may_repeat {
            return Ok(());
        }
        let reason = format!("{why}; approve to make it again, with the answers that were given");
        Err(self.wait(Wait::new(PendingKind::Approval, Some(reason))))
    }

    fn wait(&mut self, wait: Wait) -> ToolError {
        std::mem::take(&mut self.dialogue).wait(wait, &self.keys)
    }

    fn keep_answers(&self) {
        self.client.unused.put(self.repeat_key(), self.dialogue.answered.clone());
    }

    /// The same for a call that repeats this one.
    fn repeat_key(&self) -> String {
        let (caller, run) = (&self.access.caller, self.context.run().run_id());
        format!("{:?} {caller:?} {run:?} {}", self.context.namespace(), self.params)
    }

    async fn run(mut self, mut open: Option<Request>) -> Result<Reply, ToolError> {
        let mut pause = FIRST_PAUSE;
        // A server's state may expire, or be sealed with a key that ends with its process.
        let mut has_old_state = self.dialogue.has_request_state();
        loop {
            if let Some((_, question)) = self.dialogue.open.front() {
                let wait = question.wait(&self.client.server.name);
                return Err(self.wait(wait));
            }
            let is_new = open.is_none();
            let mut request = match open.take() {
                Some(request) => request,
                None => self.send().await?,
            };
            self.keys = request.keys.clone();
            let mut earlier = if is_new { self.dialogue.answered.clone() } else { Vec::new() };
            let ended = loop {
                let (question, reply) = match request.next(self.context).await {
                    Event::Ended(ended) => break ended,
                    Event::Asked(asked) => asked,
                };
                if let Some((_, response)) =
                    earlier.extract_if(.., |(it, _)| *it == question).next()
                {
                    _ = reply.send(response);
                    continue;
                }
                let wait = question.wait(&self.client.server.name);
                self.dialogue.open.push_back((Occasion::Request, question));
                let error = self.wait(wait);
                if matches!(error.effect, Effect::Wait(_)) {
                    let key = self.context.idempotency_key().to_owned();
                    self.client.waiting.put(key, (request, reply));
                }
                return Err(error);
            };
            if request.was_crowded() {
                self.note = Some(CROWDED.to_owned());
            }
            let asked = match ended {
                Ok(result) if result["resultType"] == "input_required" => {
                    self.has_advanced = true;
                    self.dialogue.read_result(&result)
                }
                Ok(result) => {
                    return Ok(Reply { result, note: self.note, keys: self.keys });
                }
                Err(ServiceError::McpError(error)) if error.code == NEEDS_VISIT => {
                    self.dialogue.read_error(&error.data.unwrap_or_default())
                }
                Err(ServiceError::McpError(error))
                    if has_old_state && error.code == ErrorCode::INVALID_PARAMS =>
                {
                    let why = request.connection.explain(&ServiceError::McpError(error));
                    self.start_over(&format!("{FORGOTTEN} ({why})"))?;
                    Ok(())
                }
                Err(error) => {
                    self.recover(&request.connection, error).await?;
                    continue;
                }
            };
            self.check_asked(asked)?;
            has_old_state = false;
            if self.dialogue.open.is_empty() {
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }

    fn check_asked(&self, asked: Result<(), &str>) -> Result<(), ToolError> {
        let server = &self.client.server;
        let what = match asked {
            Ok(()) if server.takes_questions || self.dialogue.open.is_empty() => return Ok(()),
            Ok(()) => "a person's input",
            Err(what) => what,
        };
        let name = &server.name;
        Err(ToolError::new(format_args!(
            "the MCP server `{name}` asks for {what}, which cannot be given here"
        )))
    }

    async fn send(&mut self) -> Result<Request, ToolError> {
        let Client { server, connections, .. } = self.client;
        loop {
            let given = self.access.given().await;
            let given =
                given.map_err(|why| self.broken_off(why.effect.clone(), &why).unwrap_or(why))?;
            let credentials =
                self.access.complete(given).await.map_err(|error| self.not_run(&error))?;
            let connection = match connections.of(server, &self.access.caller, &credentials).await {
                Ok(connection) => connection,
                Err(error) => {
                    self.recover_access(error).await?;
                    continue;
                }
            };
            let request =
                CustomRequest::new(self.method, Some(self.dialogue.added_to(self.params.clone())));
            let sent = Request::send(&connection, credentials.keys(&server.headers), request);
            return sent
                .await
                .map_err(|error| self.not_run(&server.unavailable(connection.explain(&error))));
        }
    }

    /// Succeeds if the request was not run, and should be sent again at once.
    async fn recover(
        &mut self,
        connection: &Connection,
        error: ServiceError,
    ) -> Result<(), ToolError> {
        let (server, why) = (&self.client.server, connection.explain(&error));
        let name = &server.name;
        let refused = format!("the MCP server `{name}` refused the call: {why}");
        match (&error, connection::http_error(&error)) {
            (_, Some(HttpError::Status(refusal))) if refusal.is_of_caller() => {
                let error = McpError::new(McpErrorKind::Unavailable, refused);
                return self.recover_access(error.with_refusal(Some(refusal.clone()))).await;
            }
            (_, Some(HttpError::Status(refusal))) if !refusal.status.is_server_error() => {
                return Err(self.refused(refused));
            }
            (_, Some(HttpError::NotSent(_))) => return Err(self.not_run(&server.unavailable(why))),
            (ServiceError::McpError(error), _) if REFUSALS.contains(&error.code) => {
                return Err(self.refused(refused));
            }
            (ServiceError::McpError(error), _) if error.code != ErrorCode::INTERNAL_ERROR => {
                return Err(ToolError::new(format_args!(
                    "the MCP server `{name}` gave an error: {why}"
                )));
            }
            _ => {}
        }
        let unknown = format!(
            "the MCP server `{name}` failed during this call ({why}), so its outcome is unknown: it \
             may have had all of its effect, some or none; check before you repeat it"
        );
        if matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_)) {
            connection.give_up();
            if self.may_repeat {
                return Err(ToolError::transient(unknown));
            }
        }
        Err(ToolError::new(unknown))
    }

    async fn recover_access(&mut self, error: McpError) -> Result<(), ToolError> {
        let recovered = self.access.recover(error, Some(self.context.run().run_id())).await;
        recovered.map_err(|error| self.not_run(&error))
    }

    /// The error of a call that has begun and cannot go on, unless it may begin again.
    fn broken_off(&self, effect: Effect, why: &dyn Display) -> Option<ToolError> {
        let effect = if self.has_advanced { Effect::Result } else { effect };
        let message = format!(
            "the call began and could not go on ({why}), so its outcome is unknown; check before \
             you repeat it"
        );
        (self.dialogue.was_begun && !self.may_repeat)
            .then(|| ToolError::with_effect(effect, message))
    }

    fn refused(&self, why: String) -> ToolError {
        self.broken_off(Effect::Result, &why).unwrap_or_else(|| ToolError::new(why))
    }

    /// What becomes of a call that `error` has kept from running.
    fn not_run(&mut self, error: &McpError) -> ToolError {
        let owner = self.access.caller.namespace();
        if let Some(url) = error.sign_in_url().filter(|_| owner == self.context.namespace()) {
            let wait = Wait::new(PendingKind::SignIn, Some(error.to_string()));
            return self.wait(Wait { url: Some(url.to_owned()), ..wait });
        }
        let refusal = error.refusal.as_ref();
        let (effect, why) = match refusal.map(|refusal| refusal.status.as_u16()) {
            // One tenant must not choose the account that all use.
            _ if error.sign_in_url().is_some() => (
                Effect::Stall(FailureKind::Credentials),
                format!("{error}; it is shared, so sign in from the namespace `{owner}`"),
            ),
            Some(401) => {
                (Effect::Stall(FailureKind::Credentials), format!("{error}; mend its credentials"))
            }
            Some(403) => (Effect::Result, error.to_string()),
            _ if error.kind() == McpErrorKind::Denied => {
                (Effect::Stall(FailureKind::Credentials), error.to_string())
            }
            _ => (Effect::Retry(refusal.and_then(|it| it.retry_after)), error.to_string()),
        };
        self.broken_off(effect.clone(), &why).unwrap_or_else(|| match effect {
            Effect::Stall(_) => ToolError::with_effect(effect, why),
            _ => ToolError::with_effect(effect, format_args!("the call was not run: {why}")),
        })
    }
}
