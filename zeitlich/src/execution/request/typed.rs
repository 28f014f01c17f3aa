//! The typed parts of a request: its context and its input.

use std::any::Any;
use std::sync::Arc;

use serde_json::Value;

use super::{History, RunRequest};
use crate::agent::{DeclaredAgent, Outline};
use crate::error::Error;
use crate::execution::fit;
use crate::execution::registry::Registered;
use crate::store::{Catalog, Key, RunQuery, RunRecord, ThreadKey};
use crate::types::message::text_of;
use crate::types::{RequestErrorKind, StoreError};

/// The request whose prompt is the JSON of an input of `A`.
pub fn request_for<A: DeclaredAgent>(input: &dyn Any) -> RunRequest {
    let own = A::OUTLINE.input.ok_or_else(|| "the agent takes none".to_owned());
    match own.and_then(|own| (own.write)(input)) {
        Ok(mut json) => {
            // A request that is sent again must be the same, whatever the order of a map.
            json.sort_all_objects();
            RunRequest::new(json.to_string())
        }
        Err(why) => RunRequest { unwritable_input: Some(why), ..RunRequest::new("") },
    }
}

impl RunRequest {
    pub(crate) fn check_input(&self, outline: &Outline) -> Result<(), Error> {
        let Some(input) = outline.input else { return Ok(()) };
        input.check(&text_of(&self.prompt)).map_err(|why| {
            let (label, name) = (outline.label, input.name());
            let why = format!("`{label}` takes the JSON of a `{name}` as its prompt ({why})");
            Error::request(RequestErrorKind::InvalidInput, why)
        })
    }

    /// The run's context: the request's own, or for an agent that needs one, that of its thread.
    pub(super) async fn context_for(
        &self,
        agent: &Registered,
        store: &dyn Catalog,
        namespace: &Arc<str>,
    ) -> Result<Value, Error> {
        let mut context = self.context.clone().unwrap_or_default();
        if !self.has_context && agent.definition.outline.context.is_some() {
            // To a type such as an `Option`, none is a context like any other.
            let counts = match fit::given_context(agent, &Value::Null) {
                Ok(()) => |_: &RunRecord| true,
                Err(_) => has_context,
            };
            let earlier = match (&self.history, &self.thread_id) {
                (History::OfRun { source, .. }, _) => {
                    store.run(&Key::new(namespace, source.clone())).await?
                }
                (History::OfThread { source: thread, .. }, _)
                | (History::Own | History::OwnIfAny, Some(thread)) => {
                    last_run(store, &Key::new(namespace, thread.clone()), counts).await?
                }
                _ => None,
            };
            context = earlier.map(|run| run.input.context.context).unwrap_or_default();
        }
        fit::given_context(agent, &context).map_err(|why| {
            let why = format!("{why}; give one with `RunRequest::context` or --context");
            Error::request(RequestErrorKind::InvalidContext, why)
        })?;
        Ok(context)
    }
}

pub(crate) fn has_context(run: &RunRecord) -> bool {
    !run.input.context.context.is_null()
}

/// The newest run on a thread that `counts`.
pub(crate) async fn last_run(
    store: &dyn Catalog,
    thread: &ThreadKey,
    counts: fn(&RunRecord) -> bool,
) -> Result<Option<RunRecord>, StoreError> {
    let on_thread = Some(thread.id.clone());
    let mut query =
        RunQuery { parent: None, thread: on_thread, only_open: false, before: None, limit: 1 };
    loop {
        let runs = store.runs(&thread.namespace, query.clone()).await?;
        let Some(last) = runs.last().map(|run| run.key.id.clone()) else { return Ok(None) };
        if let Some(found) = runs.into_iter().find(counts) {
            return Ok(Some(found));
        }
        query = RunQuery { before: Some(last), limit: 100, ..query };
    }
}
