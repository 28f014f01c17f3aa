//! What runs leave at a service, on every path.

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::{FailureKind, sandbox_slot};
use zeitlich_tests::{result_texts, until};

use super::Hosted;
use super::fakes::{Fault, Status};
use crate::stage::*;

#[sandbox_slot(caps = [])]
pub struct Plain;

#[sandbox_slot(caps = [pause, resume])]
struct Pausing;

agent! { pub Solo { system: "", tools: [leave_mark, wait_at_gate, Bash], sandbox: Plain } }

agent! {
    pub Keeper { system: "", tools: [leave_mark], sandbox: Plain { mode: continue, shutdown: keep } }
}

agent! {
    Chat {
        system: "",
        tools: [leave_mark, AskUserQuestion],
        sandbox: Pausing { mode: continue, shutdown: pause },
    }
}

on!(all:
    every_ending_destroys_the_sandbox,
    a_kept_sandbox_serves_the_next_run,
    a_crash_during_creation_makes_no_second_sandbox,
    a_sandbox_whose_id_never_arrived_is_removed,
    a_lost_sandbox_fails_the_run
);

pub async fn open<P: Hosted>(stage: &Stage, provider: P) -> Runtime {
    stage
        .world
        .open(stage.builder().agent::<Solo>().agent::<Keeper>().slot::<Plain>(provider))
        .await
}

async fn every_ending_destroys_the_sandbox<P: Hosted>() {
    let ((cloud, provider), stage) = (P::start(), Stage::new());
    let runtime = open(&stage, provider).await;
    let hang = bash("touch begun; sleep 60");
    for (last, exit) in [(say("done"), "completed"), (Act::Fail, "failed"), (hang, "cancelled")] {
        let run = runtime.start::<Solo>(play(exit, [mark("a"), mark("b"), last])).await.unwrap();
        if exit == "cancelled" {
            until(async || !cloud.files(&format!("{}/begun", P::WORKSPACE)).is_empty()).await;
            run.cancel().await.unwrap();
        }
        let outcome = run.outcome().await.unwrap();
        assert_eq!((outcome.exit.reason(), outcome.kept.len()), (exit, 0), "{outcome:?}");
        assert_eq!(sights(&runtime, exit).await, "[] [a]");
    }
    assert_eq!((cloud.statuses(), cloud.processes()), (vec![P::DESTROYED; 3], 0));
}

async fn a_kept_sandbox_serves_the_next_run<P: Hosted>() {
    let ((cloud, provider), stage) = (P::start(), Stage::new());
    let runtime = open(&stage, provider).await;
    runtime.run::<Keeper>(play("first", [mark("a")])).await.unwrap();
    // Long enough for a service to pause it.
    cloud.advance(1000);
    let outcome = runtime.run::<Keeper>(play("next", [mark("b")]).continue_thread("first")).await;
    assert_eq!(sights(&runtime, "next").await, "[a]");
    assert_eq!((outcome.unwrap().kept.len(), cloud.statuses()), (1, vec![Status::Running]));
}

async fn a_crash_during_creation_makes_no_second_sandbox<P: Hosted>() {
    let ((cloud, provider), stage) = (P::start(), Stage::new());
    let builder = stage.builder().agent::<Solo>().slot::<Plain>(provider);
    cloud.inject(P::CREATE, 1, Fault::Hang);
    let made = async || cloud.count(P::CREATE) == 1;
    stage.world.crash::<Solo>(builder.clone(), play("r", [mark("a")]), made).await;
    let runtime = stage.world.open(builder).await;
    let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!((outcome.exit.reason(), cloud.statuses()), ("completed", vec![P::DESTROYED]));
}

async fn a_sandbox_whose_id_never_arrived_is_removed<P: Hosted>() {
    let ((cloud, provider), stage) = (P::start(), Stage::new());
    // Three attempts of the run, each with three of the provider.
    cloud.inject(P::CREATE, 9, Fault::Lose);
    // E2B's second attempt finds the sandbox by its label, so there it has to fail later.
    if P::SERVICE == super::fakes::Service::E2b {
        cloud.inject(P::COMMAND, 9, Fault::Lose);
    }
    let outcome = open(&stage, provider).await.run::<Solo>(play("r", [])).await.unwrap();
    assert_eq!((outcome.exit.reason(), outcome.kept.len()), ("failed", 0), "{outcome:?}");
    assert_eq!(cloud.statuses(), [P::DESTROYED]);
}

async fn a_lost_sandbox_fails_the_run<P: Hosted>() {
    let ((cloud, provider), stage) = (P::start(), Stage::new());
    let runtime = open(&stage, provider).await;
    let run = runtime.start::<Solo>(play("r", [mark("a"), wait(), mark("b")])).await.unwrap();
    stage.gate.reached_by(1).await;
    cloud.lose_all();
    stage.gate.open();
    let outcome = run.outcome().await.unwrap();
    assert_eq!(outcome.exit.failure().unwrap().kind(), FailureKind::SandboxLost);
    assert!(result_texts(&runtime, "r").await[2].contains("no longer exists"));
    assert!(!cloud.statuses().contains(&Status::Running));
}

