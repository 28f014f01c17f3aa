//! A sandbox does not expire under a run that works, and is paused under one that does not.

use std::time::Duration;

use zeitlich::message::Message;
use zeitlich::model::{Model, ModelError, Reply, Request};
use zeitlich::prelude::*;
use zeitlich::sandbox::{E2b, OnTimeout, OptionName};
use zeitlich::testing::ScriptedModel;
use zeitlich_tests::until;

use super::Hosted;
use super::fakes::{Cloud, Fault, Status};
use super::lifecycle::{Plain, Solo, open};
use crate::stage::*;

subagent! {
    /// Has no sandbox.
    Thinker { system: "", tools: [wait_at_gate] }
}

subagent! {
    /// Has one that is held for its next call.
    Builder {
        system: "",
        tools: [leave_mark],
        sandbox: Plain { source: own, continuation: continue, init: once, shutdown: keep_until_parent_close },
    }
}

agent! { Lead { system: "", tools: [leave_mark, Bash], subagents: [Thinker, Builder], sandbox: Plain } }

/// Holds back its reply to a result that says `ponder`.
struct Slow(ScriptedModel, tokio::sync::watch::Receiver<bool>);

impl Model for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        if request.messages.last().map(Message::text).is_some_and(|it| it.contains("ponder")) {
            self.1.clone().wait_for(|open| *open).await.unwrap();
        }
        self.0.reply(request).await
    }
}

/// Sandboxes die two seconds after their last renewal, where the service lets that be set.
fn short_lived<P: Hosted>(provider: P) -> SandboxManager<P> {
    let options =
        SandboxOptions::new().lifetime(Duration::from_secs(2)).on_timeout(OnTimeout::Kill);
    let has_lifetime = provider.supports(OptionName::Lifetime);
    SandboxManager::new(provider).defaults(if has_lifetime {
        options
    } else {
        SandboxOptions::new()
    })
}

/// Lets more than a lifetime pass, each time waiting until every sandbox has been renewed.
async fn outlive(cloud: &Cloud, sandboxes: usize) {
    let life = cloud.time_left();
    for _ in 0..2 {
        cloud.advance(life - 1);
        until(async || cloud.time_left() == life).await;
    }
    assert_eq!(cloud.statuses(), vec![Status::Running; sandboxes]);
}

on!([e2b E2b, daytona Daytona]: it_outlives_a_model_call_a_command_and_a_subagent);
#[cfg(feature = "bedrock")]
on!([runtime BedrockRuntime]: it_outlives_a_model_call_a_command_and_a_subagent);

async fn it_outlives_a_model_call_a_command_and_a_subagent<P: Hosted>() {
    let ((cloud, provider), stage) = (P::start(), Stage::new());
    let (thought, slow) = tokio::sync::watch::channel(false);
    let builder = stage.builder().model(Slow(stage.model.clone(), slow)).agent::<Lead>();
    let runtime = stage.world.open(builder.slot::<Plain>(short_lived(provider.clone()))).await;
    let acts = [
        bash("printf 'pon%s' der"),
        bash("touch begun; until [ -e go ]; do sleep 0.1; done"),
        ask("Builder", [mark("a")]),
        ask("Thinker", [wait()]),
        ask("Builder", [mark("b")]),
        mark("c"),
    ];
    let run = runtime.start::<Lead>(play("r", acts)).await.unwrap();

    until(async || zeitlich_tests::results(&runtime, "r").await.len() == 1).await;
    outlive(&cloud, 1).await;
    thought.send_replace(true);

    until(async || !cloud.files(&format!("{}/begun", P::WORKSPACE)).is_empty()).await;
    outlive(&cloud, 1).await;
    let id = runtime.run_info("r").await.unwrap().sandbox_id.unwrap();
    provider.get(&id).await.unwrap().files().unwrap().write("go", "").await.unwrap();

    stage.gate.reached_by(1).await;
    outlive(&cloud, 2).await;
    stage.gate.open();

    assert_eq!(run.outcome().await.unwrap().exit.reason(), "completed");
    assert_eq!(sights(&runtime, "r").await, "[begun go]");
    assert_eq!(sights_of_children(&runtime, "r").await, ["[]", "", "[a]"]);
    assert_eq!(cloud.statuses(), [P::DESTROYED; 2]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn it_outlives_its_set_up_and_a_renewal_that_fails() {
    let ((cloud, e2b), stage) = (E2b::start(), Stage::new());
    let (set_up, may_end) = tokio::sync::watch::channel(false);
    let manager = short_lived(e2b).after_create(move |_, _| {
        let mut may_end = may_end.clone();
        async move { may_end.wait_for(|it| *it).await.map(drop).map_err(SandboxError::other) }
    });
    cloud.inject("/timeout", 4, Fault::Refuse(500, ""));
    let runtime = stage.world.open(stage.builder().agent::<Solo>().slot::<Plain>(manager)).await;
    let run = runtime.start::<Solo>(play("r", [mark("a")])).await.unwrap();
    until(async || cloud.count("/timeout") > 0).await;
    outlive(&cloud, 1).await;
    set_up.send_replace(true);
    assert_eq!(run.outcome().await.unwrap().exit.reason(), "completed");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn quick_steps_share_a_renewal() {
    let ((cloud, e2b), stage) = (E2b::start(), Stage::new());
    stage.gate.open();
    open(&stage, e2b).await.run::<Solo>(play("r", vec![wait(); 10])).await.unwrap();
    assert_eq!(cloud.count("/timeout"), 1);
}

mod stalled {
    use super::*;

    on!(all: a_stalled_run_finds_its_files_again);

    async fn a_stalled_run_finds_its_files_again<P: Hosted>() {
        let ((cloud, provider), stage) = (P::start(), Stage::new());
        let runtime = open(&stage, provider).await;
        let run = runtime.start::<Solo>(play("r", [mark("a"), wait(), mark("b")])).await.unwrap();
        stage.gate.reached_by(1).await;
        cloud.inject("", usize::MAX, Fault::Refuse(403, ""));
        stage.gate.open();
        assert_eq!(run.outcome().await.unwrap().exit.reason(), "stalled");
        cloud.mend();
        // Within the fixed lifetime of a Code Interpreter session, and past all others.
        cloud.advance(7 * 3600);
        let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
        assert_eq!((outcome.exit.reason(), &*sights(&runtime, "r").await), ("completed", "[] [a]"));
    }
}
