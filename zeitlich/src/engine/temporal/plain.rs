//! Runs that are started with plain JSON, as by the `temporal` command.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::run::{WorkerParts, id_of_lost_run};
use crate::error::Error;
use crate::execution::request;
use crate::execution::request::{Planner, RunRequest};
use crate::session::Lineage;
use crate::store::RunKey;
use crate::types::{RequestError, RequestErrorKind, SandboxSnapshot};

const FORM: &str = r#"send a prompt as a JSON string, or {"prompt": "…"}"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Plain {
    prompt: String,
    thread_id: Option<String>,
    fork_thread: Option<String>,
    max_turns: Option<u32>,
    #[serde(default)]
    metadata: BTreeMap<String, String>,
    #[serde(default)]
    context: Value,
    sandbox: Option<String>,
    snapshot: Option<SandboxSnapshot>,
}

fn parse(input: &Value) -> Result<RunRequest, Error> {
    let invalid = |why: &str| RequestError::new(RequestErrorKind::InvalidTemporalInput, why);
    let plain: Plain = match input {
        Value::String(prompt) => return Ok(RunRequest::new(prompt)),
        Value::Object(_) => serde_path_to_error::deserialize(input)
            .map_err(|why| invalid(&format!("the request is not valid: {why}")).with_source(why))?,
        _ => return Err(invalid(&format!("the request has no prompt; {FORM}")).into()),
    };
    if plain.sandbox.is_some() && plain.snapshot.is_some() {
        return Err(invalid("the request has a `sandbox` and a `snapshot`; leave one out").into());
    }
    let mut request = RunRequest::new(plain.prompt).extend_metadata(plain.metadata);
    if !plain.context.is_null() {
        request = request.context(&plain.context);
    }
    if let Some(thread) = plain.thread_id {
        request = request.thread(thread);
    }
    if let Some(source) = plain.fork_thread {
        request = request.fork_thread(source);
    }
    if let Some(max_turns) = plain.max_turns {
        request = request.max_turns(max_turns);
    }
    if let Some(sandbox) = plain.sandbox {
        request = request.sandbox(sandbox);
    }
    if let Some(snapshot) = plain.snapshot {
        request = request.snapshot(snapshot);
    }
    Ok(request)
}

/// Stores the run that `input` asks for, unless an earlier attempt has. Gives the commits that an
/// earlier workflow with this id has seen.
pub(super) async fn store(
    worker: &WorkerParts,
    key: &RunKey,
    agent: &str,
    input: &Value,
) -> Result<Lineage, Error> {
    let request = parse(input)?.id(&key.id).checked()?;
    let (registries, store) = (&worker.registries, worker.store.as_ref());
    let seen = worker.workflows.seen_earlier(key, agent).await?;
    while let request::Planned::New(run) =
        request::plan(registries, store, &key.namespace, agent, &request, Planner::Worker).await?
    {
        if seen.is_some() {
            return Err(id_of_lost_run(key));
        }
        if store.create_run(&run).await? {
            break;
        }
    }
    Ok(seen.unwrap_or_default())
}
