//! The routes that start runs. Each answers with the run.

use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::access::{CallerRuntime, check_is_root, lacks};
use super::actions::{Answer, WaitQuery};
use super::body::Body;
use super::caller::Right;
use super::error::ApiError;
use super::extract::{Options, Run};
use super::new_run::{Labels, NewRun};
use super::prompt::{Attachment, prompt};
use crate::{
    Error, RequestError, RequestErrorKind, RunFilter, RunHandle, RunId, RunInfo, RunRequest,
    ThreadId,
};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "NewRun")]
pub(super) struct StartBody {
    prompt: Option<String>,
    /// In place of a prompt. It may be `null`.
    #[serde(default, deserialize_with = "given")]
    input: Option<Value>,
    start_at: Option<String>,
    #[serde(default)]
    attachments: Vec<Attachment>,
    agent: Option<String>,
    /// With it, the request can be sent again safely.
    #[schemars(with = "Option<String>")]
    run_id: Option<RunId>,
    /// The thread to continue or to create.
    #[schemars(with = "Option<String>")]
    thread_id: Option<ThreadId>,
    max_turns: Option<u32>,
    /// Ends the run once it has cost this much.
    #[schemars(range(min = 0))]
    max_cost_usd: Option<f64>,
    #[serde(default)]
    metadata: Labels,
    /// Only for a fork.
    turn: Option<u32>,
    #[serde(default)]
    inexact: bool,
    #[serde(default)]
    queue: bool,
    /// In place of the prompt and its attachments.
    #[serde(skip)]
    message: Option<RunRequest>,
}

fn given<'a, D: Deserializer<'a>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}

pub(super) async fn start(
    access: CallerRuntime,
    Options(query): Options<WaitQuery>,
    Body(body): Body<StartBody>,
) -> Answer {
    if body.turn.is_some() {
        return Err(ApiError::invalid("`turn` is for /api/runs/RUN/fork"));
    }
    let (status, handle) = body.start_once(&access, None).await?;
    query.answer(&access, status, handle).await
}

pub(super) async fn fork(
    access: CallerRuntime,
    Run(source): Run,
    Options(query): Options<WaitQuery>,
    Body(body): Body<StartBody>,
) -> Answer {
    check_is_root(&source)?;
    access.check_may_act_on(&source)?;
    let (status, handle) = body.start_once(&access, Some(&source)).await?;
    query.answer(&access, status, handle).await
}

/// Starts a run with `message` on a thread, as the request for a new run does.
pub(super) async fn on_thread(
    access: &CallerRuntime,
    thread: &ThreadId,
    agent: Option<String>,
    message: RunRequest,
) -> Result<RunHandle, ApiError> {
    access.check_may_start()?;
    let body = StartBody {
        agent,
        thread_id: Some(thread.clone()),
        message: Some(message),
        ..StartBody::default()
    };
    body.start(access, None).await
}

impl StartBody {
    /// With a `source`, the run is a fork of it.
    async fn start_once(
        self,
        access: &CallerRuntime,
        source: Option<&RunInfo>,
    ) -> Result<(StatusCode, RunHandle), ApiError> {
        access.check_may_start()?;
        if self.run_id.is_none() {
            return Ok((StatusCode::CREATED, self.start(access, source).await?));
        }
        let first = match self.first(access).await? {
            Some(first) => first,
            None => match self.clone().start(access, source).await {
                Ok(handle) if handle.is_new() => return Ok((StatusCode::CREATED, handle)),
                Ok(handle) => return Ok((StatusCode::OK, handle)),
                // The same request may have won a race, with other labels of the server's.
                Err(error) => self.first(access).await?.ok_or(error)?,
            },
        };
        Ok((StatusCode::OK, self.repeat(access, &first, source).await?))
    }

    /// The run that already has the id.
    async fn first(&self, access: &CallerRuntime) -> Result<Option<RunInfo>, Error> {
        let Some(id) = &self.run_id else { return Ok(None) };
        match access.runtime.run_info(id).await {
            Err(Error::UnknownRun(_)) => Ok(None),
            run => run.map(Some),
        }
    }

    /// The labels that the server gave `first` stay, since it may choose others each time.
    async fn repeat(
        mut self,
        access: &CallerRuntime,
        first: &RunInfo,
        source: Option<&RunInfo>,
    ) -> Result<RunHandle, ApiError> {
        if !access.may_act_on(first) {
            let message = format!("another's run has the id `{}`; choose another id", first.run_id);
            return Err(
                Error::from(RequestError::new(RequestErrorKind::RunIdTaken, message)).into()
            );
        }
        let first_turn = first.forked_from.as_ref().map(|point| point.turn);
        self.turn = source.map(|source| self.turn.or(first_turn).unwrap_or(source.turns));
        let agent = self.agent.take().unwrap_or_else(|| first.agent.clone());
        let mut own = std::mem::take(&mut self.metadata);
        own.retain(|key, _| !access.caller.metadata.contains_key(key));
        let request = access.caller.apply(self.request(access, source)?)?;
        let request = request.extend_metadata(&first.metadata).extend_metadata(own);
        Ok(access.runtime.start_named(&agent, request).await?)
    }

