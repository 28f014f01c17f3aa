//! Deciding on what a run waits for.

use super::outcome::OutputForm;
use super::{RunHandle, Runtime};
use crate::error::Error;
use crate::execution::request::RunRequest;
use crate::store::RunRecord;
use crate::types::inbox::InboxEntry;
use crate::types::{
    Decision, DecisionInfo, PendingItem, PendingKind, RequestErrorKind, RunId, Verdict,
};
use crate::util::json::too_deep;

/// For who decides, and for their note.
const MAX_NOTE_BYTES: usize = 64 << 10;

impl Runtime {
    /// Lets a call that waits for approval run. It is short for [`decide`](Self::decide).
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let waiting = runtime.run_info("order-17").await?;
    /// if let Some(item) = waiting.pending.iter().find(|item| item.tool == "refund") {
    ///     let run = runtime.approve("order-17", &item.id).await?;
    ///     println!("{}", run.outcome().await?.exit);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn approve(&self, run: impl Into<RunId>, item: &str) -> Result<RunHandle, Error> {
        self.decide(run, item, Decision::approve()).await
    }

    /// Refuses a pending item of any kind. The model gets the reason, which may be empty.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let waiting = runtime.run_info("order-17").await?;
    /// if let Some(item) = waiting.pending.iter().find(|item| item.tool == "refund") {
    ///     runtime.deny("order-17", &item.id, "Offer a replacement instead.").await?;
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn deny(
        &self,
        run: impl Into<RunId>,
        item: &str,
        reason: &str,
    ) -> Result<RunHandle, Error> {
        self.decide(run, item, Decision::deny(reason)).await
    }

    /// Gives a question, or a call that the application runs itself, its result. A form
    /// takes a JSON object.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let waiting = runtime.run_info("order-17").await?;
    /// if let Some(item) = waiting.pending.iter().find(|item| item.tool == "AskUserQuestion") {
    ///     runtime.answer("order-17", &item.id, "The blue one.").await?;
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn answer(
        &self,
        run: impl Into<RunId>,
        item: &str,
        text: &str,
    ) -> Result<RunHandle, Error> {
        self.decide(run, item, Decision::answer(text)).await
    }

    /// Decides a pending item, and sets the run going. `run` is the root, also for a subagent's call.
    ///
    /// Repeating a decision changes nothing, whoever does it. [`RunHandle::typed`] gives the handle
    /// its agent's output.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let waiting = runtime.run_info("order-17").await?;
    /// if let Some(item) = waiting.pending.iter().find(|item| item.tool == "refund") {
    ///     let lowered = zeitlich::serde_json::json!({"cents": 300});
    ///     let decision = zeitlich::Decision::approve_with(lowered).by("staff-4");
    ///     runtime.decide("order-17", &item.id, decision).await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Request`] if there is no such item, it takes another kind of decision or other
    /// arguments, or it was decided otherwise.
    pub async fn decide(
        &self,
        run: impl Into<RunId>,
        item: &str,
        decision: Decision,
    ) -> Result<RunHandle, Error> {
        let id = run.into();
        let run = self.root(&id).await?;
        let refuse = |kind, why: &str| {
            Err(Error::request(kind, format!("the item `{item}` of the run `{id}` {why}")))
        };
        let pending = run.session.items().find(|pending| pending.id == item);
        if let Some(why) = excess(&decision) {
            return refuse(RequestErrorKind::TooLarge, &why);
        }
        let Decision { verdict, details } = decision;
        let arguments = details.arguments.clone();
        let mut handle = None;
        if let Some(pending) = pending {
            let misfit = match &arguments {
                Some(arguments) => self.misfit_of_arguments(&run, pending, arguments).await?,
                None => verdict.misfit(pending),
            };
            if let Some(why) = misfit {
                return refuse(RequestErrorKind::WrongDecision, &why);
            }
            let entry = if pending.is_overdue(self.now()) {
                InboxEntry::overdue(pending)
            } else {
                let details = details.on(pending, Some(self.now()));
                InboxEntry::Decision { item: item.to_owned(), verdict: verdict.clone(), details }
            };
            handle = Some(self.enqueue(run.clone(), &entry, OutputForm::Text).await?);
        }
        // A session that still has the item has read no decision on it.
        let from = if pending.is_some() { run.session.inbox_read() } else { 0 };
        let first = self.decisions_from(&run, from).await?.into_iter().find(|it| it.item == item);
        match (first, handle) {
            (None, _) => {
                refuse(RequestErrorKind::NotPending, "is not pending; read the run to find what is")
            }
            (Some(first), _) if first.verdict != verdict || first.arguments != arguments => refuse(
                RequestErrorKind::AlreadyDecided,
                "was already decided otherwise, or is past its deadline",
            ),
            (_, Some(handle)) => Ok(handle),
            (_, None) => self.set_going(&id, OutputForm::Text).await,
        }
    }

    /// The decisions on the items of a run and its subagents, oldest first. `run` is the root.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for decision in runtime.decisions("order-17").await? {
    ///     println!("{}: {:?} by {:?}", decision.item, decision.verdict, decision.by);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn decisions(&self, run: impl Into<RunId>) -> Result<Vec<DecisionInfo>, Error> {
        self.decisions_from(&self.root(&run.into()).await?, 0).await
    }

    async fn decisions_from(&self, run: &RunRecord, from: u32) -> Result<Vec<DecisionInfo>, Error> {
        let decision = |entry| match entry {
            InboxEntry::Decision { item, verdict, details } => Some(details.info(item, verdict)),
            InboxEntry::Message { .. } | InboxEntry::Signal(_) => None,
        };
        Ok(self.store.inbox(&run.key, from).await?.into_iter().filter_map(decision).collect())
    }

    /// What can be told without the hooks. The call's step asks those, and a tool that is not here.
    async fn misfit_of_arguments(
        &self,
        run: &RunRecord,
        item: &PendingItem,
        arguments: &str,
    ) -> Result<Option<String>, Error> {
        let fixed =
            |why| Ok(Some(format!("takes no other arguments, since {why}; decide it as it is")));
        let registry = self.registries.for_run(run).await?;
        let agent = registry.agent(&item.agent).ok();
        if item.kind != PendingKind::Approval || item.is_repeat() {
            return fixed("it is not the approval of a call that has yet to begin");
        }
        if agent.is_some_and(|it| it.definition.outline.is_workflow) {
            return fixed("a workflow's code goes on with its own");
        }
        if agent
            .is_some_and(|it| it.subagent(&item.tool).is_some() && it.tool(&item.tool).is_none())
        {
            return fixed("it calls a subagent");
        }
        let arguments = serde_json::from_str(arguments).unwrap_or_default();
        if let Some(why) = too_deep(&arguments) {
            return Ok(Some(format!("cannot run with these arguments, whose JSON {why}")));
        }
        let checked =
            agent.and_then(|it| it.tool(&item.tool)).map(|(spec, _)| spec.check(&arguments));
        Ok(checked
            .and_then(Result::err)
            .map(|why| format!("cannot run with these arguments: {why}")))
    }
}

fn excess(Decision { verdict, details }: &Decision) -> Option<String> {
    let text = match verdict {
        Verdict::Answer(text) | Verdict::Deny(text) => Some(text),
        Verdict::Approve | Verdict::TimeUp => details.arguments.as_ref(),
    };
    if text.is_some_and(|text| text.len() > RunRequest::MAX_PROMPT_BYTES) {
        return Some(format!("takes at most {} MiB", RunRequest::MAX_PROMPT_BYTES >> 20));
    }
    let is_long = details.by.iter().chain(&details.note).any(|it| it.len() > MAX_NOTE_BYTES);
    is_long.then(|| format!("takes a name and a note of at most {} KiB", MAX_NOTE_BYTES >> 10))
}
