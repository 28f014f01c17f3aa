//! A server goes away for longer than a worker may be silent, four times in one run: in a tool and
//! in a reply, which end once while it is away and once after it is back.

use std::thread::sleep;
use std::time::Duration;

use zeitlich_tests::server;

use super::process::eventually;
use super::proxy::{Proxy, Traffic};
use super::redis::OwnRedis;
use super::scene::{AGENTS, Scene, results};
use super::steps::{charge_until, then_done};
use super::workers::LEASE;

/// Longer than the lease, with time for Temporal to notice.
const AWAY: Duration = Duration::from_millis(3500);
/// For a step to meet the outage, or for a second attempt to meet the step.
const OVERLAP: Duration = Duration::from_millis(1500);

struct Servers {
    redis: OwnRedis,
    s3: Proxy,
    temporal: Proxy,
}

fn traffic(is_up: bool) -> Traffic {
    if is_up { Traffic::Flows } else { Traffic::Cut }
}

fn loses_nothing(set_up: impl Fn(&mut Servers, bool)) -> (Scene, Servers) {
    let (s3, temporal) = (Proxy::to(&server("S3")), Proxy::to(&server("TEMPORAL")));
    let mut servers = Servers { redis: OwnRedis::new(), s3, temporal };
    let mut scene = Scene::new(AGENTS).temporal();
    let model = Proxy::to(&scene.url());
    scene.servers.extend([
        ("ZEITLICH_REDIS", servers.redis.url()),
        ("ZEITLICH_TEMPORAL", servers.temporal.address.to_string()),
        ("ZEITLICH_ARCHIVE", "s3://threads/outages".to_owned()),
        ("AWS_ENDPOINT_URL", servers.s3.url()),
        ("AWS_ALLOW_HTTP", "true".to_owned()),
        ("AWS_ACCESS_KEY_ID", "test".to_owned()),
        ("AWS_SECRET_ACCESS_KEY", "test".to_owned()),
    ]);
    let earlier = scene.run("earlier", &then_done([])).args(&["--agent", "Clerk", "--json"]);
    let earlier = earlier.exits(0).json();
    let thread = ["--thread", earlier["thread_id"].as_str().unwrap()];
    let worker = scene.worker().args(&LEASE).served_by(&model.url()).works();
    let run = scene.run("r", &then_done(["a", "b", "c"].map(|item| charge_until(item, item))));
    let run = run.args(&thread).args(&LEASE).served_by(&model.url()).start();

    let mut outage = |ends_while_away: bool, end_the_step: &dyn Fn()| {
        set_up(&mut servers, false);
        sleep(AWAY);
        if ends_while_away {
            end_the_step();
            sleep(OVERLAP);
            set_up(&mut servers, true);
        } else {
            set_up(&mut servers, true);
            sleep(OVERLAP);
            end_the_step();
        }
    };
    scene.wait_for("ledger", "a\n");
    outage(false, &|| scene.write("a", ""));
    scene.wait_for("ledger", "a\nb\n");
    model.set(Traffic::Held);
    outage(true, &|| scene.write("b", ""));
    eventually(|| scene.requests() == 4);
    outage(false, &|| model.set(Traffic::Flows));
    scene.wait_for("ledger", "a\nb\nc\n");
    model.set(Traffic::Held);
    scene.write("c", "");
    eventually(|| scene.requests() == 5);
    outage(true, &|| model.set(Traffic::Flows));

    assert_eq!(run.exits(0).stdout, "done\n");
    eventually(|| scene.workflow("describe", "r", &["-o", "json"]).contains("STATUS_COMPLETED"));
    worker.signal(rustix::process::Signal::TERM);
    worker.exits(0);
    assert_eq!(results(&scene.show("r")), ["charged a", "charged b", "charged c"]);
    assert_eq!((scene.read("ledger").as_str(), scene.requests()), ("a\nb\nc\n", 5));

    scene.run("later", &then_done([])).args(&thread).exits(0);
    assert_eq!(scene.service().last_request()["messages"].as_array().unwrap().len(), 11);
    scene.service().assert_nothing_refused();
    (scene, servers)
}

#[test]
#[ignore = "needs Temporal, S3, redis-server and Node.js"]
fn redis_is_killed_and_restarted() {
    loses_nothing(|it, is_up| if is_up { it.redis.start() } else { it.redis.kill() });
}

#[test]
#[ignore = "needs Temporal, S3, redis-server and Node.js"]
fn s3_cannot_be_reached() {
    let (scene, servers) = loses_nothing(|it, is_up| it.s3.set(traffic(is_up)));
    servers.s3.set(Traffic::Cut);
    scene.command(&["show", "r"]).exits(1).says(&["the archive", "check that it is reachable"]);
}

#[test]
#[ignore = "needs Temporal, S3, redis-server and Node.js"]
fn temporal_cannot_be_reached() {
    let (scene, _) = loses_nothing(|it, is_up| it.temporal.set(traffic(is_up)));
    let history = scene.workflow("show", "r", &["-o", "json"]);
    assert!(history.contains("TIMEOUT_TYPE_HEARTBEAT"), "no attempt was taken for lost");
}
