//! Showing, taking back and applying what a run did to files.

use std::sync::Arc;

use super::{RunStatus, Runtime};
use crate::error::Error;
use crate::sandbox::history::Record;
use crate::store::{Inherited, KeptRecord, RunRecord};
use crate::types::{Applied, Diff, RequestErrorKind, RunId};

impl Runtime {
    /// What a run's tools, commands and hooks changed in a `Workspace` or a `Local` sandbox, apart
    /// from `.git` and what git would ignore. A call that is still under way is left out.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for file in runtime.diff("fix-12").await?.files {
    ///     println!("{} changed in the turns {:?}", file.path.display(), file.turns);
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Request`] if the run has no history, as on another provider.
    pub async fn diff(&self, run: impl Into<RunId>) -> Result<Diff, Error> {
        let run = self.record(&run.into()).await?;
        Ok(self.history_in(&self.histories().await?, &run).await?.diff().await?)
    }

    /// Takes back all that [`diff`](Self::diff) shows. A file that somebody else has changed since
    /// is left, and named among the conflicts. If a call is cut short, the same call finishes it.
    ///
    /// What was [applied](Self::apply) is also taken back in the directory that was copied, and
    /// the result is then about that directory.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let undone = runtime.undo("fix-12").await?;
    /// for conflict in undone.conflicts {
    ///     eprintln!("left as it is: {conflict}");
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As `diff`, and [`Error::RunActive`] while the run works.
    pub async fn undo(&self, run: impl Into<RunId>) -> Result<Applied, Error> {
        self.undo_after_turn(run, 0).await
    }

    /// [`undo`](Self::undo) for the turns after `turn`, so that the files are as that one left
    /// them. Turn 0 ends with the prompt.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let undone = runtime.undo_after_turn("fix-12", 3).await?;
    /// println!("{} files are back at turn 3", undone.changed.len());
    /// # Ok(()) }
    /// ```
    pub async fn undo_after_turn(
        &self,
        run: impl Into<RunId>,
        turn: u32,
    ) -> Result<Applied, Error> {
        let run = self.stopped_record(&run.into()).await?;
        let (id, turns) = (&run.key.id, run.session.turns());
        if turn > turns {
            return Err(Error::request(
                RequestErrorKind::UnknownTurn,
                format!("the run `{id}` has no turn {turn}; name one from 0 to {turns}"),
            ));
        }
        Ok(self.own_history_in(&self.histories().await?, &run).await?.undo(turn).await?)
    }

    /// Makes the changes of a run on a copy in the directory that it was copied from, with those
    /// that the thread's earlier runs made and that are yet to be applied. A file that somebody
    /// else has changed there is left, and named among the conflicts.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let applied = runtime.apply("fix-12").await?;
    /// println!("{} files changed in {}", applied.changed.len(), applied.directory.display());
    /// for conflict in applied.conflicts {
    ///     eprintln!("left as it is: {conflict}");
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As [`undo`](Self::undo), and [`Error::Request`] if the run's sandbox was no copy.
    pub async fn apply(&self, run: impl Into<RunId>) -> Result<Applied, Error> {
        let run = self.stopped_record(&run.into()).await?;
        let histories = self.histories().await?;
        let history = self.own_history_in(&histories, &run).await?;
        let is_earlier = |it: &&KeptRecord| it.thread == run.thread().id && it.at <= run.started_at;
        let mut earlier: Vec<_> = histories.iter().filter(is_earlier).collect();
        earlier.sort_by_key(|record| record.at);
        let keys = earlier.iter().filter_map(|it| Some(it.history()?.data.clone()));
        history.apply(keys.filter(|key| *key != run.input.nonce).collect()).await?.ok_or_else(|| {
            Error::request(RequestErrorKind::NotACopy, format!(
                "the run `{}` did not work on a copy of a directory, so there is nowhere to apply \
                 its changes",
                run.key.id
            ))
        })
    }

    /// The entries of the histories that this namespace's runs have at providers.
    pub(super) async fn histories(&self) -> Result<Vec<KeptRecord>, Error> {
        let mut kept = self.store.kept(&self.namespace).await?;
        kept.retain(|record| record.history().is_some());
        Ok(kept)
    }

    pub(super) async fn history(&self, entry: &KeptRecord) -> Result<Arc<dyn Record>, Error> {
        let manager = self.provider_of(entry).await?.manager;
        let history = entry.history().and_then(|it| manager.history(&it.sandbox_id, &it.data));
        history.map(|history| history.record).ok_or_else(|| {
            Error::Setup(format!(
                "the provider `{}` cannot reach the history of the run `{}`; register it as it was \
                 for that run",
                entry.item.provider.id, entry.run
            ))
        })
    }

    /// Refuses to let a copy of a database change the files of its original's runs.
    async fn own_history_in(
        &self,
        all: &[KeptRecord],
        run: &RunRecord,
    ) -> Result<Arc<dyn Record>, Error> {
        if let Some(entry) = all.iter().find(|it| it.is_history_of(run))
            && self.store.inherited(&entry.item.id().0).await?.is_some()
        {
            return Err(Error::Setup(Inherited::refusal("these changes belong to the original")));
        }
        self.history_in(all, run).await
    }

    async fn history_in(
        &self,
        all: &[KeptRecord],
        run: &RunRecord,
    ) -> Result<Arc<dyn Record>, Error> {
        let entry = all.iter().find(|it| it.is_history_of(run)).ok_or_else(|| {
            let id = &run.key.id;
            let why = match &run.parent {
                Some(parent) => format!(
                    "the subagent's run `{id}` has no history of its own; name its parent `{parent}`"
                ),
                None => format!(
                    "the run `{id}` has no history of its files; one is kept only for a run in a \
                     workspace or a local sandbox, and earlier versions of zeitlich kept none"
                ),
            };
            Error::request(RequestErrorKind::NoFileHistory, why)
        })?;
        self.history(entry).await
    }

    async fn stopped_record(&self, id: &RunId) -> Result<RunRecord, Error> {
        let run = self.record(id).await?;
        match self.info(run.clone()).await?.status {
            RunStatus::Running | RunStatus::WaitingForStore(_) => Err(Error::RunActive(id.clone())),
            _ => Ok(run),
        }
    }
}
