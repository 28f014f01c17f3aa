//! The routes that steer a run. Each answers with the run.

use axum::Json;
use http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::access::{CallerRuntime, check_is_root};
use super::body::Body;
use super::error::ApiError;
use super::extract::{Options, OwnRun, Run, SignalOf};
use super::prompt::{Attachment, prompt};
use crate::{Decision, Error, PendingKind, RequestErrorKind, RunHandle, RunId, RunInfo};

pub(super) type Answer = Result<(StatusCode, Json<Value>), ApiError>;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WaitQuery {
    /// Whether to answer only once the run stands still.
    #[serde(default)]
    wait: bool,
}

impl WaitQuery {
    pub(super) async fn answer(
        self,
        access: &CallerRuntime,
        status: StatusCode,
        handle: RunHandle,
    ) -> Answer {
        let run = handle.run_id().clone();
        if self.wait {
            handle.outcome().await?;
        }
        Ok((status, Json(access.run_json(&access.runtime.run_info(run).await?))))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewMessage {
    text: String,
    #[serde(default)]
    attachments: Vec<Attachment>,
    message_id: Option<String>,
}

pub(super) async fn send(
    access: CallerRuntime,
    OwnRun(run): OwnRun,
    Options(query): Options<WaitQuery>,
    Body(NewMessage { text, attachments, message_id }): Body<NewMessage>,
) -> Answer {
    let mut message = prompt(text, attachments)?;
    if let Some(id) = message_id {
        message = message.message_id(id);
    }
    query.answer(&access, StatusCode::OK, access.runtime.send(run, message).await?).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Answered {
    #[schemars(required)]
    item: Option<String>,
    text: String,
    /// For the record. The model does not get it.
    note: Option<String>,
}

pub(super) async fn answer(
    access: CallerRuntime,
    Run(run): Run,
    Options(query): Options<WaitQuery>,
    Body(Answered { item, text, note }): Body<Answered>,
) -> Answer {
    let handle = decide(&access, &run, item, Decision::answer(text), note).await?;
    query.answer(&access, StatusCode::OK, handle).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Approved {
    #[schemars(required)]
    item: Option<String>,
    /// To run the call with, in place of all that the item shows.
    arguments: Option<Arguments>,
    /// For the record. The model does not get it.
    note: Option<String>,
}

/// An object, or its JSON as text.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an object, or its JSON as text")]
enum Arguments {
    Text(String),
    Object(Map<String, Value>),
}

pub(super) async fn approve(
    access: CallerRuntime,
    Run(run): Run,
    Options(query): Options<WaitQuery>,
    Body(Approved { item, arguments, note }): Body<Approved>,
) -> Answer {
    let decision = match arguments {
        None => Decision::approve(),
        Some(Arguments::Object(arguments)) => Decision::approve_with(arguments.into()),
        Some(Arguments::Text(json)) => Decision::approve_with(super::body::parse_text(&json)?),
    };
    let handle = decide(&access, &run, item, decision, note).await?;
    query.answer(&access, StatusCode::OK, handle).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Denied {
    #[schemars(required)]
    item: Option<String>,
    /// What the model is told.
    reason: Option<String>,
    /// For the record. The model does not get it.
    note: Option<String>,
}

pub(super) async fn deny(
    access: CallerRuntime,
    Run(run): Run,
    Options(query): Options<WaitQuery>,
    Body(Denied { item, reason, note }): Body<Denied>,
) -> Answer {
    let handle =
        decide(&access, &run, item, Decision::deny(reason.unwrap_or_default()), note).await?;
    query.answer(&access, StatusCode::OK, handle).await
}

/// In the name of the caller.
pub(super) async fn decide(
    access: &CallerRuntime,
    run: &RunInfo,
    item: Option<String>,
    mut decision: Decision,
    note: Option<String>,
) -> Result<RunHandle, ApiError> {
    let item = named_item(access, run, item)?;
    if let Some(user) = access.caller.user_id() {
        decision = decision.by(user);
    }
    if let Some(note) = note.filter(|note| !note.trim().is_empty()) {
        decision = decision.note(note);
    }
    Ok(access.runtime.decide(&run.run_id, &item, decision).await?)
}

pub(super) async fn signal(
    access: CallerRuntime,
    SignalOf { run, name }: SignalOf,
    Options(query): Options<WaitQuery>,
    Body(value): Body<Value>,
) -> Answer {
    let handle = match access.runtime.signal(&run, &name, &value).await {
        // An empty body stands for `{}`, and a signal may have no value.
        Err(Error::Request(why))
            if why.kind() == RequestErrorKind::InvalidSignal && value == json!({}) =>
        {
            access.runtime.signal(run, &name, &()).await.map_err(|_| Error::Request(why))?
        }
        sent => sent?,
    };
    query.answer(&access, StatusCode::OK, handle).await
}

/// There is no default, since a request that is sent again would decide the run's next item.
fn named_item(
    access: &CallerRuntime,
    run: &RunInfo,
    item: Option<String>,
) -> Result<String, ApiError> {
    if let Some(item) = item {
        return access.check_may_decide(run, &item).map(|()| item);
    }
    check_is_root(run)?;
    let pending = &run.pending;
    if pending.is_empty() {
        return Err(ApiError::invalid("`item` is missing, and nothing is pending"));
    }
    let items = pending.iter().map(|item| {
        let kind = match item.kind {
            PendingKind::Approval => "an approval",
            PendingKind::Answer => "an answer",
            PendingKind::SignIn => "a sign-in",
            PendingKind::Visit => "a visit",
            PendingKind::Form => "a form",
            PendingKind::Signal => "a signal",
            PendingKind::Sleep => "a sleep",
            PendingKind::Outcome => "an outcome",
            #[expect(unreachable_patterns)]
            _ => "a decision",
        };
        format!("`{}` ({kind} for {})", item.id, item.tool)
    });
    let items = items.collect::<Vec<_>>().join(", ");
    Err(ApiError::invalid(format_args!("set `item` to one of: {items}")))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NoFields {}

pub(super) async fn cancel(
    access: CallerRuntime,
    OwnRun(run): OwnRun,
    Options(query): Options<WaitQuery>,
    _: Body<NoFields>,
) -> Answer {
    let handle = access.runtime.begin_cancel(run).await?;
    query.answer(&access, StatusCode::OK, handle).await
}

pub(super) async fn resume(
    access: CallerRuntime,
    OwnRun(run): OwnRun,
    Options(query): Options<WaitQuery>,
    _: Body<NoFields>,
) -> Answer {
    query.answer(&access, StatusCode::OK, resume_or_follow(&access, &run).await?).await
}

pub(super) async fn resume_or_follow(
    access: &CallerRuntime,
    run: &RunId,
) -> Result<RunHandle, Error> {
    match access.runtime.resume(run).await {
        Err(Error::RunActive(_)) => access.runtime.follow(run).await,
        resumed => resumed,
    }
}
