//! Workers that die or freeze, behind PgBouncer.

use rustix::process::Signal;
use zeitlich_tests::server;

use super::scene;
use crate::cli::process::assert_has;
use crate::cli::scene::results;
use crate::cli::workers::LEASE;

fn another_worker_goes_on(signal: Signal, flags: &[&str]) {
    let scene = scene(&server("PGBOUNCER"));
    let first = scene.worker().args(flags).works();
    scene.charging("r", &["a", "b"]).args(&["--queue"]).exits(0);
    scene.wait_for("ledger", "a\n");
    let _second = scene.worker().args(flags).works();
    first.signal(signal);
    scene.write("b", "");

    let shown = scene.at_rest("r");
    assert_eq!(shown["exit_reason"], "completed");
    assert_has(&results(&shown).concat(), &["outcome is unknown", "charged b"]);
    if signal == Signal::STOP {
        scene.write("a", "");
        first.signal(Signal::CONT);
        first.signal(Signal::TERM);
        first.exits(0);
    }
    assert_eq!(scene.show("r"), shown);
    assert_eq!((scene.read("ledger").as_str(), scene.requests()), ("a\nb\n", 3));
}

#[test]
#[ignore = "needs PgBouncer and Node.js"]
fn a_killed_worker_s_run_is_taken_over_under_default_settings() {
    another_worker_goes_on(Signal::KILL, &[]);
}

#[test]
#[ignore = "needs PgBouncer and Node.js"]
fn a_frozen_worker_s_run_is_taken_over_and_it_writes_nothing_more() {
    another_worker_goes_on(Signal::STOP, &LEASE);
}

#[test]
#[ignore = "needs PgBouncer and Node.js"]
fn eight_workers_start_on_an_empty_database_and_share_its_queue() {
    let scene = scene(&server("PGBOUNCER"));
    let workers = [(); 8].map(|()| scene.worker().start());
    workers.iter().for_each(|worker| worker.wait_until_it_says("taking steps"));
    scene.write("a", "");
    let ids = ["1", "2", "3", "4", "5", "6"];
    for id in ids {
        scene.charging(id, &["a"]).args(&["--queue"]).exits(0);
    }
    assert!(ids.iter().all(|id| results(&scene.at_rest(id)) == ["charged a"]));
    assert_eq!((scene.read("ledger").lines().count(), scene.requests()), (6, 12));
}
