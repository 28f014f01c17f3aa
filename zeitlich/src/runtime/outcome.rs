use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Runtime;
use crate::agent::output;
use crate::error::Error;
use crate::store::RunRecord;
use crate::types::{
    Exit, Failure, FailureKind, Kept, PendingItem, RunId, SandboxId, ThreadId, Usage,
};

/// What the `T` of an [`Outcome`] or of a handle is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OutputForm {
    /// The agent's own output.
    Typed,
    Text,
}

/// What came of a run. `T` is its agent's output.
#[non_exhaustive]
pub struct Outcome<T = String> {
    /// The run.
    pub run_id: RunId,
    /// Its thread.
    pub thread_id: ThreadId,
    /// How it ended, or why it stands still.
    pub exit: Exit,
    /// The text of its last reply, once it has ended.
    pub text: String,
    /// How often its own model replied.
    pub turns: u32,
    /// The tokens of the run, its subagents and its tools.
    pub usage: Usage,
    /// What it waits for, and its subagents do.
    pub pending: Vec<PendingItem>,
    /// Everything that outlives it.
    pub kept: Vec<Kept>,
    /// What else failed after the cause of the exit, or while subagents cleaned up.
    pub later_failures: Vec<Failure>,
    /// The sandbox that it worked in itself, if that still exists.
    pub sandbox_id: Option<SandboxId>,
    /// The agent that had the conversation last, if it was handed over in this run or before it.
    pub handed_to: Option<String>,
    /// The output, where it is not just the text.
    json: Option<Value>,
    output: PhantomData<fn() -> T>,
}

impl<T> Outcome<T> {
    /// The agent's output. For a run that was resumed or started by name, that is text: the
    /// answer, or the JSON of a typed one.
    ///
    /// # Errors
    ///
    /// [`Error::NoOutput`] unless the run completed.
    pub fn into_output(self) -> Result<T, Error>
    where
        T: DeserializeOwned,
    {
        let missing = |exit| Error::NoOutput { run_id: self.run_id, exit };
        if self.exit != Exit::Completed {
            return Err(missing(self.exit));
        }
        T::deserialize(self.json.unwrap_or(Value::String(self.text))).map_err(|why| {
            let why = format!("its stored answer no longer fits the agent's output: {why}");
            missing(Exit::Failed(Failure::new(FailureKind::Output, why)))
        })
    }
}

impl<T> Clone for Outcome<T> {
    fn clone(&self) -> Self {
        Self {
            run_id: self.run_id.clone(),
            thread_id: self.thread_id.clone(),
            exit: self.exit.clone(),
            text: self.text.clone(),
            turns: self.turns,
            usage: self.usage,
            pending: self.pending.clone(),
            kept: self.kept.clone(),
            later_failures: self.later_failures.clone(),
            sandbox_id: self.sandbox_id.clone(),
            handed_to: self.handed_to.clone(),
            json: self.json.clone(),
            output: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Outcome<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcome")
            .field("run_id", &self.run_id)
            .field("thread_id", &self.thread_id)
            .field("exit", &self.exit)
            .field("text", &self.text)
            .field("turns", &self.turns)
            .field("usage", &self.usage)
            .field("pending", &self.pending)
            .field("kept", &self.kept)
            .field("later_failures", &self.later_failures)
            .field("sandbox_id", &self.sandbox_id)
            .field("handed_to", &self.handed_to)
            .finish_non_exhaustive()
    }
}

impl Runtime {
    /// `form` says what `T` is.
    pub(super) async fn outcome<T>(
        &self,
        run: RunRecord,
        form: OutputForm,
    ) -> Result<Outcome<T>, Error> {
        let session = &run.session;
        let exit = session.stop_reason().ok_or_else(|| Error::RunActive(run.key.id.clone()))?;
        let agent = self.registry().agent(session.agent()).ok();
        let format = agent.and_then(|agent| agent.definition.output.as_ref());
        let json = format.and_then(|_| output::parse(&run.text).ok());
        Ok(Outcome {
            thread_id: run.thread().id,
            exit,
            pending: session.items().cloned().collect(),
            turns: session.turns(),
            usage: session.usage(),
            kept: self.kept_by(&run).await?,
            later_failures: session.later_failures().to_vec(),
            sandbox_id: session.sandbox_id(),
            handed_to: session.handed_to().map(str::to_owned),
            json: json
                .map(|json| if form == OutputForm::Typed { json } else { json.to_string().into() }),
            output: PhantomData,
            run_id: run.key.id,
            text: run.text,
        })
    }
}
