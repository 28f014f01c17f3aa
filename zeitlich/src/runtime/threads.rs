//! Reading, listing and truncating threads.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use serde_json::Value;

use super::Runtime;
use super::states::States;
use crate::error::Error;
use crate::execution::step::opening;
use crate::execution::step::transcript::Transcript;
use crate::store;
use crate::store::{ThreadKey, ThreadRecord, Watch};
use crate::tool::AgentState;
use crate::types::message::Message;
use crate::types::thread_state::{KnownJob, ThreadState};
use crate::types::{RunId, Task, ThreadId};

/// How often a thread that has no open run is read while somebody waits for its state. A store
/// tells of changes to runs only.
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A thread as it is stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Thread {
    /// Its messages, oldest first. While a run works, the last reply may still lack results.
    pub messages: Vec<Message>,
    /// The run that has the thread until it ends.
    pub open_run: Option<RunId>,
    /// Rises with each change of the state, and of what the library keeps beside it, such as a summary.
    pub state_version: u64,
    /// The list of the task tools.
    pub tasks: Vec<Task>,
    /// The background jobs that were running when its model last looked.
    pub jobs: Vec<JobInfo>,
    /// The agent that the conversation was last handed over to.
    pub handed_to: Option<String>,
    states: States,
}

/// A background job of a thread.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JobInfo {
    /// The id that the model knows it by.
    pub id: String,
    /// The start of its command.
    pub command: String,
}

impl Thread {
    /// The state of the agent whose `state` is a `T`, or its default if nothing has changed it. A `T`
    /// that no agent of the runtime has, such as `serde_json::Value`, reads the thread's only state.
    ///
    /// # Errors
    ///
    /// If the stored state does not fit, or if several could be meant. Use [`state_of`](Self::state_of) then.
    pub fn state<T: AgentState>(&self) -> Result<T, serde_json::Error> {
        self.states.only().map_err(serde::de::Error::custom)
    }

    /// The state of the agent that has or had this name.
    ///
    /// # Errors
    ///
    /// If the runtime has no such agent, or the stored state does not fit.
    pub fn state_of<T: AgentState>(&self, agent: &str) -> Result<T, serde_json::Error> {
        self.states.of(agent).map_err(serde::de::Error::custom)
    }

    /// Each state as it is stored, under its agent's name or its `state_name`. One that 0.1.0 or an
    /// import has stored is under `""`, until an agent changes it.
    pub fn states(&self) -> BTreeMap<String, Value> {
        self.states.stored.all_states()
    }
}

/// A thread in a list.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// Its id.
    pub thread_id: ThreadId,
}

/// Which threads to list. By default: the first 100.
#[derive(Clone, Debug)]
#[must_use]
pub struct ThreadFilter {
    after: Option<ThreadId>,
    limit: u32,
}

impl ThreadFilter {
    /// The default filter.
    pub fn new() -> Self {
        Self { after: None, limit: 100 }
    }

    /// Only those whose id comes after `thread`, which is how to get the next page.
    pub fn after(self, thread: impl Into<ThreadId>) -> Self {
        Self { after: Some(thread.into()), ..self }
    }

    /// At most this many.
    pub fn limit(self, limit: u32) -> Self {
        Self { limit, ..self }
    }
}

impl Default for ThreadFilter {
    fn default() -> Self {
        Self::new()
    }
}

impl Runtime {
    /// Reads a thread.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for message in runtime.thread("ticket-7").await?.messages {
    ///     println!("{}", message.text());
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn thread(&self, thread: impl Into<ThreadId>) -> Result<Thread, Error> {
        let key = self.key(thread.into());
        let ThreadRecord { writer, state, state_version, .. } = self.thread_record(&key).await?;
        let messages =
            self.store.messages(&key, store::ALL).await?.into_iter().map(|(_, it)| it).collect();
        let mut stored = ThreadState::read(state.as_ref())?.current;
        let (tasks, handed_to) = (std::mem::take(&mut stored.tasks), stored.handed_to.take());
        let job = |it: &KnownJob| JobInfo { id: it.id.clone(), command: it.command.clone() };
        let jobs = stored.jobs.iter().map(job).collect();
        let states = States::new(stored, self.registry());
        Ok(Thread { jobs, messages, open_run: writer, state_version, tasks, handed_to, states })
    }

