//! Who drives a root, in the stores that the embedded engine can use.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::records::end;
use super::subject::open_sqlite;
use super::{Run, Subject};
use crate::store::{DriverState, Ownership, Parked, RunRecord, TakeOver};

/// A store, and two drivers that have it open.
struct Drivers {
    it: Subject,
    first: Arc<dyn Ownership>,
    second: Arc<dyn Ownership>,
}

impl Drivers {
    async fn sqlite() -> Self {
        let it = Subject::sqlite().await;
        let open = async || Arc::new(open_sqlite(it.directory.as_ref().unwrap()).await);
        Self { first: open().await, second: open().await, it }
    }

    #[cfg(feature = "postgres")]
    async fn postgres(server: &str) -> Self {
        let it = Subject::postgres(server).await;
        let open = async || super::servers::open_postgres(&it.postgres.as_ref().unwrap().0).await;
        Self { first: open().await, second: open().await, it }
    }

    async fn queued(&self, most_of_each: u32) -> Vec<String> {
        let runs = self.second.queued(most_of_each).await.unwrap();
        let mut ids = Vec::from_iter(runs.iter().map(|run| run.id.to_string()));
        ids.sort();
        ids
    }

    /// A root that the first driver has.
    async fn driven(&self, id: &str) -> Run {
        let mut run = self.it.start(id, id).await;
        run.record = take(&*self.first, &run.record).await.unwrap();
        run
    }

    async fn driver_of(&self, id: &str) -> Option<String> {
        self.it.run(id).await.unwrap().driver
    }

    async fn unparked(&self) -> Vec<String> {
        let runs = self.second.unparked().await.unwrap();
        let mut ids = Vec::from_iter(runs.iter().map(|(run, _)| run.id.to_string()));
        ids.sort();
        ids
    }

    async fn timers_due(&self, now: SystemTime) -> Vec<String> {
        self.second.timers_due(now).await.unwrap().iter().map(|run| run.id.to_string()).collect()
    }
}

async fn take(driver: &dyn Ownership, run: &RunRecord) -> Option<RunRecord> {
    match driver.take_over(&run.fence(), None).await.unwrap() {
        TakeOver::Taken(run, _) => Some(*run),
        TakeOver::TooLate | TakeOver::NamespaceFull => None,
    }
}

macro_rules! on_every_embedded_store {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(super::Drivers::sqlite().await).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            #[ignore = "needs PostgreSQL and PgBouncer"]
            async fn postgres() {
                for server in ["POSTGRES", "PGBOUNCER"] {
                    super::$test(super::Drivers::postgres(server).await).await;
                }
            }
        }
    )*};
}

on_every_embedded_store!(
    a_take_over_ends_the_rights_of_the_driver_before,
    a_parked_root_has_no_driver_and_is_listed_when_it_is_due,
    a_driver_is_told_what_others_want_of_its_own_runs,
    a_driver_that_has_closed_the_store_is_gone,
    the_queue_lists_the_oldest_of_each_namespace,
    of_many_who_race_for_a_namespace_s_slots_no_more_win_than_it_has,
);

async fn a_take_over_ends_the_rights_of_the_driver_before(drivers: Drivers) {
    let (run, Drivers { first, second, .. }) = (drivers.driven("r").await, &drivers);
    let taken = take(&**second, &run.record).await.unwrap();

    assert!(!run.commit(Vec::new()).await);
    assert!(take(&**first, &run.record).await.is_none());
    first.release(&run.record.fence()).await.unwrap();
    assert_eq!(drivers.driver_of("r").await.as_deref(), Some(second.driver_id()));
    second.release(&taken.fence()).await.unwrap();
    assert_eq!(drivers.driver_of("r").await, None);
    assert_eq!(drivers.unparked().await, ["r"]);
}

async fn a_parked_root_has_no_driver_and_is_listed_when_it_is_due(drivers: Drivers) {
    let deadline = UNIX_EPOCH + Duration::from_secs(100);
    let (mut timed, mut untimed) = (drivers.driven("timed").await, drivers.driven("untimed").await);
    timed.park(Parked::WaitingForInput, Some(deadline));
    untimed.park(Parked::WaitingForInput, None);
    assert!(timed.commit(Vec::new()).await && untimed.commit(Vec::new()).await);

    assert_eq!(drivers.driver_of("timed").await, None);
    assert!(drivers.unparked().await.is_empty());
    assert!(drivers.timers_due(deadline - Duration::from_millis(1)).await.is_empty());
    let in_a_century = SystemTime::now() + Duration::from_secs(100 * 365 * 86_400);
    for now in [deadline, in_a_century] {
        assert_eq!(drivers.timers_due(now).await, ["timed"]);
    }

    untimed.enqueue("a").await;
    assert_eq!(drivers.unparked().await, ["untimed"]);
    timed.append(&[]);
    assert!(timed.commit(vec![end()]).await);
    assert!(drivers.timers_due(in_a_century).await.is_empty());
}

