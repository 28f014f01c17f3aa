//! Following an open run, and sending it messages.

use std::sync::Arc;

use super::handle::RunNames;
use super::outcome::OutputForm;
use super::{RunHandle, Runtime};
use crate::agent::Agent;
use crate::error::Error;
use crate::execution::request::{RunRequest, check_repeated_message};
use crate::execution::step::event_queue;
use crate::store::{Enqueued, Intent, RunRecord};
use crate::types::inbox::InboxEntry;
use crate::types::{Exit, RequestErrorKind, RunId, ThreadId};

/// A run holds them all in memory, and reads them again each time it wakes.
const MAX_WAITING_MESSAGES: usize = 100;

impl Runtime {
    /// Follows a run from now on, in whichever process it works, without setting it going.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let mut run = runtime.follow("order-17").await?;
    /// while let Some(event) = run.next_event().await {
    ///     println!("{}: {:?}", event.agent, event.kind);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn follow(&self, run: impl Into<RunId>) -> Result<RunHandle, Error> {
        self.handle_on(self.root(&run.into()).await?, Intent::Watch, OutputForm::Text).await
    }

    /// Sends an open run a message, which lands between two turns. The run goes on if it can.
    ///
    /// Of a [`RunRequest`], only the prompt and the [message id](RunRequest::message_id) count.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let message = zeitlich::RunRequest::new("The cable is missing too.").message_id("mail-52");
    /// let run = runtime.send("order-17", message).await?;
    /// println!("{}", run.outcome().await?.exit);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::RunEnded`] if the run is ending or has ended, and [`Error::Request`] if 100
    /// messages are waiting for their turn already.
    pub async fn send(
        &self,
        run: impl Into<RunId>,
        message: impl Into<RunRequest>,
    ) -> Result<RunHandle, Error> {
        let (run, entry) = (self.root(&run.into()).await?, message.into().checked()?.entry());
        self.enqueue(run, &entry, OutputForm::Text).await
    }

    /// Sends a message to a thread: to its open run if it has one, and else as the prompt of a new
    /// run, on a new thread if need be.
    ///
    /// With a [message id](RunRequest::message_id), a repeat only gives the run that got the first.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// # zeitlich::agent! { Support { system: "You handle complaints." } }
    /// let run = runtime.chat::<Support>("ticket-7", "Where is my parcel?").await?;
    /// println!("{}", run.outcome().await?.into_output()?);
    /// # Ok(()) }
    /// ```
    pub async fn chat<A: Agent>(
        &self,
        thread: impl Into<ThreadId>,
        message: impl Into<RunRequest>,
    ) -> Result<RunHandle<A::Output>, Error> {
        let (agent, thread) = (self.declared::<A>()?, self.key(thread.into()));
        let request = message.into().thread(&thread.id).checked()?;
        let entry = request.entry();
        loop {
            let open = match self.start_with_handle(agent, request.clone(), OutputForm::Typed).await
            {
                Err(Error::ThreadBusy { run_id: run, .. }) => self.root(&run).await?,
                started => return started,
            };
            let id = open.key.id.clone();
            let its_agents = [&open.session.plan().agent, open.session.agent()];
            if !its_agents.iter().any(|name| A::OUTLINE.is_called(name)) {
                return Err(Error::ThreadBusy { thread_id: thread.id, run_id: id });
            }
            match self.enqueue(open, &entry, OutputForm::Typed).await {
                // If a crash interrupted its clean-up, nobody else may finish that.
                Err(Error::RunEnded(_)) => {
                    if let Exit::Stalled(_) =
                        self.set_going::<()>(&id, OutputForm::Text).await?.outcome().await?.exit
                    {
                        return Err(Error::ThreadBusy { thread_id: thread.id, run_id: id });
                    }
                }
                sent => return sent,
            }
        }
    }

    pub(super) async fn enqueue<T>(
        &self,
        run: RunRecord,
        entry: &InboxEntry,
        form: OutputForm,
    ) -> Result<RunHandle<T>, Error> {
        if let InboxEntry::Message { .. } = entry {
            check_takes_messages(&run)?;
        }
        self.check_can_drive(&run).await?;
        if matches!(entry, InboxEntry::Message { .. })
            && run.session.inbox_is_open()
            && run.session.inbox_backlog(run.inbox_len) >= MAX_WAITING_MESSAGES
            && self.store.recipient(&run.thread(), &entry.key()).await?.is_none()
        {
            let why = format!(
                "the run `{}` has {MAX_WAITING_MESSAGES} messages waiting; send this one after its turn",
                run.key.id
            );
            return Err(Error::request(RequestErrorKind::InboxFull, why));
        }
        match self.store.enqueue(&run.key, &run.thread().id, entry).await? {
            Enqueued::Closed => Err(Error::RunEnded(run.key.id)),
            Enqueued::Accepted => self.set_going(&run.key.id, form).await,
            Enqueued::Repeated => {
                if let Some(first) = self.store.recipient(&run.thread(), &entry.key()).await?
                    && let Some(first) = self.store.run(&self.key(first)).await?
                {
                    check_repeated_message(self.store.as_ref(), &first, entry).await?;
                }
                self.set_going(&run.key.id, form).await
            }
        }
    }

    pub(super) async fn set_going<T>(
        &self,
        run: &RunId,
        form: OutputForm,
    ) -> Result<RunHandle<T>, Error> {
        let run = self.record(run).await?;
        self.check_can_drive(&run).await?;
        self.handle_on(run, Intent::Resume, form).await
    }

    pub(super) async fn handle_on<T>(
        &self,
        run: RunRecord,
        intent: Intent,
        form: OutputForm,
    ) -> Result<RunHandle<T>, Error> {
        let (sender, events) = event_queue();
        let names = RunNames::of(&run);
        let stopped = Arc::clone(&self.engine).join(run, intent, Some(sender)).await?;
        Ok(RunHandle::new(self.clone(), names, stopped, events, form))
    }
}

fn check_takes_messages(run: &RunRecord) -> Result<(), Error> {
    let run_id = run.key.id.clone();
    if run.session.plan().is_workflow {
        let why =
            format!("the run `{run_id}` is a workflow's, and takes no message; send it a signal");
        return Err(Error::request(RequestErrorKind::NotAConversation, why));
    }
    // Nothing would answer until it starts.
    if run.session.is_delayed() {
        return Err(Error::ThreadBusy { thread_id: run.thread().id, run_id });
    }
    Ok(())
}
