//! The routes that start runs. Each answers with the run.

use http::StatusCode;
use serde::Deserialize;

use super::actions::{Answer, WaitQuery};
use super::caller::CallerRuntime;
use super::error::ApiError;
use super::extract::{Body, Options, Run};
use super::new_run::{Labels, NewRun};
use super::prompt::{Attachment, prompt};
use crate::{Error, RunFilter, RunHandle, RunId, RunInfo, RunRequest, ThreadId};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StartBody {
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
    #[serde(default)]
    inexact: bool,
}

pub(super) async fn start(
    access: CallerRuntime,
    Options(query): Options<WaitQuery>,
    Body(body): Body<StartBody>,
) -> Answer {
    if body.turn.is_some() {
        return Err(ApiError::invalid("`turn` is for /api/runs/RUN/fork"));
    }
    if let Some(first) = body.first(&access).await? {
        return query
            .answer(&access, StatusCode::OK, body.repeat(&access, &first, None).await?)
            .await;
    }
    let last = match &body.thread_id {
        Some(id) => access.runtime.runs(RunFilter::new().on_thread(id).limit(1)).await?.pop(),
        None => None,
    };
    let handle = body.start(&access, last.as_ref()).await?;
    query.answer(&access, StatusCode::CREATED, handle).await
}

pub(super) async fn fork(
    access: CallerRuntime,
    Run(source): Run,
    Options(query): Options<WaitQuery>,
    Body(mut body): Body<StartBody>,
) -> Answer {
    let source = access.root(&source).await?;
    if let Some(first) = body.first(&access).await? {
        let turn = first.forked_from.as_ref().map_or(source.turns, |point| point.turn);
        body.turn.get_or_insert(turn);
        let handle = body.repeat(&access, &first, Some(&source)).await?;
        return query.answer(&access, StatusCode::OK, handle).await;
    }
    body.turn.get_or_insert(source.turns);
    let handle = body.start(&access, Some(&source)).await?;
    query.answer(&access, StatusCode::CREATED, handle).await
}

impl StartBody {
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
        access.check_may_change(first)?;
        let agent = self.agent.take().unwrap_or_else(|| first.agent.clone());
        let mut own = std::mem::take(&mut self.metadata);
        own.retain(|key, _| !access.caller.metadata.contains_key(key));
        let request = access.apply_caller(self.request(access, source)?)?;
        let request = request.extend_metadata(&first.metadata).extend_metadata(own);
        Ok(access.runtime.start_named(&agent, request).await?)
    }

    /// With a `turn`, the run is a fork of `earlier`.
    async fn start(
        mut self,
        access: &CallerRuntime,
        earlier: Option<&RunInfo>,
    ) -> Result<RunHandle, ApiError> {
        let rules = &access.rules;
        earlier.into_iter().try_for_each(|run| access.check_may_change(run))?;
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
        Ok(access.runtime.start_named(&agent, access.apply_caller(request)?).await?)
    }

    /// What the client asks for.
    fn request(
        self,
        access: &CallerRuntime,
        earlier: Option<&RunInfo>,
    ) -> Result<RunRequest, ApiError> {
        let mut request = prompt(self.prompt, self.attachments)?.inexact(self.inexact);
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