    async fn start(
        mut self,
        access: &CallerRuntime,
        source: Option<&RunInfo>,
    ) -> Result<RunHandle, ApiError> {
        let rules = &access.rules;
        self.turn = source.map(|source| self.turn.unwrap_or(source.turns));
        let earlier = match (source, &self.thread_id) {
            (Some(source), _) => Some(source.clone()),
            (None, Some(thread)) => last_run(access, thread).await?,
            (None, None) => None,
        };
        let earlier = earlier.as_ref();
        if let Some(key) = self.metadata.keys().find(|key| rules.description.is_setting(key)) {
            return Err(ApiError::invalid(format_args!(
                "the label `{key}` is the server's to set; leave it out"
            )));
        }
        let agent = rules.choose_agent(self.agent.take(), earlier)?;
        let labels = rules.admit(&NewRun { agent: &agent, earlier, fork_turn: self.turn })?;
        if let Some(own) = rules.description.agent(&agent).map(|agent| agent.max_turns)
            && self.max_turns.is_some_and(|max_turns| own < max_turns)
        {
            return Err(ApiError::invalid(format_args!(
                "`max_turns` can only lower the agent's own, which is {own}"
            )));
        }
        let request = self.request(access, earlier)?.extend_metadata(labels);
        Ok(access.runtime.start_named(&agent, access.caller.apply(request)?).await?)
    }

    /// What the client asks for. With a `turn`, that is a fork of `earlier`.
    fn request(
        self,
        access: &CallerRuntime,
        earlier: Option<&RunInfo>,
    ) -> Result<RunRequest, ApiError> {
        let text = match (self.prompt, self.input) {
            _ if self.message.is_some() => String::new(),
            (Some(prompt), None) => prompt,
            (None, Some(mut input)) => {
                input.sort_all_objects();
                input.to_string()
            }
            (None, None) => {
                return Err(ApiError::invalid("missing field `prompt`, or `input` in its place"));
            }
            (Some(_), Some(_)) => {
                return Err(ApiError::invalid("send a `prompt` or an `input`, not both"));
            }
        };
        let mut request =
            self.message.map_or_else(|| prompt(text, self.attachments), Ok)?.inexact(self.inexact);
        match self.max_cost_usd {
            Some(..0.0) => return Err(ApiError::invalid("`max_cost_usd` must be 0 or more")),
            Some(usd) => request = request.max_cost_usd(usd),
            None => {}
        }
        if self.queue {
            request = request.queued();
        }
        if let Some(time) = &self.start_at {
            let wrong = |why| ApiError::invalid(format_args!("`start_at` is not valid; {why}"));
            request = request.at(crate::util::time::parse(time).map_err(wrong)?);
        }
        if let (Some(source), Some(turn)) = (earlier, self.turn) {
            request = request.fork_run(&source.run_id, turn).context(&source.context);
            // Its settings are the server's to choose, as those of a continued thread are.
            let is_clients =
                |(key, _): &(&String, &String)| !access.rules.description.is_setting(key);
            request = request.extend_metadata(source.metadata.iter().filter(is_clients));
            if let Some(thread) = self.thread_id {
                request = request.new_thread(thread);
            }
        } else if let Some(thread) = self.thread_id {
            request = request.thread(thread);
        }
        if let Some(id) = self.run_id {
            request = request.id(id);
        }
        if let Some(max_turns) = self.max_turns {
            request = request.max_turns(max_turns);
        }
        Ok(request.extend_metadata(self.metadata))
    }
}

/// Refuses another's thread. One without runs, as after an import, is nobody's.
pub(super) async fn last_run(
    access: &CallerRuntime,
    thread: &ThreadId,
) -> Result<Option<RunInfo>, ApiError> {
    let last = access.runtime.runs(RunFilter::new().on_thread(thread).limit(1)).await?.pop();
    let is_allowed = match &last {
        _ if access.caller.has(Right::ActOnAll) => true,
        Some(last) => access.caller.owns(last) || access.has_thread(thread).await?,
        None => match access.runtime.thread(thread).await {
            Err(Error::UnknownThread(_)) => true,
            found => found.map(|_| false)?,
        },
    };
    if !is_allowed {
        return Err(lacks(Right::ActOnAll, "continue another's thread"));
    }
    Ok(last)
}
