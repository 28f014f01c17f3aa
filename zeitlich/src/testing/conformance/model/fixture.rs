//! The client and the service of one check.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Dialect, FakeService, Received, Script};
use crate::model::{AnyModel, ModelError, ModelErrorKind, Reply, Request};
use crate::testing::conformance::{CheckResult, same};
use crate::tool::{Schema, ToolSpec};
use crate::types::message::{AssistantMessage, Content, Message, Part, ToolCall, ToolResult};
use crate::util::sync::lock;

pub(super) type Connect<'a> = dyn Fn(&str, Duration) -> Box<dyn AnyModel> + Send + Sync + 'a;

pub(super) struct Fixture<'a> {
    pub(super) dialect: &'a dyn Dialect,
    pub(super) connect: &'a Connect<'a>,
    pub(super) service: FakeService,
    pub(super) model: Box<dyn AnyModel>,
    pub(super) tools: Vec<ToolSpec>,
    script: Arc<Mutex<Script>>,
}

impl<'a> Fixture<'a> {
    pub(super) async fn start(
        dialect: &'a Arc<dyn Dialect>,
        connect: &'a Connect<'a>,
    ) -> CheckResult<Self> {
        let script = Arc::<Mutex<Script>>::default();
        let current = Arc::clone(&script);
        let answer = Box::new(move |_: &Received| lock(&current).clone());
        let service = FakeService::speaking(Arc::clone(dialect), answer).await?;
        let model = connect(service.url(), Duration::from_secs(60));
        let number = Schema::new().argument::<f64>("a", "A number.");
        let tools =
            vec![ToolSpec::new("add", "Adds.", number), ToolSpec::new("now", "", Schema::new())];
        Ok(Self { dialect: &**dialect, connect, service, model, tools, script })
    }

    /// Has `model` make one attempt, which the dialect must accept.
    pub(super) async fn attempt(
        &self,
        model: &dyn AnyModel,
        request: Request<'_>,
        script: Script,
    ) -> CheckResult<(Result<Reply, ModelError>, Received)> {
        *lock(&self.script) = script;
        let reply = model.reply(request).await;
        if let Some(why) = self.service.refusals().pop() {
            return Err(format!("the service refused the request: {why}").into());
        }
        match (<[Received; 1]>::try_from(self.service.take_requests()), reply) {
            (Ok([request]), reply) => Ok((reply, request)),
            (Err(none), Err(error)) if none.is_empty() => Err(error.into()),
            (Err(all), _) => Err(format!("it made {} requests, not one", all.len()).into()),
        }
    }

    /// What the client makes of this script.
    pub(super) async fn read(&self, script: Script) -> CheckResult<Result<Reply, ModelError>> {
        let thread = [Message::user("Hi")];
        Ok(self.attempt(&*self.model, Request::new("", &thread, &self.tools), script).await?.0)
    }

    /// What the client sends for this request.
    pub(super) async fn send(&self, request: Request<'_>) -> CheckResult<Received> {
        let (reply, request) =
            self.attempt(&*self.model, request, Script::new().say("Fine.")).await?;
        reply?;
        Ok(request)
    }

    /// Adds the client's reply to a thread as a store gives it back, and a result for each call.
    pub(super) async fn turn(
        &self,
        thread: &mut Vec<Message>,
        script: Script,
    ) -> CheckResult<Received> {
        let request = Request::new("Be brief.", thread, &self.tools);
        let (reply, request) = self.attempt(&*self.model, request, script).await?;
        let Reply { mut parts, model, .. } = reply?;
        for (index, part) in parts.iter_mut().enumerate() {
            if let Part::Call(call) = part {
                call.id = format!("call_{}_{index}", thread.len());
            }
        }
        let reply = AssistantMessage::new(model.as_deref().unwrap_or(self.model.name()), parts);
        thread.push(Message::Assistant(serde_json::from_str(&serde_json::to_string(&reply)?)?));
        thread.extend(reply.calls().map(|call| result(&call.id, "Done.")));
        Ok(request)
    }
}

pub(super) fn result(id: &str, text: &str) -> Message {
    Message::Tool(ToolResult::new(id, vec![Content::Text(text.to_owned())]))
}

/// A reply of some other model.
pub(super) fn foreign(text: &str, calls: &[(&str, &str, &str)]) -> Message {
    let calls = calls.iter().map(|(id, name, json)| Part::Call(ToolCall::new(*id, *name, json)));
    let parts = [Part::Text(text.to_owned())].into_iter().chain(calls).collect();
    Message::Assistant(AssistantMessage::new("another:model", parts))
}

pub(super) fn failed(
    reply: Result<Reply, ModelError>,
    kind: ModelErrorKind,
) -> CheckResult<ModelError> {
    match reply {
        Ok(reply) => Err(format!("it gave a reply in place of an error: {reply:?}").into()),
        Err(error) => same(&format!("the kind of `{error}`"), error.kind(), kind).map(|()| error),
    }
}

pub(super) fn in_order(request: &Received, marks: &[&str]) -> CheckResult {
    let mut rest = request.body.as_str();
    for mark in marks {
        let Some((_, after)) = rest.split_once(mark) else {
            return Err(format!("`{mark}` is missing or misplaced in {}", request.body).into());
        };
        rest = after;
    }
    Ok(())
}
