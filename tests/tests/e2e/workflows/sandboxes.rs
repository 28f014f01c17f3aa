use zeitlich::testing::{Operation, Trial, crash_test, fake_provider};
use zeitlich_tests::until;

use super::*;
use crate::stage::{Alive, leave_mark, mark, names, script, wait_at_gate};

fake_provider!(Lab, caps = [pause, resume, snapshot, restore, fork]);

#[tool(idempotent)]
async fn list(files: &Files) -> String {
    names(files).await
}

subagent! {
    /// Leaves marks.
    Marker { system: "Mark.", tools: [leave_mark], sandbox: inherit }
}

#[workflow(sandbox = Lab { source: inherit, continuation: fork, shutdown: pause_until_parent_close })]
async fn attempt(flow: &Flow, name: String) -> Result<usize, FlowError> {
    flow.agent::<Marker>("mark", &script([mark(&name)])).await?;
    if name == "slow" {
        flow.call("slow", wait_at_gate::with()).await?;
    }
    Ok(flow.call("score", list::with()).await?.len())
}

#[workflow(sandbox = Lab { shutdown: keep })]
async fn best_of(flow: &Flow) -> Result<String, FlowError> {
    flow.call("base", FileWrite::with("base".into(), String::new())).await?;
    let names = ["a", "longest", "bc"].map(str::to_owned);
    let scores = flow.all(3, names.iter().map(|it| flow.workflow::<attempt>(it, it))).await?;
    flow.adopt("adopt", &names[(0..3).max_by_key(|at| scores[*at]).unwrap()]).await?;
    assert_has(flow.adopt("again", "a").await.unwrap_err().message(), "has left no fork");
    flow.call("list", list::with()).await
}

async fn open<A: zeitlich::agent::Agent>(desk: &Desk, lab: &Lab) -> Runtime {
    desk.stage.world.open(desk.builder().agent::<A>().provider(lab.clone())).await
}

#[tokio::test]
async fn the_winners_fork_is_adopted_and_the_rest_are_removed() {
    let (desk, lab) = (Desk::new(), Lab::new());
    let outcome =
        open::<best_of>(&desk, &lab).await.run::<best_of>(best_of::request()).await.unwrap();
    assert_eq!(Alive::listed(&lab, &outcome), Alive::running(1));
    assert_eq!(
        names(&lab.files(outcome.sandbox_id.as_ref().unwrap()).unwrap()).await,
        "base longest"
    );
    assert_eq!(outcome.into_output().unwrap(), "base longest");
}

#[tokio::test]
async fn no_crash_of_it_leaks_a_fork() {
    let trial = async || Trial::new(Desk::new().builder().provider(Lab::new()), best_of::request());
    let report = crash_test::<best_of>(trial).await.unwrap();
    assert!(report.exit == Exit::Completed && report.crashes > 80, "{report:?}");
}

#[workflow(sandbox = Lab)]
async fn first_wins(flow: &Flow) -> Result<(), FlowError> {
    let slow = flow.workflow::<attempt>("slow", &"slow".to_owned());
    flow.either("race", slow, flow.signal::<()>("stop")).await?;
    flow.signal("end").await
}

#[tokio::test]
async fn a_losers_sandbox_goes_at_once_and_the_workflows_own_is_paused_while_it_waits() {
    let (desk, lab) = (Desk::new(), Lab::new());
    let runtime = open::<first_wins>(&desk, &lab).await;
    runtime.start::<first_wins>(first_wins::request().id("r")).await.unwrap();
    desk.stage.gate.reached_by(1).await;
    assert_eq!(Alive::at(&lab), Alive::running(2));
    runtime.signal("r", "stop", &()).await.unwrap().outcome().await.unwrap();
    assert_eq!(Alive::at(&lab), Alive::paused(1));
    end(runtime.signal("r", "end", &()).await).await;
    assert_eq!(Alive::at(&lab), Alive::NOTHING);
}

#[workflow(sandbox = Lab { checkpoint: latest })]
async fn survivor(flow: &Flow) -> Result<String, FlowError> {
    flow.call("mark", leave_mark::with("kept".into())).await?;
    flow.call("busy", wait_at_gate::with()).await?;
    assert_has(flow.call("lost", list::with()).await.unwrap_err().message(), "no longer exists");
    flow.call("list", list::with()).await
}

#[tokio::test]
async fn a_lost_sandbox_comes_back_from_the_checkpoint_of_the_last_step() {
    let (desk, lab) = (Desk::new(), Lab::new());
    let runtime = open::<survivor>(&desk, &lab).await;
    let handle = runtime.start::<survivor>(survivor::request()).await.unwrap();
    desk.stage.gate.reached_by(1).await;
    until(async || lab.calls().iter().filter(|it| **it == Operation::Snapshot).count() == 2).await;
    lab.lose(&lab.sandboxes()[0]);
    desk.stage.gate.open();
    assert_eq!(handle.outcome().await.unwrap().into_output().unwrap(), "kept");
    assert_eq!(Alive::at(&lab), Alive::NOTHING);
}
