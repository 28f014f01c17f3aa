//! The routes that start runs and steer them. Each answers with the run.

use axum::Json;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::caller::Access;
use super::extract::{Body, Options, Run};
use super::host::{Earlier, Labels, Purpose};
use super::{ApiError, view};
use crate::message::{Document, Media};
use crate::types::RESERVED_LABELS;
use crate::types::inbox::Decision;
use crate::{Error, PendingKind, RunFilter, RunHandle, RunId, RunInfo, RunRequest, ThreadId};

type Answer = Result<(StatusCode, Json<Value>), ApiError>;

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Patience {
    /// Whether to answer only once the run stands still.
    #[serde(default)]
    wait: bool,
}

impl Patience {
    async fn answer(self, access: &Access, status: StatusCode, handle: RunHandle) -> Answer {
        let run = handle.run_id().clone();
        if self.wait {
            handle.outcome().await?;
        }
        Ok((status, Json(view::run(&access.runtime.run_info(run).await?))))
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Attachment {
    Image { media_type: String, data: String },
    Pdf { name: String, data: String },
    Text { name: String, text: String },
}

fn prompt(text: String, attachments: Vec<Attachment>) -> Result<RunRequest, ApiError> {
    let decode = |data: String| {
        let why = |why| format!("an attachment's `data` is not standard base64: {why}");
        STANDARD.decode(data).map_err(|error| ApiError::invalid(why(error)))
    };
    attachments.into_iter().try_fold(RunRequest::new(text), |request, attachment| {
        Ok(match attachment {
            Attachment::Image { media_type, data } => {
                request.image(Media::new(media_type, decode(data)?))
            }
            Attachment::Pdf { name, data } => request.document(Document::pdf(name, decode(data)?)),
            Attachment::Text { name, text } => request.document(Document::text(name, text)),
        })
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    prompt: String,
    #[serde(default)]
    attachments: Vec<Attachment>,
    agent: Option<String>,
    run_id: Option<RunId>,
    thread_id: Option<ThreadId>,
    max_turns: Option<u32>,
    #[serde(default)]
    metadata: Labels,
    /// Only for a fork.
    turn: Option<u32>,
}

impl NewRun {
    /// `place` says which messages come before the prompt.
    async fn start(
        self,
        access: &Access,
        earlier: Earlier<'_>,
        place: impl FnOnce(RunRequest) -> RunRequest,
    ) -> Result<RunHandle, ApiError> {
        if let Some(key) = self.metadata.keys().find(|key| key.starts_with(RESERVED_LABELS)) {
            return Err(ApiError::invalid(format_args!(
                "the label `{key}` is the server's to set; choose one without `{RESERVED_LABELS}`"
            )));
        }
        let (agent, labels) = access.host.new_run(self.agent, earlier)?;
        let mut request = place(prompt(self.prompt, self.attachments)?);
        for (key, value) in self.metadata.iter().chain(&labels) {
            request = request.metadata(key, value);
        }
        request = self.run_id.into_iter().fold(request, RunRequest::id);
        request = self.max_turns.into_iter().fold(request, RunRequest::max_turns);
        let runtime = access.runtime_with(&labels, Purpose::Work).await?;
        if let Some(most) = runtime.max_turns_of(&agent).filter(|it| Some(*it) < self.max_turns) {
            return Err(ApiError::invalid(format_args!(
                "`max_turns` can only lower the agent's own, which is {most}"
            )));
        }
        Ok(runtime.start_named(&agent, access.sign(request)?).await?)
    }

    /// The run that already has the id. It goes on with its own settings, not this request's.
    async fn repeated(&self, access: &Access) -> Result<Option<RunHandle>, Error> {
        let Some(id) = &self.run_id else { return Ok(None) };
        let (run, runtime) = match access.open(id, Purpose::Work).await {
            Err(Error::UnknownRun(_)) => return Ok(None),
            opened => opened?,
        };
        let agent = self.agent.as_ref().unwrap_or(&run.agent);
        runtime.start_named(agent, RunRequest::new("-").id(id)).await.map(Some)
    }
}

pub(super) async fn start(
    access: Access,
    Options(patience): Options<Patience>,
    Body(new): Body<NewRun>,
) -> Answer {
    if new.turn.is_some() {
        return Err(ApiError::invalid("`turn` is for /api/runs/RUN/fork"));
    }
    if let Some(handle) = new.repeated(&access).await? {
        return patience.answer(&access, StatusCode::OK, handle).await;
    }
    let thread = new.thread_id.clone();
    let last = match &thread {
        Some(it) => access.runtime.runs(RunFilter::new().on_thread(it).limit(1)).await?.pop(),
        None => None,
    };
    let earlier = last.as_ref().map_or(Earlier::Nothing, Earlier::Thread);
    let place = |request| thread.into_iter().fold(request, RunRequest::thread);
    patience.answer(&access, StatusCode::CREATED, new.start(&access, earlier, place).await?).await
}

pub(super) async fn fork(
    access: Access,
    Run(source): Run,
    Options(patience): Options<Patience>,
    Body(new): Body<NewRun>,
) -> Answer {
    access.runtime.check_root(&source).await?;
    if let Some(handle) = new.repeated(&access).await? {
        return patience.answer(&access, StatusCode::OK, handle).await;
    }
    let inherited = access.runtime.context_of(&source).await?;
    let source = access.runtime.run_info(source).await?;
    let (turn, thread) = (new.turn.unwrap_or(source.turns), new.thread_id.clone());
    let place = |request: RunRequest| {
        let request = request.fork_run(&source.run_id, turn).context(&inherited.context);
        let labels = inherited.metadata.iter();
        let request = labels.fold(request, |request, (key, value)| request.metadata(key, value));
        thread.into_iter().fold(request, RunRequest::new_thread)
    };
    let handle = new.start(&access, Earlier::Fork(&source, turn), place).await?;
    patience.answer(&access, StatusCode::CREATED, handle).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewMessage {
    text: String,
    #[serde(default)]
    attachments: Vec<Attachment>,
    message_id: Option<String>,
}

pub(super) async fn send(
    access: Access,
    Run(run): Run,
    Options(patience): Options<Patience>,
    Body(NewMessage { text, attachments, message_id }): Body<NewMessage>,
) -> Answer {
    let message = message_id.into_iter().fold(prompt(text, attachments)?, RunRequest::message_id);
    let (_, runtime) = access.open(&run, Purpose::Work).await?;
    patience.answer(&access, StatusCode::OK, runtime.send(run, message).await?).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Answered {
    item: Option<String>,
    text: String,
}

pub(super) async fn answer(
    access: Access,
    Run(run): Run,
    Options(patience): Options<Patience>,
    Body(Answered { item, text }): Body<Answered>,
) -> Answer {
    decide(&access, &run, patience, item, Decision::Answer(text)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Approved {
    item: Option<String>,
}

pub(super) async fn approve(
    access: Access,
    Run(run): Run,
    Options(patience): Options<Patience>,
    Body(Approved { item }): Body<Approved>,
) -> Answer {
    decide(&access, &run, patience, item, Decision::Approve).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Denied {
    item: Option<String>,
    reason: Option<String>,
}

pub(super) async fn deny(
    access: Access,
    Run(run): Run,
    Options(patience): Options<Patience>,
    Body(Denied { item, reason }): Body<Denied>,
) -> Answer {
    decide(&access, &run, patience, item, Decision::Deny(reason.unwrap_or_default())).await
}

async fn decide(
    access: &Access,
    run: &RunId,
    patience: Patience,
    item: Option<String>,
    decision: Decision,
) -> Answer {
    access.runtime.check_root(run).await?;
    let (run, runtime) = access.open(run, Purpose::Work).await?;
    let item = item.ok_or_else(|| no_item(&run))?;
    let handle = runtime.decide(run.run_id, &item, decision).await?;
    patience.answer(access, StatusCode::OK, handle).await
}

/// There is no default, since a request that is sent again would decide the run's next item.
fn no_item(run: &RunInfo) -> ApiError {
    let items = run.pending.iter().map(|item| {
        let kind = if item.kind == PendingKind::Approval { "an approval" } else { "an answer" };
        format!("`{}` ({kind} for {})", item.id, item.tool)
    });
    match items.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => ApiError::invalid("`item` is missing, and nothing is pending"),
        items => ApiError::invalid(format_args!("set `item` to one of: {items}")),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

pub(super) async fn cancel(
    access: Access,
    Run(run): Run,
    Options(patience): Options<Patience>,
    _: Body<Nothing>,
) -> Answer {
    let (_, runtime) = access.open(&run, Purpose::Cancel).await?;
    let handle = runtime.follow(&run).await?;
    handle.cancel().await?;
    if patience.wait {
        runtime.cancel(run).await?;
    }
    Patience { wait: false }.answer(&access, StatusCode::OK, handle).await
}

pub(super) async fn resume(
    access: Access,
    Run(run): Run,
    Options(patience): Options<Patience>,
    _: Body<Nothing>,
) -> Answer {
    let (_, runtime) = access.open(&run, Purpose::Work).await?;
    let handle = match runtime.resume(&run).await {
        Err(Error::RunActive(_)) => runtime.follow(run).await?,
        resumed => resumed?,
    };
    patience.answer(&access, StatusCode::OK, handle).await
}
