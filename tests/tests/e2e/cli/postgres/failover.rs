//! A replica that lags is promoted, and no call runs twice.

use super::own_server::OwnPostgres;
use super::scene;
use crate::cli::process::assert_has;
use crate::cli::scene::Scene;

/// The replica takes the primary's place, at its address.
fn fail_over(primary: &mut OwnPostgres, mut replica: OwnPostgres) {
    primary.stop();
    std::mem::swap(&mut primary.directory, &mut replica.directory);
    primary.start("");
    primary.control(&["promote"]);
}

fn queue(scene: &Scene, id: &str, items: &[&str]) {
    scene.charging(id, items).args(&["--queue"]).exits(0);
}

fn has_charged(scene: &Scene, item: &str) {
    crate::cli::process::eventually(|| scene.read("ledger").lines().any(|it| it == item));
}

#[test]
#[ignore = "needs PostgreSQL and Node.js"]
fn a_live_worker_ends_the_runs_that_have_lost_commits_and_goes_on_with_the_others() {
    let mut postgres = OwnPostgres::new();
    let scene = scene(&postgres.url());
    let _workers = [scene.worker().works(), scene.worker().works()];
    for (id, items) in
        [("whole", &["w"][..]), ("behind", &["b1", "b2", "b3"]), ("ended", &["e1", "e2"])]
    {
        queue(&scene, id, items);
        has_charged(&scene, items[0]);
    }
    let replica = postgres.lagging_replica();
    for gate in ["b1", "e1", "e2", "n"] {
        scene.write(gate, "");
    }
    queue(&scene, "new", &["n"]);
    has_charged(&scene, "b2");
    assert!(["ended", "new"].iter().all(|id| scene.at_rest(id)["exit_reason"] == "completed"));
    let requests = scene.requests();

    fail_over(&mut postgres, replica);
    for id in ["behind", "ended"] {
        let shown = scene.at_rest(id);
        assert_eq!(
            (&shown["exit_reason"], &shown["error"]["code"]),
            (&"failed".into(), &"store_went_back".into()),
            "{shown}"
        );
    }
    scene.charging("new", &["n"]).exits(1).says(&["has lost the run `new` in a failover"]);
    scene.write("w", "");
    assert_eq!(crate::cli::scene::results(&scene.at_rest("whole")), ["charged w"]);
    let ledger = scene.read("ledger");
    let mut charged = Vec::from_iter(ledger.lines());
    charged.sort_unstable();
    assert_eq!((charged, scene.requests()), (vec!["b1", "b2", "e1", "e2", "n", "w"], requests + 1));
}

#[test]
#[ignore = "needs PostgreSQL and Node.js"]
fn the_runs_that_a_dead_worker_may_have_worked_on_stall_for_a_person() {
    let mut postgres = OwnPostgres::new();
    let scene = scene(&postgres.url());
    let first = scene.worker().args(&["--runs-per-process", "1"]).works();
    queue(&scene, "at work", &["a", "b"]);
    has_charged(&scene, "a");
    queue(&scene, "queued", &["c"]);
    let replica = postgres.lagging_replica();
    scene.write("a", "");
    scene.write("b", "");
    has_charged(&scene, "c");
    drop(first);

    fail_over(&mut postgres, replica);
    let _worker = scene.worker().works();
    for id in ["at work", "queued"] {
        let shown = scene.at_rest(id);
        assert_eq!(shown["exit_reason"], "stalled", "{shown}");
        assert_has(&shown["error"].to_string(), &["store_went_back", "has failed over"]);
    }
    scene.write("d", "");
    queue(&scene, "later", &["d"]);
    assert_eq!(scene.at_rest("later")["exit_reason"], "completed");
    assert_eq!(scene.read("ledger"), "a\nb\nc\nd\n");
}
