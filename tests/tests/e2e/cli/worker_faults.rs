//! One of two workers is killed or frozen in the middle of a step.

use rustix::process::Signal;
use serde_json::json;
use zeitlich_tests::{script, server};

use super::process::{Running, assert_has, eventually};
use super::proxy::{Proxy, Traffic};
use super::redis::OwnRedis;
use super::scene::{AGENTS, Scene, messages, results};
use super::steps::slow_charge;
use super::workers::LEASE;

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Reply,
    Tool,
}

struct Workers {
    /// Holds the step.
    first: Running,
    second: Running,
    /// Stands between the first worker and the model.
    model: Proxy,
    /// Stands between the first worker and Temporal.
    temporal: Proxy,
}

/// The run's second reply is refused once for each of `refusals`.
fn in_the_middle_of(step: Step, scene: &Scene, refusals: &[u16]) -> Workers {
    let model = Proxy::to(&scene.url());
    if step == Step::Reply {
        model.set(Traffic::Held);
        scene.write("gate", "");
    }
    let temporal = Proxy::to(&server("TEMPORAL"));
    let first = scene.worker().args(&["--temporal", &temporal.address.to_string()]);
    let first = first.args(&LEASE).served_by(&model.url()).works();
    let prompt = script(json!([slow_charge("tea"), {"text": "done", "fail": refusals}]));
    scene.start_plainly("r", "Clerk", prompt);
    match step {
        Step::Reply => eventually(|| scene.requests() == 1),
        Step::Tool => scene.wait_for("ledger", "tea\n"),
    }
    Workers { first, second: scene.worker().args(&LEASE).works(), model, temporal }
}

/// A lost reply is asked for again, and a lost call is not run again.
#[track_caller]
fn assert_completed(step: Step, scene: &Scene, refusals: u64) {
    let shown = scene.at_rest("r");
    assert_eq!((&shown["status"], messages(&shown).len()), (&json!("completed"), 4));
    let (result, requests) = match step {
        Step::Reply => ("charged tea", 3),
        Step::Tool => ("outcome is unknown", 2),
    };
    assert_has(&results(&shown)[0], &[result]);
    assert_eq!((scene.read("ledger").as_str(), scene.requests()), ("tea\n", requests + refusals));
    scene.service().assert_nothing_refused();
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn the_run_of_a_killed_worker_goes_on() {
    for step in [Step::Reply, Step::Tool] {
        let scene = Scene::new(AGENTS).temporal();
        let workers = in_the_middle_of(step, &scene, &[]);
        workers.first.signal(Signal::KILL);
        assert_completed(step, &scene, 0);
    }
}

#[test]
#[ignore = "needs Temporal, redis-server and Node.js"]
fn a_frozen_worker_that_wakes_late_writes_nothing() {
    for step in [Step::Reply, Step::Tool] {
        let (mut scene, redis) = (Scene::new(AGENTS).temporal(), OwnRedis::new());
        scene.servers.insert("ZEITLICH_REDIS", redis.url());
        // A stalled run is still open to writes, and nobody else is making any.
        let Workers { first, second, model, temporal } = in_the_middle_of(step, &scene, &[401]);
        first.signal(Signal::STOP);
        // Its open polls would take tasks for a minute, and hold up the other worker.
        temporal.set(Traffic::Cut);
        assert_eq!(scene.at_rest("r")["status"], "stalled");
        second.signal(Signal::TERM);
        second.exits(0);
        let before = redis.writes();

        model.set(Traffic::Flows);
        temporal.set(Traffic::Flows);
        scene.write("gate", "");
        first.signal(Signal::CONT);
        first.signal(Signal::TERM);
        first.exits(0);
        assert_eq!(redis.writes(), before);

        scene.done(&["resume", "r", "--model", "anthropic:scripted"]);
        assert!(redis.writes() > before);
        assert_completed(step, &scene, 1);
    }
}
