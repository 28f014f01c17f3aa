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
