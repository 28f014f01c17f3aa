//! What becomes of sandboxes and snapshots, in every configuration and on every path.

mod agent_matrix;
mod checkpoints;
mod clean_up;
mod defaults;
mod faults;
mod hooks;
mod requests;
mod secrets;
mod subagent_matrix;
mod threads;

use zeitlich::testing::{Fake, Operation};

macro_rules! providers {
    ($($name:ident: $caps:tt,)*) => {$(
        zeitlich::testing::fake_provider!($name, caps = $caps, features = [files, exec, persistent]);
    )*};
}

providers! {
    Bare: [],
    Pauses: [pause],
    Resumes: [pause, resume],
    Snaps: [snapshot],
    Restores: [restore],
    RestoresPauses: [restore, pause],
    SnapsRestores: [snapshot, restore],
    Forks: [fork],
    ForksPauses: [fork, pause],
    ForksSnaps: [fork, snapshot],
    Full: [pause, resume, snapshot, restore, fork],
}

fn count(fake: &Fake, operation: Operation) -> usize {
    fake.calls().into_iter().filter(|call| *call == operation).count()
}
