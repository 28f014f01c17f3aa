//! Sending a workflow a signal.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::outcome::OutputForm;
use super::{RunHandle, Runtime};
use crate::agent::ledger::{Fits, own, read_json};
use crate::error::Error;
use crate::execution::registry::Registered;
use crate::execution::replay::Replay;
use crate::execution::step::subagent::step_of_child;
use crate::store::{ALL, Enqueued, RunRecord};
use crate::types::inbox::{InboxEntry, Signal};
use crate::types::{PendingKind, RequestErrorKind, RunId};
use crate::util::json::too_deep;
use crate::util::text::excerpt;

const MAX_SIGNAL_BYTES: usize = 1 << 20;

/// How far a run's inbox may be ahead of its thread. It holds them all in memory.
const MAX_EARLY_SIGNALS: u32 = 1000;

impl Runtime {
    /// Sends a workflow's run a signal, and sets it going. It is kept until the code waits for it.
    ///
    /// `run` may be a child's. The handle is that of its root. The same name and value again change
    /// nothing, so put an id into a value that may rightly come twice.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// // The workflow waits in `flow.signal("booked")`.
    /// let run = runtime.signal("invoice-9", "booked", "2026-03-02").await?;
    /// println!("{}", run.outcome().await?.exit);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Request`] if the run takes no such signal, or the value is not of its type.
    /// [`Error::RunEnded`] if the run has ended without it.
    pub async fn signal(
        &self,
        run: impl Into<RunId>,
        name: &str,
        value: &(impl Serialize + ?Sized),
    ) -> Result<RunHandle, Error> {
        let (run, value) = (run.into(), json(name, serde_json::to_value(value))?);
        let run = self.record(&run).await?;
        let (root, path) = self.path_to(&run).await?;
        let signal = Signal { name: name.to_owned(), value, path };
        let entry = InboxEntry::Signal(signal.clone());
        if self.store.recipient(&root.thread(), &entry.key()).await?.is_none() {
            self.check_can_drive(&root).await?;
            self.check_signal(&run, &signal).await?;
            // A signal that comes after its deadline must be behind that in the inbox.
            let mut session = root.session.clone();
            session.handle(self.registry().tick(None));
            let overdue = Vec::from_iter(session.overdue_items().map(InboxEntry::overdue));
            for entry in overdue.iter().chain([&entry]) {
                if self.store.enqueue(&root.key, &root.thread().id, entry).await?
                    == Enqueued::Closed
                {
                    return Err(Error::RunEnded(run.key.id));
                }
            }
        }
        self.set_going(&root.key.id, OutputForm::Text).await
    }

    /// A run's root, and the steps that lead from there to it.
    async fn path_to(&self, run: &RunRecord) -> Result<(RunRecord, Vec<u64>), Error> {
        let (mut run, mut path) = (run.clone(), Vec::new());
        while let Some(parent) = &run.parent {
            path.splice(..0, step_of_child(&run.key.id));
            run = self.record(parent).await?;
        }
        Ok((run, path))
    }

