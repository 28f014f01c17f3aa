//! Another program holds the database's write lock.

use std::sync::Mutex;

use rusqlite::Connection;
use zeitlich_tests::World;

use super::*;

struct Locked {
    world: World,
    other_program: Mutex<Option<Connection>>,
}

impl Locked {
    fn new() -> Self {
        Self { world: World::new(), other_program: Mutex::default() }
    }
}

impl FaultyStore for Locked {
    async fn worker(&self, builder: RuntimeBuilder) -> Runtime {
        builder.embedded(self.world.database()).await.unwrap()
    }

    async fn reader(&self, builder: RuntimeBuilder) -> Runtime {
        self.worker(builder).await
    }

    fn fail(&self) {
        let connection = Connection::open(self.name()).unwrap();
        connection.busy_timeout(Duration::from_secs(60)).unwrap();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        *self.other_program.lock().unwrap() = Some(connection);
    }

    fn mend(&self) {
        *self.other_program.lock().unwrap() = None;
    }

    fn name(&self) -> String {
        self.world.path("test.db").display().to_string()
    }
}

#[tokio::test]
async fn a_run_waits_for_a_lock_and_says_so() {
    waits_and_says_so(Locked::new(), &[Level::WARN]).await;
}

#[tokio::test]
async fn a_lock_as_a_subagent_starts_cuts_off_no_sibling() {
    a_subagent_that_cannot_start_cuts_off_no_sibling(Locked::new()).await;
}

#[tokio::test]
async fn a_lock_does_not_use_up_a_subagents_time() {
    the_wait_is_not_a_subagents_working_time(Locked::new()).await;
}

#[tokio::test]
async fn a_follower_that_joins_during_a_lock_is_told_why_and_misses_nothing_after() {
    let incident = Incident::with_a_result_in_hand(Locked::new()).await;
    incident.until_the_status_shows_it().await;
    let mut follower = incident.reader.follow("r").await.unwrap();
    let first = follower.next_event().await.unwrap().kind;
    assert!(matches!(&first, EventKind::Retrying { cause, .. } if cause.contains("is locked")));
    // The driver looks for followers ten times a second.
    tokio::time::sleep(Duration::from_millis(300)).await;

    incident.ends_with(&["paid"], 2).await;
    let (mut text, mut last) = (String::new(), first);
    while let Some(event) = follower.next_event().await {
        if let EventKind::Text(piece) = &event.kind {
            text += piece;
        }
        last = event.kind;
    }
    assert!(text == "done" && matches!(last, EventKind::Ended(Exit::Completed)), "{text} {last:?}");
}
