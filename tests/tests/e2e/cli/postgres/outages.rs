//! The server fails under a run, and the run loses nothing.

use std::thread::sleep;
use std::time::Duration;

use zeitlich_tests::server;

use super::own_server::{OwnPostgres, PASSWORD};
use super::scene;
use crate::cli::process::eventually;
use crate::cli::proxy::{Proxy, Traffic};

#[test]
#[ignore = "needs PostgreSQL and Node.js"]
fn a_crash_of_the_server_that_outlasts_the_leases_costs_nothing() {
    let postgres = OwnPostgres::new();
    let (scene, lease) = (scene(&postgres.url()), ["--lease", "4s"]);
    let _rival = scene.worker().args(&lease).works();
    let run = scene.charging("r", &["a", "b"]).args(&lease).start();
    for (item, ledger, ends_while_away) in [("a", "a\n", true), ("b", "a\nb\n", false)] {
        scene.wait_for("ledger", ledger);
        postgres.stop();
        if ends_while_away {
            scene.write(item, "");
            run.wait_until_it_says("cannot be reached");
        }
        sleep(Duration::from_secs(5));
        postgres.start("");
        sleep(Duration::from_secs(2));
        scene.write(item, "");
    }
    scene.assert_all_once(run, &["a", "b"]);
}

#[test]
#[ignore = "needs PgBouncer and Node.js"]
fn a_connection_that_is_cut_before_or_after_a_commit_repeats_nothing() {
    let url = server("PGBOUNCER");
    let address = url.split(['@', '/']).nth(3).unwrap();
    let proxy = Proxy::to(address);
    let (scene, direct) =
        (scene(&url.replace(address, &proxy.address.to_string())), ["--db", &url]);
    let run = scene.charging("r", &["a", "b"]).start();

    scene.wait_for("ledger", "a\n");
    proxy.set(Traffic::Cut);
    scene.write("a", "");
    run.wait_until_it_says("cannot be reached");
    proxy.set(Traffic::Flows);

    scene.wait_for("ledger", "a\nb\n");
    proxy.set(Traffic::HeldAfter(b".commit("));
    scene.write("b", "");
    eventually(|| {
        scene.command(&["show", "r"]).args(&direct).exits(0).stdout.contains("charged b")
    });
    proxy.set(Traffic::Cut);
    sleep(Duration::from_millis(500));
    proxy.set(Traffic::Flows);
    scene.assert_all_once(run, &["a", "b"]);
}

#[test]
#[ignore = "needs PostgreSQL and Node.js"]
fn a_run_waits_for_a_server_that_takes_no_writes_or_no_connections_and_says_why() {
    let postgres = OwnPostgres::new();
    postgres.sql(&format!(
        "CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'; GRANT CREATE ON DATABASE postgres TO app"
    ));
    let scene = scene(&postgres.url().replace("admin", "app"));
    let run = scene.charging("r", &["a", "b"]).start();
    let change = |setting: &str| {
        postgres.sql(&format!("ALTER ROLE app {setting}"));
        postgres
            .sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'");
    };

    scene.wait_for("ledger", "a\n");
    change("SET default_transaction_read_only = on");
    scene.write("a", "");
    run.wait_until_it_says("is read-only");
    scene.done(&["runs"]).prints(&["Clerk"]);
    scene.charging("s", &[]).exits(1).says(&["is read-only"]);
    postgres.sql("ALTER ROLE app RESET default_transaction_read_only");

    scene.wait_for("ledger", "a\nb\n");
    change("CONNECTION LIMIT 0");
    scene.write("b", "");
    run.wait_until_it_says("has no free connection");
    scene.command(&["runs"]).exits(1).says(&["has no free connection"]);
    postgres.sql("ALTER ROLE app CONNECTION LIMIT 4");
    scene.assert_all_once(run, &["a", "b"]);
}