    async fn check_signal(
        &self,
        run: &RunRecord,
        Signal { name, value, .. }: &Signal,
    ) -> Result<(), Error> {
        let (id, session) = (&run.key.id, &run.session);
        if !session.inbox_is_open() {
            return Err(Error::RunEnded(id.clone()));
        }
        let agent = self
            .registry()
            .agent(session.agent())
            .map_err(|lack| Error::Setup(lack.to_string()))?;
        let waiting =
            || session.items().filter(|it| it.kind == PendingKind::Signal && it.tool == *name);
        let is_awaited = waiting().any(|item| item.run_id == *id);
        let code = agent.definition.code.as_ref();
        let declared = code.iter().flat_map(|code| &code.signals);
        let types =
            Vec::from_iter(declared.clone().filter(|(it, _)| it == name).map(|(_, fits)| *fits));
        if types.is_empty() && !is_awaited && !code.is_some_and(|code| code.takes_other_signals) {
            let help = match (waiting().next(), Vec::from_iter(declared.map(|(name, _)| *name))) {
                (Some(item), _) => {
                    format!("send it to its child `{}`, which waits for it", item.run_id)
                }
                (None, names) if names.is_empty() => "it takes none".to_owned(),
                (None, names) => format!("it takes: {}", names.join(", ")),
            };
            return Err(invalid(format!(
                "the run `{id}` takes no signal `{}`; {help}",
                excerpt(name, 100)
            )));
        }
        let types = match types.into_iter().collect::<Option<Vec<_>>>() {
            Some(types) if !types.is_empty() => types,
            _ if is_awaited => self.awaited_types(run, agent, name).await?,
            _ => Vec::new(),
        };
        let misfits: Option<Vec<_>> =
            types.iter().map(|fits| read_json(value, *fits).err()).collect();
        if let Some(why) = misfits.unwrap_or_default().first() {
            return Err(invalid(format!("the value does not fit the signal `{name}` ({why})")));
        }
        if !is_awaited && self.is_full(run, agent).await? {
            let why = format!(
                "the run `{id}` has {MAX_EARLY_SIGNALS} signals waiting; send this one later"
            );
            return Err(Error::request(RequestErrorKind::InboxFull, why));
        }
        Ok(())
    }

    async fn is_full(&self, run: &RunRecord, agent: &Registered) -> Result<bool, Error> {
        // Each signal that was taken is a message. The inbox also holds decisions, and what is for children.
        if run.inbox_len < run.session.position() + MAX_EARLY_SIGNALS {
            return Ok(false);
        }
        let depth = run.session.plan().depth as usize;
        let is_own =
            |entry: &&InboxEntry| matches!(entry, InboxEntry::Signal(it) if it.path.len() == depth);
        let sent = self.store.inbox(&run.key, 0).await?.iter().filter(is_own).count();
        Ok(sent >= self.replay(run, agent).await?.signals_taken() + MAX_EARLY_SIGNALS as usize)
    }

    /// The types that the steps which wait for a signal want of it.
    async fn awaited_types(
        &self,
        run: &RunRecord,
        agent: &Registered,
        name: &str,
    ) -> Result<Vec<Fits>, Error> {
        let replay = self.replay(run, agent).await?;
        let asks = replay.open.values().filter_map(|step| replay.ledger.asked(&step.name));
        let is_for_it = |arguments: &str| {
            serde_json::from_str::<Value>(arguments).is_ok_and(|it| it["signal"] == name)
        };
        Ok(asks
            .filter(|it| it.call.name == own::SIGNAL && is_for_it(it.call.arguments()))
            .map(|it| it.fits)
            .collect())
    }

    /// Runs a workflow's code against its stored steps.
    pub(super) async fn replay(
        &self,
        run: &RunRecord,
        agent: &Registered,
    ) -> Result<Replay, Error> {
        let stored = self.store.messages(&run.thread(), ALL).await?;
        let mut thread = Vec::from_iter(stored.into_iter().map(|(_, message)| message));
        if thread.is_empty() {
            thread.push(run.prompt.clone().into());
        }
        let mut context = run.input.context.clone();
        context.namespace = self.namespace.to_string();
        Ok(Replay::new(agent, Arc::new(context), thread))
    }
}

fn json(name: &str, value: serde_json::Result<Value>) -> Result<String, Error> {
    let mut value =
        value.map_err(|why| invalid(format!("the signal cannot be written as JSON: {why}")))?;
    if let Some(why) = too_deep(&value) {
        return Err(invalid(format!("the signal {why}")));
    }
    // A signal that is sent again must be the same, whatever the order of a map.
    value.sort_all_objects();
    let json = value.to_string();
    if name.len() + json.len() > MAX_SIGNAL_BYTES {
        let why = format!("a signal may take at most {} MiB; send less", MAX_SIGNAL_BYTES >> 20);
        return Err(Error::request(RequestErrorKind::TooLarge, why));
    }
    Ok(json)
}

fn invalid(why: String) -> Error {
    Error::request(RequestErrorKind::InvalidSignal, why)
}
