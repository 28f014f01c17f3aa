//! Closing the requests that a seed's runs have left open, once all its faults are over.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use super::cluster::Cluster;
use super::world::Odds;

pub(super) fn close_requests(cluster: &mut Cluster<'_>) {
    let shared = &cluster.tree.shared;
    if shared.world().open_requests().next().is_none() {
        return shared.world().check_only_the_listed_stays();
    }
    shared.world().odds = Odds::default();
    shared.world().answers_lost_until = Duration::ZERO;
    let wanted = shared.world().wanted_things();
    let made = shared.world().things.len();
    // What was only stored in case waits for days.
    for record in shared.world().stored.kept.values_mut() {
        record.at = UNIX_EPOCH - Duration::from_hours(8 * 24);
    }
    // The store may still be down.
    for _ in 0..10_000 {
        if shared.world().open_requests().next().is_none() || !sweep(cluster) {
            break;
        }
    }
    let mut world = shared.world();
    // A process that is late after its request was closed has been frozen for over a week.
    world.things[made..].iter_mut().for_each(|it| it.is_gone |= it.was_made_late);
    let (are_closed, is_whole) =
        (world.open_requests().next().is_none(), world.wanted_things() == wanted);
    world.check(are_closed, "every request is closed in the end");
    world.check(is_whole, "closing a request removes nothing that is listed");
    world.check_only_the_listed_stays();
}

/// False once the seed has broken a promise.
fn sweep(cluster: &mut Cluster<'_>) -> bool {
    let (shared, done) = (&cluster.tree.shared, Arc::new(OnceLock::new()));
    let mut world = shared.world();
    match cluster.any_program(&mut world) {
        Some(program) => {
            world.processes[program.process.number].has_new_task = true;
            let (runtime, done) = (program.runtime.clone(), Arc::clone(&done));
            program
                .process
                .tokio
                .spawn(async move { done.set(runtime.close_requests().await.is_ok()) });
        }
        None => done.set(false).unwrap(),
    }
    drop(world);
    while cluster.step() {
        if done.get().is_some() {
            return true;
        }
    }
    false
}
