//! Which driver has a root, and the queue.

use std::time::{Duration, SystemTime};

use super::pool::Work;
use super::runs::key;
use super::values::Row;
use super::{Lease, PostgresStore};
use crate::store::{
    DriverState, Fence, Loss, Ownership, Result, RunKey, RunSignals, RunStore, TakeOver,
};
use crate::types::StoreError;
use crate::util::time::{millis, timestamp};

/// The columns of the driver `d` that [`PostgresStore::read_driver`] takes.
pub(super) const DRIVER: &str = "d.has_left, zeitlich.is_alive(d), d.report";

impl PostgresStore {
    pub(super) fn read_driver(&self, row: &mut Row) -> Result<DriverState> {
        let (has_left, is_alive): (Option<bool>, Option<bool>) = (row.get()?, row.get()?);
        let report = row.optional_text::<String>()?.as_deref().and_then(StoreError::from_report);
        let is_gone = has_left != Some(false)
            || is_alive != Some(true) && self.lease.as_ref().is_none_or(Lease::can_judge_others);
        Ok(if is_gone {
            DriverState::Gone
        } else {
            report.map_or(DriverState::Working, DriverState::WaitingForStore)
        })
    }
}

#[async_trait::async_trait]
impl Ownership for PostgresStore {
    fn driver_id(&self) -> &str {
        &self.driver
    }

    async fn driver_state(&self, driver: &str) -> Result<DriverState> {
        let sql = format!("SELECT {DRIVER} FROM zeitlich.drivers d WHERE id = $1");
        Ok(self
            .pool
            .one(&sql, &[&driver], |row| self.read_driver(row))
            .await?
            .unwrap_or(DriverState::Gone))
    }

    fn lapses(&self) -> u64 {
        self.lease.as_ref().map_or(0, Lease::lapses)
    }

    fn report_store_error(&self, error: Option<&StoreError>) {
        self.lease.iter().for_each(|lease| lease.report(error));
    }

    async fn take_over(&self, fence: &Fence, most_at_work: Option<u32>) -> Result<TakeOver> {
        let Fence { run, value } = fence;
        let sql = "SELECT * FROM zeitlich.take_over($1, $2, $3, $4, $5)";
        let mut row = self
            .writer()?
            .call(
                Work::Repeatable,
                sql,
                &[&run.namespace, &run.id, value, &self.driver, &most_at_work],
            )
            .await?;
        match row.text::<String>()?.as_str() {
            "taken" => {}
            "full" => return Ok(TakeOver::NamespaceFull),
            "engine" => return Err(self.pool.of_other_engine()),
            "wait" => {
                let sql = "SELECT CASE WHEN zeitlich.awaits_drivers() THEN 'wait' ELSE 'over' END";
                self.call_after_failover(Work::Repeatable, sql, &[]).await?;
                // A driver that the run names may have turned out to be alive.
                return match self.run(run).await?.and_then(|run| run.driver) {
                    Some(_) => Ok(TakeOver::TooLate),
                    None => self.take_over(fence, most_at_work).await,
                };
            }
            _ => return Ok(TakeOver::TooLate),
        }
        let fence: i64 = row.get()?;
        let loss = match row.optional_text::<String>()?.as_deref() {
            None => Loss::None,
            Some("possible") => Loss::Possible,
            Some(_) => Loss::Certain,
        };
        // Apart, since a client that froze over a large answer would keep the row locked.
        let run = self.run(run).await?.filter(|run| run.fence == fence);
        Ok(run.map_or(TakeOver::TooLate, |run| TakeOver::Taken(run.into(), loss)))
    }

    async fn release(&self, Fence { run, value }: &Fence) -> Result<()> {
        let sql = "UPDATE zeitlich.runs SET driver = NULL WHERE namespace = $1 AND id = $2 AND fence = $3 AND driver = $4";
        self.writer()?.change(sql, &[&run.namespace, &run.id, value, &self.driver]).await
    }

    async fn queue(&self, Fence { run, value }: &Fence) -> Result<()> {
        let sql = "UPDATE zeitlich.runs SET parked = 'queued', wake_at = NULL
                   WHERE namespace = $1 AND id = $2 AND fence = $3 AND ended_at IS NULL";
        self.writer()?.change(sql, &[&run.namespace, &run.id, value]).await
    }

    async fn queued(&self, most_of_each: u32) -> Result<Vec<RunKey>> {
        self.pool.all("SELECT * FROM zeitlich.queued($1)", &[&most_of_each], key).await
    }

    async fn has_seen_machine(&self, name: &str, within: Duration) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM zeitlich.drivers
                       WHERE machine = $1 AND extract(epoch FROM now() - lease_end) * 1000 < $2)";
        self.pool.call(Work::Repeatable, sql, &[&name, &millis(within)]).await?.get()
    }

    async fn signals(&self) -> Result<Vec<RunSignals>> {
        let read = |row: &mut Row| {
            Ok(RunSignals {
                run: key(row)?,
                cancel_requested: row.get()?,
                has_unread: row.get()?,
                is_followed: row.get()?,
            })
        };
        self.pool.all("SELECT * FROM zeitlich.signals($1)", &[&self.driver], read).await
    }

    async fn timers_due(&self, now: SystemTime) -> Result<Vec<RunKey>> {
        self.pool.all("SELECT * FROM zeitlich.timers_due($1)", &[&timestamp(now)], key).await
    }

    async fn unparked(&self) -> Result<Vec<(RunKey, Option<String>)>> {
        self.pool
            .all("SELECT * FROM zeitlich.unparked()", &[], |row| {
                Ok((key(row)?, row.optional_text()?))
            })
            .await
    }
}
