//! What one request may reach.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;
use serde_json::Value;

use super::caller::{Caller, Right};
use super::causes::Causes;
use super::error::ApiError;
use super::json;
use super::new_run::StartRules;
use super::state::Shared;
use crate::{
    Error, PendingItem, PendingKind, RequestError, RequestErrorKind, RunFilter, RunId, RunInfo,
    Runtime, ThreadId,
};

/// How many runs are read at a time, to find a caller's own among them.
const SEARCH_PAGE: u32 = 200;

pub(super) struct CallerRuntime {
    /// In the caller's namespace.
    pub(super) runtime: Runtime,
    pub(super) rules: Arc<StartRules>,
    pub(super) causes: Arc<Causes>,
    pub(super) caller: Caller,
}

impl CallerRuntime {
    /// A run that the caller may not read is unknown to it.
    pub(super) async fn read(&self, id: &RunId) -> Result<RunInfo, Error> {
        let run = self.runtime.run_info(id).await?;
        if self.may_read(&run).await? { Ok(run) } else { Err(Error::UnknownRun(id.clone())) }
    }

    pub(super) async fn may_read(&self, run: &RunInfo) -> Result<bool, Error> {
        if self.caller.has(Right::ReadAll) || self.caller.owns(run) {
            return Ok(true);
        }
        let thread = match run.parent {
            Some(_) => self.runtime.run_info(&run.root).await?.thread_id,
            None => run.thread_id.clone(),
        };
        self.has_thread(&thread).await
    }

    /// The first of the caller's own runs that the filter lets through.
    pub(super) async fn own_runs(
        &self,
        mut filter: RunFilter,
        limit: usize,
    ) -> Result<Vec<RunInfo>, Error> {
        let mut own = Vec::new();
        while own.len() < limit {
            let page = self.runtime.runs(filter.clone().limit(SEARCH_PAGE)).await?;
            let next = page.get(SEARCH_PAGE as usize - 1).map(|run| run.run_id.clone());
            own.extend(page.into_iter().filter(|run| self.caller.owns(run)));
            let Some(next) = next else { break };
            filter = filter.before(next);
        }
        own.truncate(limit);
        Ok(own)
    }

    /// A thread is the caller's if one of its runs is, also after an operator has had the last word.
    pub(super) async fn has_thread(&self, thread: &ThreadId) -> Result<bool, Error> {
        Ok(!self.own_runs(RunFilter::new().on_thread(thread), 1).await?.is_empty())
    }

    /// A run, as callers get it.
    pub(super) fn run_json(&self, run: &RunInfo) -> Value {
        self.causes.hide_in_error(json::run(run))
    }

    /// Another's tools and hooks would act in that one's name.
    pub(super) fn may_act_on(&self, run: &RunInfo) -> bool {
        self.caller.has(Right::ActOnAll) || self.caller.owns(run)
    }

    pub(super) fn check_may_act_on(&self, run: &RunInfo) -> Result<(), ApiError> {
        if self.may_act_on(run) {
            Ok(())
        } else {
            Err(lacks(Right::ActOnAll, "act on another's run"))
        }
    }

    pub(super) fn check_may_decide(&self, run: &RunInfo, item: &str) -> Result<(), ApiError> {
        if self.caller.has(Right::Approve) {
            return Ok(());
        }
        match run.pending.iter().find(|it| it.id == item) {
            Some(item) if is_question(item) || is_callers_call(run, item) => {
                self.check_may_act_on(run)
            }
            Some(_) => Err(lacks(Right::Approve, "decide this item")),
            // It could begin to wait before the runtime looks, and be of any kind.
            None => {
                let message =
                    format!("the item `{item}` of the run `{}` is not pending", run.run_id);
                Err(Error::from(RequestError::new(RequestErrorKind::NotPending, message)).into())
            }
        }
    }

    /// A run must belong to somebody, unless its starter can act on all.
    pub(super) fn check_may_start(&self) -> Result<(), ApiError> {
        if self.caller.is_known() || self.caller.has(Right::ActOnAll) {
            Ok(())
        } else {
            Err(no_user())
        }
    }
}

pub(super) fn check_is_root(run: &RunInfo) -> Result<(), Error> {
    if run.parent.is_some() {
        let message =
            format!("`{}` is a subagent's run; name its root, `{}`", run.run_id, run.root);
        return Err(RequestError::new(RequestErrorKind::SubagentRun, message).into());
    }
    Ok(())
}

/// Whether it is put to the run's user. The result of any other call is the application's to give.
fn is_question(item: &PendingItem) -> bool {
    match item.kind {
        PendingKind::Answer => item.tool == "AskUserQuestion",
        kind => matches!(kind, PendingKind::Form | PendingKind::SignIn | PendingKind::Visit),
    }
}

/// Whether it is a call of a tool that the run's own request brought.
pub(super) fn is_callers_call(run: &RunInfo, item: &PendingItem) -> bool {
    item.kind == PendingKind::Answer
        && item.run_id == run.run_id
        && run.caller_tools.contains(&item.tool)
}

pub(super) fn lacks(right: Right, action: &str) -> ApiError {
    let message = format!("the caller may not {action}; that takes `Right::{right:?}`");
    ApiError::new(StatusCode::FORBIDDEN, "not_allowed", message)
}

fn no_user() -> ApiError {
    let message =
        "the caller has no identity; the server's middleware must give its `Caller` a `user`";
    ApiError::new(StatusCode::UNAUTHORIZED, "no_user", message)
}

impl FromRequestParts<Shared> for CallerRuntime {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, ApiError> {
        let caller = parts.extensions.get::<Caller>().cloned();
        if caller.is_none() && !(shared.is_open || shared.per_tenant) {
            let message = "the request has no caller; the server's middleware must add a `Caller`, \
                 unless it mounts `Api::open`";
            return Err(ApiError::new(StatusCode::UNAUTHORIZED, "no_caller", message));
        }
        let caller = caller.unwrap_or_else(|| Caller::new().operator());
        match (shared.per_tenant, caller.tenant.as_deref()) {
            // The empty namespace has the application's own runs.
            (true, None | Some("")) => Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "no_tenant",
                "the request has no tenant; the server's middleware must add a `Caller` with one",
            )),
            // It could spell the full name of a namespace inside another tenant's.
            (true, Some(tenant)) if tenant.contains(char::is_control) => Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "no_tenant",
                "the caller's tenant has a control character",
            )),
            // Its runs would not be resumed, and a route that forgot it would see the wrong ones.
            (false, Some(_)) => Err(Error::Setup(
                "the request has a tenant; mount `Api::per_tenant` in place of `Api::new`".into(),
            )
            .into()),
            _ if !(caller.is_known() || caller.has(Right::ReadAll)) => Err(no_user()),
            (_, tenant) => {
                let runtime = match tenant {
                    Some(tenant) => shared.runtime.namespace(tenant),
                    None => shared.runtime.clone(),
                };
                let (rules, causes) = (Arc::clone(&shared.rules), Arc::clone(&shared.causes));
                Ok(Self { runtime, rules, causes, caller })
            }
        }
    }
}