subagent! {
    /// Has a sandbox of its own.
    Helper { system: "", tools: [leave_mark], sandbox: Plain { source: own } }
}

agent! { Boss { system: "", subagents: [Helper] } }

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_run_that_can_stall_adopts_the_sandbox_whose_id_never_arrived() {
    use zeitlich::sandbox::Daytona;
    let ((cloud, daytona), stage) = (Daytona::start(), Stage::new());
    cloud.inject(Daytona::CREATE, 9, Fault::Lose);
    let runtime = stage.world.open(stage.builder().agent::<Boss>().slot::<Plain>(daytona)).await;
    let stalled = runtime.run::<Boss>(play("r", [ask("Helper", [mark("a")])])).await.unwrap();
    assert_eq!((stalled.exit.reason(), cloud.statuses()), ("stalled", vec![Status::Booting]));
    let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!((outcome.exit.reason(), cloud.statuses()), ("completed", vec![Status::Gone]));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn followers_see_the_newest_line_of_a_command_that_runs() {
    let ((_cloud, e2b), stage) = (zeitlich::sandbox::E2b::start(), Stage::new());
    let runtime = open(&stage, e2b).await;
    let acts = [bash(r"printf 'first\n10%%\r20%%\n\n'; sleep 600")];
    let mut run = runtime.start::<Solo>(play("r", acts)).await.unwrap();
    loop {
        if let EventKind::ToolProgress { message, .. } = run.next_event().await.unwrap().kind {
            break assert_eq!(message, "20%");
        }
    }
    run.cancel().await.unwrap();
    assert_eq!(run.outcome().await.unwrap().exit.reason(), "cancelled");
}

#[cfg(feature = "bedrock")]
mod waiting {
    use std::time::{Duration, SystemTime};

    use zeitlich::sandbox::{BedrockCodeInterpreter, BedrockRuntime, Daytona};

    use super::*;

    agent! { Asker { system: "", tools: [AskUserQuestion], sandbox: Plain } }

    /// In minutes, rounded.
    async fn longest_wait<P: Hosted>() -> Option<u64> {
        let ((_cloud, provider), stage) = (P::start(), Stage::new());
        let builder = stage.builder().agent::<Asker>().slot::<Plain>(provider);
        let question = call("AskUserQuestion", json!({"questions": [{"question": "Go on?"}]}));
        let runtime = stage.world.open(builder).await;
        let deadline =
            runtime.run::<Asker>(play("r", [question])).await.unwrap().pending[0].deadline;
        let wait = deadline?.duration_since(SystemTime::now()).unwrap();
        Some((wait + Duration::from_secs(30)).as_secs() / 60)
    }

    #[tokio::test]
    #[ignore = "needs bubblewrap"]
    async fn a_wait_ends_before_the_service_takes_the_files() {
        assert_eq!(longest_wait::<BedrockCodeInterpreter>().await, Some(8 * 60 - 30));
        assert_eq!(longest_wait::<BedrockRuntime>().await, Some(13 * 24 * 60));
        assert_eq!(longest_wait::<Daytona>().await, None);
    }
}

mod pausing {
    use super::*;

    on!([e2b E2b]: it_is_paused_while_a_run_waits_and_between_runs);
    #[cfg(feature = "bedrock")]
    on!([runtime BedrockRuntime]: it_is_paused_while_a_run_waits_and_between_runs);

    async fn it_is_paused_while_a_run_waits_and_between_runs<P: Hosted>() {
        let ((cloud, provider), stage) = (P::start(), Stage::new());
        let builder = stage.builder().agent::<Chat>().slot::<Pausing>(provider);
        let runtime = stage.world.open(builder).await;
        let is_paused = || matches!(cloud.statuses()[..], [Status::Paused | Status::Stopped]);
        let question = call("AskUserQuestion", json!({"questions": [{"question": "Go on?"}]}));
        let waiting =
            runtime.run::<Chat>(play("r", [mark("a"), question, mark("b")])).await.unwrap();
        assert!(is_paused());
        cloud.advance(100_000);
        let run = runtime.answer("r", &waiting.pending[0].id, "yes").await.unwrap();
        assert_eq!(run.outcome().await.unwrap().kept.len(), 1);
        assert!(is_paused());
        runtime.run::<Chat>(play("next", [mark("c")]).continue_thread("r")).await.unwrap();
        assert_eq!(sights(&runtime, "next").await, "[a b]");
        assert!(is_paused());
    }
}