    /// Reads the messages at some positions of a thread, each with its position. Positions past the
    /// thread's end are left out.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let run = runtime.run_info("order-17").await?;
    /// for (position, message) in runtime.messages(run.thread_id, run.messages).await? {
    ///     println!("{position}: {}", message.text());
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn messages(
        &self,
        thread: impl Into<ThreadId>,
        positions: Range<u32>,
    ) -> Result<Vec<(u32, Message)>, Error> {
        Ok(self.store.messages(&self.key(thread.into()), positions).await?)
    }

    /// Waits until a thread's state is past `version`, and reads the thread.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let before = runtime.thread("ticket-7").await?;
    /// let after = runtime.next_state("ticket-7", before.state_version).await?;
    /// println!("{:?}", after.states());
    /// # Ok(()) }
    /// ```
    pub async fn next_state(
        &self,
        thread: impl Into<ThreadId>,
        version: u64,
    ) -> Result<Thread, Error> {
        let key = self.key(thread.into());
        let mut watched: Option<(RunId, Watch)> = None;
        loop {
            let ThreadRecord { state_version, writer, .. } = self.thread_record(&key).await?;
            if state_version > version {
                return self.thread(key.id).await;
            }
            match (writer, &mut watched) {
                (Some(run), Some((known, watch))) if run == *known => watch.changed().await,
                (Some(run), _) => {
                    let root = self.store.run(&self.key(run.clone())).await?.map(|run| run.root);
                    let watch = self.watch(root.as_ref().unwrap_or(&run));
                    watched = Some((run, watch));
                }
                (None, _) => {
                    watched = None;
                    tokio::time::sleep(IDLE_POLL_INTERVAL).await;
                }
            }
        }
    }

    /// The full names of the namespaces that hold anything, in order, whichever one this runtime is in.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for full_name in runtime.namespaces().await? {
    ///     let days = runtime.any_namespace(&full_name).spending(..).await?;
    ///     let tokens: u64 = days.iter().map(|day| day.usage.total_tokens()).sum();
    ///     println!("{full_name:?} has used {tokens} tokens");
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn namespaces(&self) -> Result<Vec<String>, Error> {
        let mut names = self.store.namespaces().await?;
        names.sort();
        Ok(names)
    }

    /// Lists threads in the order of their ids, without those of subagents.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let page = zeitlich::ThreadFilter::new().after("ticket-7").limit(20);
    /// for thread in runtime.threads(page).await? {
    ///     println!("{}", thread.thread_id);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn threads(&self, filter: ThreadFilter) -> Result<Vec<ThreadInfo>, Error> {
        let after = filter.after.as_ref().map_or("", ThreadId::as_str);
        let ids = self.store.threads(&self.namespace, after, filter.limit).await?;
        Ok(ids.into_iter().map(|thread_id| ThreadInfo { thread_id }).collect())
    }

    /// Keeps a thread's first `length` messages, or fewer where that would part a call from its
    /// result, and returns how many that is. The state and the sandbox stay as they are.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// // Cuts off a run's messages, and all that came after them.
    /// let run = runtime.run_info("order-17").await?;
    /// let length = runtime.truncate_thread(run.thread_id, run.messages.start).await?;
    /// println!("{length} messages stay");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ThreadBusy`] while a run has the thread.
    pub async fn truncate_thread(
        &self,
        thread: impl Into<ThreadId>,
        length: u32,
    ) -> Result<u32, Error> {
        let key = self.key(thread.into());
        loop {
            let version = self.idle_version(&key).await?;
            let length = Transcript::load(self.store.as_ref(), &key).await?.whole_turns(length);
            if self.store.truncate(&key, version, length).await? {
                self.remove_unused_checkpoints().await?;
                return Ok(length);
            }
        }
    }

    pub(super) async fn thread_record(&self, thread: &ThreadKey) -> Result<ThreadRecord, Error> {
        let found = opening::read_thread(self.store.as_ref(), thread).await?;
        found.ok_or_else(|| Error::UnknownThread(thread.id.clone()))
    }

    async fn idle_version(&self, thread: &ThreadKey) -> Result<u64, Error> {
        match self.thread_record(thread).await? {
            ThreadRecord { writer: Some(run), .. } => {
                Err(Error::ThreadBusy { thread_id: thread.id.clone(), run_id: run })
            }
            ThreadRecord { version, .. } => Ok(version),
        }
    }
}
