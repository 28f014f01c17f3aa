//! `--price`, `--max-cost` and `usage`.

use super::scene::{CODER, Scene};
use super::steps::{bash, then_done};

#[test]
#[ignore = "needs Node.js"]
fn a_run_ends_at_its_cost_limit_and_usage_lists_what_it_spent() {
    let scene = Scene::new(CODER);
    let prompt = then_done([bash("true"), bash("true"), bash("true")]);
    // Each reply has ten tokens, which cost ten cents.
    let flags = ["--price", "0/10000", "--max-cost", "0.15", "--json"];
    let printed = scene.run("r", &prompt).args(&flags).exits(4).json();
    assert_eq!(printed["exit_reason"], "budget");
    assert_eq!(printed["cost_usd"], 0.2);
    assert_eq!(scene.done(&["usage", "--json"]).json()["cost_usd"], 0.2);
    scene.done(&["usage"]).prints(&["scripted", "$0.20"]);
    let before = scene.done(&["usage", "--from", "2020-01-01", "--to", "2020-01-31"]);
    assert!(!before.stdout.contains("scripted"));
    let reversed = ["usage", "--from", "2020-02-01", "--to", "2020-01-01"];
    scene.command(&reversed).exits(2).says(&["after the last"]);
}

#[test]
#[ignore = "needs Node.js"]
fn a_cost_limit_needs_a_price() {
    let scene = Scene::new(CODER);
    scene.run("r", &then_done([])).args(&["--max-cost", "1"]).exits(2).says(&["price"]);
    scene.run("r", &then_done([])).args(&["--price", "1e30/1"]).exits(1).says(&["from 0 to 10000"]);
}
