//! Who a request is from, as the application's own middleware says.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::{Error, RunInfo, RunRequest};

/// The label that says whose a run is.
const USER: &str = "zeitlich.user";

/// What your middleware knows of a request's sender. Put it in the request's extensions.
///
/// By default a caller sees and talks in its own threads, and answers the questions that are put
/// to it. A request's body can set nothing of this, so hooks and tools can trust it.
///
/// ```
/// use zeitlich::server::{Caller, Right};
///
/// let customer = Caller::new().tenant("acme").user("17");
/// let approver = Caller::new().tenant("acme").user("4").may(Right::ReadAll).may(Right::Approve);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Caller {
    pub(super) tenant: Option<String>,
    /// The error says why the value is not JSON.
    context: Option<Result<Value, String>>,
    pub(super) metadata: BTreeMap<String, String>,
    rights: BTreeSet<Right>,
}

/// What a [`Caller`] may do beyond talking in its own threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Right {
    /// To read every run of its tenant.
    ReadAll,
    /// To decide any item of a run that it can read, such as an approval.
    Approve,
    /// To send signals to a workflow that it can read.
    Signal,
    /// To read every run of its tenant, and to do in each what that run's own user can.
    ActOnAll,
}

impl Caller {
    /// A sender of whom nothing is known yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the [namespace](crate::Runtime::namespace) that the request reads and writes. An empty one is refused.
    pub fn tenant(self, namespace: impl Into<String>) -> Self {
        Self { tenant: Some(namespace.into()), ..self }
    }

    /// Says who the sender is. The runs that it starts have this as their label `zeitlich.user`,
    /// and are its own. An empty id is refused.
    pub fn user(self, id: impl Into<String>) -> Self {
        self.metadata(USER, id)
    }

    /// Sets the [context](RunRequest::context) of a run that the request starts.
    ///
    /// A run that was started without a [`user`](Self::user) belongs to those with its context.
    pub fn context(self, context: &impl Serialize) -> Self {
        Self { context: Some(serde_json::to_value(context).map_err(|why| why.to_string())), ..self }
    }

    /// Grants a right.
    pub fn may(mut self, right: Right) -> Self {
        self.rights.insert(right);
        self
    }

    /// Grants every right.
    pub fn operator(self) -> Self {
        [Right::ReadAll, Right::Approve, Right::Signal, Right::ActOnAll]
            .into_iter()
            .fold(self, Self::may)
    }

    /// Adds a label to a run that the request starts. It replaces one in the body, and can
    /// choose the run's [`Configuration`](crate::Configuration).
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    pub(super) fn user_id(&self) -> Option<&str> {
        self.metadata.get(USER).map(String::as_str)
    }

    pub(super) fn has(&self, right: Right) -> bool {
        self.rights.contains(&right) || right == Right::ReadAll && self.has(Right::ActOnAll)
    }

    /// Whether its runs can be told from those of others.
    pub(super) fn is_known(&self) -> bool {
        match self.metadata.get(USER) {
            Some(user) => !user.is_empty(),
            None => !matches!(self.context, None | Some(Ok(Value::Null))),
        }
    }

    pub(super) fn owns(&self, run: &RunInfo) -> bool {
        self.is_known()
            && match (run.metadata.get(USER), &self.context) {
                (Some(user), _) => self.metadata.get(USER) == Some(user),
                (None, Some(Ok(context))) => !context.is_null() && *context == run.context,
                (None, _) => false,
            }
    }

    /// Puts what the middleware said on a new run, in place of what that has so far.
    pub(super) fn apply(&self, mut request: RunRequest) -> Result<RunRequest, Error> {
        if let Some(context) = &self.context {
            let unfit = |why| Error::Setup(format!("the caller's context is not JSON: {why}"));
            request = request.context(context.as_ref().map_err(unfit)?);
        }
        Ok(request.extend_metadata(&self.metadata))
    }
}
