//! A stored run as a file, from which a test can replay it.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Runtime;
use crate::error::Error;
use crate::execution::registry::Registered;
use crate::store::{self, RunQuery, RunRecord};
use crate::types::inbox::InboxEntry;
use crate::types::message::{Message, Part};
use crate::types::{RequestErrorKind, RunContext, RunId, ThreadId};

/// A run, with the runs before it on its thread and their subagents' threads. [`Runtime::recording`]
/// gives one, and `testing::replay` plays it.
///
/// It holds whole conversations and their context, so read it before you commit it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    pub(crate) format: u32,
    pub(crate) namespace: String,
    pub(crate) thread_id: ThreadId,
    /// The thread's state before the first of the runs, if it did not begin with that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) earlier_state: Option<Value>,
    pub(crate) runs: Vec<RecordedRun>,
    #[serde(default)]
    pub(crate) agents: BTreeMap<String, Brief>,
    pub(crate) threads: BTreeMap<ThreadId, Vec<Message>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecordedRun {
    pub(crate) run_id: RunId,
    pub(crate) agent: String,
    pub(crate) context: Value,
    pub(crate) metadata: BTreeMap<String, String>,
    pub(crate) max_turns: u32,
    /// Where its messages are in the thread.
    pub(crate) messages: Range<u32>,
    /// Which of those were sent to it while it was open.
    pub(crate) sent: Vec<u32>,
    pub(crate) exit: String,
}

/// What an agent's model is told beside the thread. A part that a file lacks is not compared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Brief {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) system: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools: Option<Vec<ToolBrief>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ToolBrief {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) schema: Value,
    /// The model is not told of this, but a replay should notice when it is gone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) approval: bool,
}

impl Recording {
    pub(crate) const FORMAT: u32 = 1;

    /// The text of its file.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    /// A store holds no requests, so this is what the present build would tell the agent's model.
    pub(crate) fn brief_of(&self, agent: &Registered) -> Brief {
        let run = self.runs.last().map(|last| RunContext {
            namespace: self.namespace.clone(),
            run_id: last.run_id.clone(),
            thread_id: self.thread_id.clone(),
            agent: agent.definition.outline.name.to_owned(),
            metadata: last.metadata.clone(),
            context: last.context.clone(),
        });
        let tools = agent.specs.iter().map(|spec| ToolBrief {
            name: spec.name().to_owned(),
            description: spec.description().to_owned(),
            schema: spec.schema().clone(),
            approval: spec.needs_approval,
        });
        let system = run.and_then(|run| agent.definition.plain_system_prompt(&run));
        Brief { system, tools: Some(tools.collect()) }
    }
}

impl Runtime {
    /// Reads a run that has ended, for a regression test.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), Box<dyn std::error::Error>> {
    /// let recording = runtime.recording("order-17").await?;
    /// std::fs::write("tests/refund.json", recording.to_json())?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Request`] if it has not ended, is a subagent's, or its messages were cut from its thread.
    pub async fn recording(&self, run: impl Into<RunId>) -> Result<Recording, Error> {
        let last = self.root(&run.into()).await?;
        let (thread, end) = (last.thread(), last.messages().end);
        let runs = self.runs_up_to(last).await?;
        let start = runs.first().map_or(0, |first| first.messages().start);
        let history = self.store.state_history(&thread).await?;
        let earlier = history.at(start, false)?.filter(|_| start > 0);
        let mut recording = Recording {
            format: Recording::FORMAT,
            namespace: self.namespace.to_string(),
            thread_id: thread.id.clone(),
            earlier_state: earlier.and_then(|history| history.state),
            runs: Vec::new(),
            agents: BTreeMap::new(),
            threads: self.threads_from(thread.id.clone(), end).await?,
        };
        let is_of_workflow = |it: &Message| matches!(it, Message::Assistant(reply) if reply.model == crate::types::message::WORKFLOW);
        if recording.threads.values().flatten().any(is_of_workflow) {
            let why = "a recording holds conversations, and this run is or calls a workflow; test it with `crash_test`";
            return Err(Error::request(RequestErrorKind::NotAConversation, why));
        }
        let messages = recording.threads.get(&thread.id).map_or(&[][..], Vec::as_slice);
        for run in &runs {
            recording.runs.push(recorded(run, &self.store.inbox(&run.key, 0).await?, messages));
        }
        for agent in runs.iter().flat_map(|run| self.registry().tree_of(&run.session.plan().agent))
        {
            let name = agent.definition.outline.name.to_owned();
            recording.agents.insert(name, recording.brief_of(agent));
        }
        Ok(recording)
    }

