//! Storing a new run.

use std::time::{Duration, SystemTime};

use super::PostgresStore;
use super::known::KnownRun;
use super::pool::{Parameters, Work};
use super::values::{Row, json};
use crate::sandbox::SandboxOptions;
use crate::session::origin::LastSandbox;
use crate::store::{NewRun, Result, RunRecord, ThreadSource};
use crate::types::{RunId, StoreError, StoreErrorKind};
use crate::util::time::timestamp;

const FAILOVER_POLL: Duration = Duration::from_millis(250);
/// Longer than the default lease, after which a driver that has not answered counts as gone.
const FAILOVER_POLLS: usize = 60;

/// A run's input and its files as JSON. They are stored apart, so that the files can be dropped.
pub(super) fn input_and_files(run: &RunRecord) -> Result<(String, Option<String>)> {
    let mut input = run.input.clone();
    let files = SandboxOptions {
        files: std::mem::take(&mut input.sandbox_options.files),
        ..SandboxOptions::new()
    };
    Ok((json(&input)?, (!files.files.is_empty()).then(|| json(&files)).transpose()?))
}

impl PostgresStore {
    pub(super) async fn insert_run(&self, new: &NewRun) -> Result<bool> {
        let (run, plan) = (&new.record, new.record.session.plan());
        let (owner, version, source, history, left) = match &new.thread {
            ThreadSource::New { owner } => (owner, None, None, None, &LastSandbox::Nothing),
            ThreadSource::Existing { version } => {
                (&None, Some(version), None, None, &LastSandbox::Nothing)
            }
            ThreadSource::Fork { owner, source, version, state, left } => {
                (owner, Some(version), Some(source), state.as_ref(), left)
            }
        };
        let state = history.and_then(|it| it.state.as_ref());
        let changes =
            Result::<Vec<_>>::from_iter(history.iter().flat_map(|it| &it.changes).map(json))?;
        let ((input, files), fence) = (input_and_files(run)?, new.fence.as_ref());
        let sql = "SELECT * FROM zeitlich.create_run($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14,
                       $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29)";
        let parameters: Parameters<'_> = &[
            &self.engine.name(),
            &run.key.namespace,
            &run.key.id,
            &run.parent.as_ref().map_or("", RunId::as_str),
            &run.root,
            &timestamp(run.started_at),
            &run.driver,
            &run.fence,
            &run.is_queued,
            &json(&run.session)?,
            // Tells a repeat of this request from another for the same id.
            &crate::util::random::random(),
            &input,
            &json(&run.prompt)?,
            &files,
            &fence.map(|it| &it.run.id),
            &fence.map(|it| it.value),
            &new.inbox_key,
            &new.most_subagents,
            &plan.thread,
            owner,
            &version,
            &source,
            &plan.first_position,
            &json(left)?,
            &timestamp(SystemTime::now()),
            &state.map(json).transpose()?,
            &state.and(history).map_or(0, |it| it.version),
            &changes,
            &history.is_some(),
        ];
        let work = if source.is_some() { Work::Long } else { Work::Repeatable };
        let (answer, mut row) = self.call_after_failover(work, sql, parameters).await?;
        match answer.as_str() {
            "created" if self.lease.is_some() => {
                self.known.set(
                    run.key.clone(),
                    KnownRun { root: run.root.clone(), key: row.get()?, synced: 0, unsynced: None },
                );
                Ok(true)
            }
            "engine" => Err(self.pool.of_other_engine()),
            "lost" => Err(self.lost(&run.key.id)),
            answer => Ok(answer == "created"),
        }
    }

    /// Calls a function for as long as it answers `wait`.
    pub(super) async fn call_after_failover(
        &self,
        work: Work,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<(String, Row)> {
        for _ in 0..FAILOVER_POLLS {
            let mut row = self.writer()?.call(work, sql, parameters).await?;
            let answer: String = row.text()?;
            if answer != "wait" {
                return Ok((answer, row));
            }
            self.lease.iter().for_each(super::Lease::renew_now);
            tokio::time::sleep(FAILOVER_POLL).await;
        }
        let problem =
            "has failed over, and not every process has looked for lost commits yet; try again";
        Err(self.pool.error(StoreErrorKind::Unavailable, problem))
    }

    pub(super) fn lost(&self, run: &RunId) -> StoreError {
        let problem = format_args!(
            "has lost the run `{run}` in a failover; check what the run has done, and start it under another id"
        );
        self.pool.error(StoreErrorKind::WentBack, problem)
    }
}
