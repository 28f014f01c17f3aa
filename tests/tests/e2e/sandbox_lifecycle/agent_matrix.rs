//! Every `mode` with every `shutdown` of `agent!`, on a provider that has its needs and no more.

use zeitlich::__private::fake;
use zeitlich::RuntimeBuilder;
use zeitlich::prelude::*;

use super::*;
use crate::stage::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    New,
    Continue,
    Fork,
    FromSnapshot,
    Inherit,
}

#[derive(Clone, Copy, Debug)]
enum Shutdown {
    Destroy,
    Keep,
    Pause,
    Snapshot,
}

type Register = fn(RuntimeBuilder) -> (RuntimeBuilder, Fake);

/// One test for each mode. Its providers are those for `destroy`, `keep`, `pause` and `snapshot`.
macro_rules! matrix {
    ($($test:ident: $word:tt $mode:ident on [$a:ident, $b:ident, $c:ident, $d:ident];)*) => {$(
        #[tokio::test]
        async fn $test() {
            check(Mode::$mode, Shutdown::Destroy, matrix!(@case $a $word destroy)).await;
            check(Mode::$mode, Shutdown::Keep, matrix!(@case $b $word keep)).await;
            check(Mode::$mode, Shutdown::Pause, matrix!(@case $c $word pause)).await;
            check(Mode::$mode, Shutdown::Snapshot, matrix!(@case $d $word snapshot)).await;
        }
    )*};
    (@case $provider:ident $mode:tt $shutdown:tt) => {{
        agent! {
            Solo { system: "", tools: [leave_mark, wait_at_gate], sandbox: $provider { mode: $mode, shutdown: $shutdown } }
        }
        |builder| {
            let provider = $provider::new();
            (builder.agent::<Solo>().provider(provider.clone()), Fake::clone(&provider))
        }
    }};
}

matrix! {
    mode_new: new New on [Bare, Bare, Pauses, Snaps];
    mode_continue: continue Continue on [Bare, Bare, Pauses, Snaps];
    mode_fork: fork Fork on [Forks, Forks, ForksPauses, ForksSnaps];
    mode_from_snapshot: from_snapshot FromSnapshot on [Restores, Restores, RestoresPauses, SnapsRestores];
    mode_inherit: inherit Inherit on [Bare, Bare, Bare, Bare];
}

async fn check(mode: Mode, shutdown: Shutdown, register: Register) {
    for (last, exit) in [(say("done"), "completed"), (Act::Fail, "failed"), (wait(), "cancelled")] {
        let (stage, label) = (Stage::new(), format!("{mode:?}, {shutdown:?}, {exit}"));
        let (builder, fake) = register(stage.builder());
        let runtime = stage.world.open(builder).await;
        // Made behind the provider's back, since one with `restore` alone can take no snapshot.
        let key = || SandboxRequest::new(SandboxOptions::new());
        let given = fake::create(&fake, &key()).await.unwrap();
        given.files().unwrap().write("given", "").await.unwrap();
        let saved = fake::snapshot(&fake, given.id(), &key()).await.unwrap();

        let request = play("r", [mark("a"), last]);
        let request = match mode {
            Mode::New => request,
            Mode::FromSnapshot => request.snapshot(saved.clone()),
            _ => request.sandbox(given.id()),
        };
        let run = runtime.start_named("Solo", request).await.unwrap();
        if exit == "cancelled" {
            stage.gate.reached_by(1).await;
            run.cancel().await.unwrap();
        }
        let outcome = run.outcome().await.unwrap();

        assert_eq!((outcome.exit.reason(), &*outcome.later_failures), (exit, &[][..]), "{label}");
        let sight = if mode == Mode::New { "[]" } else { "[given]" };
        assert_eq!(sights(&runtime, "r").await, sight, "{label}");
        assert!(fake.snapshots().contains(&saved), "{label}");
        fake::delete_snapshot(&fake, &saved).await.unwrap();
        if mode != Mode::Continue {
            let files = if mode == Mode::Inherit { "a given" } else { "given" };
            assert_eq!(names(&fake.files(given.id()).unwrap()).await, files, "{label}");
            assert!(!fake.paused().contains(given.id()), "{label}");
            fake.lose(given.id());
        }
        let kept = match shutdown {
            _ if mode == Mode::Inherit => Alive::NOTHING,
            Shutdown::Keep => Alive::running(1),
            Shutdown::Pause => Alive::paused(1),
            Shutdown::Snapshot => Alive::snapshots(1),
            Shutdown::Destroy => Alive::NOTHING,
        };
        assert_eq!(Alive::listed(&fake, &outcome), kept, "{label}");
    }
}