    /// Oldest first, as far back as each begins where the one before ends.
    async fn runs_up_to(&self, last: RunRecord) -> Result<Vec<RunRecord>, Error> {
        let id = last.key.id.clone();
        if !last.session.has_ended() {
            let why = format!("the run `{id}` has not ended; record it once it has");
            return Err(Error::request(RequestErrorKind::RunTruncated, why));
        }
        if !is_whole(&last) {
            let why = format!("the run `{id}` is not whole in its thread; record another");
            return Err(Error::request(RequestErrorKind::RunTruncated, why));
        }
        let (thread, before) = (Some(last.thread().id), Some(id));
        let query = RunQuery { parent: None, thread, only_open: false, before, limit: u32::MAX };
        let (mut start, mut runs) = (last.messages().start, vec![last]);
        for run in self.store.runs(&self.namespace, query).await? {
            if is_whole(&run) && run.messages().end == start {
                start = run.messages().start;
                runs.push(run);
            }
        }
        runs.reverse();
        Ok(runs)
    }

    /// The first `length` messages of a thread, and the threads of the subagents that they name.
    async fn threads_from(
        &self,
        root: ThreadId,
        length: u32,
    ) -> Result<BTreeMap<ThreadId, Vec<Message>>, Error> {
        let (mut threads, mut waiting) = (BTreeMap::new(), vec![(root, 0..length)]);
        while let Some((id, positions)) = waiting.pop() {
            if threads.contains_key(&id) {
                continue;
            }
            let mut messages = Vec::new();
            for (_, mut message) in self.store.messages(&self.key(id.clone()), positions).await? {
                match &mut message {
                    Message::User(_) => {}
                    // Signatures are long, and mean something only to their service.
                    Message::Assistant(reply) => {
                        reply.parts.retain(|it| !matches!(it, Part::Native(_)))
                    }
                    Message::Tool(result) => {
                        *result.seen = Default::default();
                        let child = result.subagent.as_ref().map(|run| run.thread_id.clone());
                        waiting.extend(child.map(|child| (child, store::ALL)));
                    }
                }
                messages.push(message);
            }
            threads.insert(id, messages);
        }
        Ok(threads)
    }
}

fn is_whole(run: &RunRecord) -> bool {
    let messages = run.messages();
    !messages.is_empty() && messages.end == run.session.position()
}

fn recorded(run: &RunRecord, inbox: &[InboxEntry], thread: &[Message]) -> RecordedRun {
    let mut later = (0..).zip(thread).skip(run.messages().start as usize + 1);
    let sent = inbox.iter().filter_map(|entry| {
        let InboxEntry::Message { content, .. } = entry else { return None };
        later.find(|(_, it)| matches!(it, Message::User(it) if it.content == *content))
    });
    let RunContext { run_id, agent, context, mut metadata, .. } = run.input.context.clone();
    // The command line's settings name paths of its machine.
    metadata.retain(|key, _| !key.starts_with("zeitlich."));
    RecordedRun {
        run_id,
        agent,
        context,
        metadata,
        max_turns: run.session.plan().max_turns,
        messages: run.messages(),
        sent: sent.map(|(position, _)| position).collect(),
        exit: run.session.stop_reason().map_or("", |exit| exit.reason()).to_owned(),
    }
}