async fn a_driver_is_told_what_others_want_of_its_own_runs(drivers: Drivers) {
    let Drivers { it, first, second } = &drivers;
    for id in ["cancelled", "followed", "quiet"] {
        drivers.driven(id).await;
    }
    drivers.driven("unread").await.enqueue("a").await;
    it.store.request_cancel(&it.key("cancelled")).await.unwrap();
    it.events.subscribe(&it.key("followed")).await.unwrap();

    let signals = first.signals().await.unwrap();
    let mut told = Vec::from_iter(signals.iter().map(|signals| {
        (
            signals.run.id.as_str(),
            [signals.cancel_requested, signals.is_followed, signals.has_unread],
        )
    }));
    told.sort();
    let expected = [
        ("cancelled", [true, false, false]),
        ("followed", [false, true, false]),
        ("unread", [false, false, true]),
    ];
    assert_eq!(told, expected);
    assert!(second.signals().await.unwrap().is_empty());
}

async fn a_driver_that_has_closed_the_store_is_gone(drivers: Drivers) {
    drivers.driven("r").await;
    let Drivers { it: _it, first, second } = drivers;
    let id = first.driver_id().to_owned();
    assert_eq!(second.driver_state(&id).await.unwrap(), DriverState::Working);
    drop(first);
    assert_eq!(second.driver_state(&id).await.unwrap(), DriverState::Gone);
}

async fn the_queue_lists_the_oldest_of_each_namespace(drivers: Drivers) {
    let (other, mut runs) = (drivers.it.within("other"), Vec::new());
    for (it, id) in [(&drivers.it, "c"), (&drivers.it, "a"), (&drivers.it, "b"), (&other, "z")] {
        runs.push(it.start(id, id).await);
    }
    runs[0].park(Parked::WaitingForInput, Some(UNIX_EPOCH));
    assert!(runs[0].commit(Vec::new()).await);
    for run in &runs {
        drivers.first.queue(&run.record.fence()).await.unwrap();
    }
    assert_eq!(drivers.queued(2).await, ["a", "c", "z"]);
    assert!(
        drivers.unparked().await.is_empty()
            && drivers.timers_due(SystemTime::now()).await.is_empty()
    );
    assert!(drivers.it.run("c").await.unwrap().is_queued);

    assert!(!take(&*drivers.first, &runs[0].record).await.unwrap().is_queued);
    drivers.second.queue(&runs[0].record.fence()).await.unwrap();
    assert_eq!(drivers.queued(2).await, ["a", "b", "z"]);
    drivers.it.store.request_cancel(&drivers.it.key("b")).await.unwrap();
    assert_eq!(drivers.unparked().await, ["b", "c"]);
}

async fn of_many_who_race_for_a_namespace_s_slots_no_more_win_than_it_has(drivers: Drivers) {
    let Drivers { it, first, second } = drivers;
    let elsewhere = it.within("other").start("x", "x").await;
    take(&*second, &elsewhere.record).await.unwrap();
    let mut fences = Vec::new();
    for id in 0..12 {
        fences.push(it.start(&id.to_string(), &id.to_string()).await.record.fence());
    }
    let race = async |drivers: &[&Arc<dyn Ownership>]| {
        let tries = fences
            .iter()
            .zip(drivers.iter().cycle())
            .map(|(fence, it)| it.take_over(fence, Some(3)));
        let ends = futures_util::future::try_join_all(tries).await.unwrap();
        Vec::from_iter(ends.into_iter().filter_map(|end| match end {
            TakeOver::Taken(run, _) => run.driver,
            TakeOver::TooLate | TakeOver::NamespaceFull => None,
        }))
    };
    let winners = race(&[&first, &second]).await;
    assert_eq!(winners.len(), 3);

    // The runs of a driver that is gone take no slot.
    let of_first = winners.iter().filter(|it| *it == first.driver_id()).count();
    drop(first);
    assert_eq!(race(&[&second]).await.len(), of_first);
}
