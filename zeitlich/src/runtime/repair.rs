//! Changing a thread's states from outside its runs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Runtime;
use crate::error::Error;
use crate::store::{Fence, Need, StateRepair, ThreadRecord};
use crate::types::state_history::StateChange;
use crate::types::thread_state::ThreadState;
use crate::types::{RequestErrorKind, ThreadId};
use crate::util::json::too_deep;

type States = BTreeMap<String, Value>;

impl Runtime {
    /// Changes a thread's [states](crate::Thread::states) as JSON, as for one that no longer fits
    /// its type. The thread may have a run that has stalled or waits, which this does not resume.
    ///
    /// A state may be stored under a former name of its agent. One that you add under the present name
    /// replaces that. `repair` is called again if the thread changes meanwhile.
    ///
    /// ```
    /// # async fn mend(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// runtime.repair_states("ticket-7", |states| {
    ///     states.insert("Support".into(), zeitlich::serde_json::json!({"cents": 500}));
    /// })
    /// .await
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::RunActive`] while the thread's run has work to do. [`Error::Request`] if a state that
    /// was changed does not fit its agent's type in this build, or a new one is no agent's. Nothing is
    /// stored then.
    pub async fn repair_states(
        &self,
        thread: impl Into<ThreadId>,
        mut repair: impl FnMut(&mut BTreeMap<String, Value>),
    ) -> Result<(), Error> {
        let thread = self.key(thread.into());
        loop {
            let record = self.thread_record(&thread).await?;
            let (fences, length) = self.standstill(&record).await?;
            let stored = ThreadState::read(record.state.as_ref())?;
            let before = stored.current.all_states();
            let mut after = before.clone();
            repair(&mut after);
            if after == before {
                return Ok(());
            }
            let mut state = stored.clone();
            state.current.set_all_states(self.checked_repair(&before, after)?);
            let repair = StateRepair {
                thread: thread.clone(),
                version: record.version,
                state_version: record.state_version,
                fences,
                change: StateChange::new(length, &stored.current, &state.current),
                state: json!(state),
            };
            if self.store.repair_state(&repair).await? {
                return Ok(());
            }
        }
    }

    /// The fences that move before the thread's run reads its state again, and the thread's length.
    async fn standstill(&self, thread: &ThreadRecord) -> Result<(Vec<Fence>, u32), Error> {
        let Some(writer) = &thread.writer else { return Ok((Vec::new(), thread.length)) };
        let run = self.record(writer).await?;
        let root = self.record(&run.root).await?;
        if root.need(self.now()) == Need::Driver || run.session.stop_reason().is_none() {
            return Err(Error::RunActive(root.key.id));
        }
        Ok((vec![run.fence(), root.fence()], run.session.position()))
    }

    /// `after`, with each state under the name that it had.
    fn checked_repair(&self, before: &States, mut after: States) -> Result<States, Error> {
        let changed = after.iter().filter(|(name, state)| before.get(*name) != Some(state));
        for (name, state) in States::from_iter(changed.map(|it| (it.0.clone(), it.1.clone()))) {
            let refuse = |why: &str| {
                let why = format!("the repaired state of `{name}` {why}");
                Err(Error::request(RequestErrorKind::InvalidState, why))
            };
            let mut slots = self.registry().agents.values().map(|agent| &agent.state);
            let slot = slots.find(|it| it.names().any(|own| own == name));
            if let Some(why) = too_deep(&state).or_else(|| slot?.declared?.read(&state).err()) {
                return refuse(&why);
            }
            if before.contains_key(&name) {
                continue;
            }
            let Some(slot) = slot else {
                return refuse("is no registered agent's; check the name");
            };
            let is_stored = |it: &&str| before.contains_key(*it) && after.contains_key(*it);
            let replaced = Vec::from_iter(slot.names().filter(is_stored));
            if let Some(first) = replaced.first() {
                after.retain(|it, _| *it != name && !replaced.contains(&it.as_str()));
                after.insert((*first).to_owned(), state);
            }
        }
        Ok(after)
    }
}
