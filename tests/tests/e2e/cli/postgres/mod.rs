//! The command line on PostgreSQL, whichever store is under test.

mod connecting;
mod failover;
mod moving;
mod outages;
mod own_server;
mod replicas;

use super::process::{Launch, Running};
use super::scene::{AGENTS, Scene};
use super::steps::{charge_until, then_done};

fn scene(url: &str) -> Scene {
    Scene::new(AGENTS).embedded().postgres(url)
}

impl Scene {
    /// A run that charges each item, and after each waits for the file of that name.
    fn charging(&self, id: &str, items: &[&str]) -> Launch {
        let steps = items.iter().map(|item| charge_until(item, item));
        self.run(id, &then_done(steps)).args(&["--agent", "Clerk"])
    }

    /// Checks that each item was charged once, and that no reply was asked for twice.
    #[track_caller]
    fn assert_all_once(&self, run: Running, items: &[&str]) {
        assert_eq!(run.exits(0).stdout, "done\n");
        let charged = Vec::from_iter(items.iter().map(|item| format!("charged {item}")));
        assert_eq!(super::scene::results(&self.show("r")), charged);
        assert_eq!(Vec::from_iter(self.read("ledger").lines()), items);
        assert_eq!(self.requests(), items.len() as u64 + 1);
    }
}
