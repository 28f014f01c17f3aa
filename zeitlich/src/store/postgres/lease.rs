//! A driver's lease: a row that says until when, by the server's clock, its runs are its own.
//!
//! A thread with a connection of its own renews it. So neither a tool that blocks the async runtime
//! nor a busy pool has the driver taken for dead.

use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime};

use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::Postgres;
use super::known::Known;
use super::pool::{Pool, Work};
use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};
use crate::util::sync::lock;
use crate::util::time::millis;

/// How soon a renewal that has failed is tried again.
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// A gap between two renewals that is shorter than this was no outage, however short the lease is.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(2);
/// How long dropping a store waits for the server to hear of it.
const LEAVE_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct LeaseSettings {
    pub(crate) length: Duration,
    pub(crate) machine: String,
}

pub(super) struct Lease {
    shared: Arc<Shared>,
    stop: CancellationToken,
    /// Closes when the thread has ended.
    ended: Mutex<mpsc::Receiver<()>>,
}

struct Shared {
    driver: String,
    settings: LeaseSettings,
    known: Arc<Known>,
    state: Mutex<State>,
    has_news: Notify,
}

#[derive(Default)]
struct State {
    /// When the last renewal that worked was sent.
    renewed_at: Option<SystemTime>,
    /// When renewals last worked again after a gap.
    back_at: Option<SystemTime>,
    lapses: u64,
    /// The server's timeline on which all known commits were found.
    timeline: Option<i32>,
    report: Option<String>,
}

fn since(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

impl Lease {
    /// Returns after the first try. A server that takes no writes can still be read.
    pub(super) async fn take(
        options: &Postgres,
        driver: &str,
        settings: LeaseSettings,
        known: Arc<Known>,
    ) -> Result<Self> {
        let timeout = options.timeout.min((settings.length / 3).max(SHORTEST_OUTAGE));
        let pool = Pool::new(&options.clone().connections(1).timeout(timeout))?;
        let shared = Arc::new(Shared {
            driver: driver.to_owned(),
            settings,
            known,
            state: Mutex::default(),
            has_news: Notify::new(),
        });
        let (stop, (end, ended), (tried, first_try)) =
            (CancellationToken::new(), mpsc::channel(), oneshot::channel());
        let (held, stopped) = (Arc::clone(&shared), stop.clone());
        let keep = move || {
            let _end = end;
            if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build()
            {
                runtime.block_on(held.keep(pool, stopped, tried));
            }
        };
        let lease = Self { shared, stop, ended: ended.into() };
        let started = std::thread::Builder::new().name("zeitlich-lease".to_owned()).spawn(keep);
        match (started, first_try.await) {
            (Ok(_), Ok(Err(error))) if error.is_transient() => Err(error),
            (Ok(_), Ok(_)) => Ok(lease),
            _ => Err(StoreError::new(
                StoreErrorKind::Unavailable,
                "the thread that renews the lease cannot start; raise the limits on threads and files",
            )),
        }
    }

    /// It rises when the lease ends, and again when it is renewed.
    pub(super) fn lapses(&self) -> u64 {
        let state = lock(&self.shared.state);
        state.lapses
            + u64::from(state.renewed_at.is_some_and(|at| since(at) >= self.shared.settings.length))
    }

    /// Whether the others have had time to renew their leases. What has kept this driver from the
    /// server may have kept them too.
    pub(super) fn can_judge_others(&self) -> bool {
        let state = lock(&self.shared.state);
        state.renewed_at.is_none_or(|at| !self.shared.is_gap(since(at)))
            && state.back_at.is_none_or(|at| since(at) >= self.shared.settings.length)
    }

    pub(super) fn timeline(&self) -> Option<i32> {
        lock(&self.shared.state).timeline
    }

    pub(super) fn report(&self, error: Option<&StoreError>) {
        lock(&self.shared.state).report = error.map(StoreError::to_report);
        self.renew_now();
    }

    pub(super) fn renew_now(&self) {
        self.shared.has_news.notify_one();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.stop.cancel();
        let _ = lock(&self.ended).recv_timeout(LEAVE_WAIT);
    }
}

impl Shared {
    async fn keep(&self, pool: Pool, stop: CancellationToken, tried: oneshot::Sender<Result<()>>) {
        let renew = async {
            let _ = tried.send(self.renew(&pool).await);
            let sql = "DELETE FROM zeitlich.drivers d WHERE lease_end < now() - interval '1 day'
                           AND (has_left OR d.id NOT IN (SELECT driver FROM zeitlich.runs
                               WHERE ended_at IS NULL AND parent = '' AND parked IS NULL AND driver IS NOT NULL))
                           AND zeitlich.sync(false)";
            let _ = pool.change(sql, &[]).await;
            let mut pause = self.settings.length / 4;
            loop {
                let _ = tokio::time::timeout(pause, self.has_news.notified()).await;
                // A lease that lapses is safe: the fence refuses this driver's commits.
                let has_failed = self.renew(&pool).await.is_err();
                pause = (self.settings.length / 4).min(if has_failed {
                    RETRY_PAUSE
                } else {
                    Duration::MAX
                });
            }
        };
        stop.run_until_cancelled(renew).await;
        let leave = async {
            // Nobody else could tell what a failover has just lost.
            self.renew(&pool).await?;
            let sql = "UPDATE zeitlich.drivers SET has_left = true, lease_end = now() WHERE id = $1 AND zeitlich.sync(false)";
            pool.change(sql, &[&self.driver]).await
        };
        let _ = tokio::time::timeout(LEAVE_WAIT, leave).await;
    }

    async fn renew(&self, pool: &Pool) -> Result<()> {
        loop {
            let (sent_at, (checked, report)) = (SystemTime::now(), {
                let state = lock(&self.state);
                (state.timeline, state.report.clone())
            });
            let (sql, LeaseSettings { length, machine }) =
                ("SELECT zeitlich.renew_lease($1, $2, $3, $4, $5)", &self.settings);
            let timeline = pool
                .call(
                    Work::Repeatable,
                    sql,
                    &[&self.driver, machine, &millis(*length), &checked, &report],
                )
                .await?
                .get()?;
            self.note_renewal(sent_at);
            let has_failed_over = checked.is_some_and(|it| it != timeline);
            if has_failed_over {
                tracing::warn!("PostgreSQL has failed over; looking for lost commits");
                self.known.check(pool).await?;
            }
            lock(&self.state).timeline = Some(timeline);
            if !has_failed_over {
                return Ok(());
            }
        }
    }

    fn note_renewal(&self, sent_at: SystemTime) {
        let mut state = lock(&self.state);
        let gap = state.renewed_at.replace(sent_at).map_or(Duration::ZERO, since);
        if gap >= self.settings.length {
            state.lapses += 2;
        }
        if self.is_gap(gap) {
            state.back_at = Some(SystemTime::now());
        }
    }

    fn is_gap(&self, time: Duration) -> bool {
        time > (self.settings.length / 2).max(SHORTEST_OUTAGE)
    }
}
