//! Every valid sandbox block of `subagent!`, on a provider that has its needs and nothing else.
//!
//! An operation that the provider lacks would fail its run, so each run's exit shows that none is
//! asked for. The lead marks `lead`, and its calls mark `a`, `b` and `c`. The third call goes on
//! from the first if the subagent's threads can.
//!
//! On Temporal, each row runs a seeded sample of its cases for each ending.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;
use zeitlich::prelude::*;
use zeitlich::{RunStatus, RuntimeBuilder};
use zeitlich_tests::{paced, sample};

use super::*;
use crate::stage::*;

const HOUR: Duration = Duration::from_secs(3600);

thread_local! {
    /// Read when a runtime is built, so that one declaration serves every ending.
    static TIMEOUT: Cell<Duration> = const { Cell::new(HOUR) };
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Row {
    SharesParents,
    ForksParents,
    Fresh,
    ContinuePerCall,
    ContinueOnce,
    ForkPerCall,
    ForkOnce,
    SnapshotPerCall,
    SnapshotOnce,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Success,
    Failure,
    TimeOut,
    Cancel,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shutdown {
    Destroy,
    Snapshot,
    Pause,
    PauseUntilParentClose,
    Keep,
    KeepUntilParentClose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum ThreadMode {
    New,
    Continue,
    Fork,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    row: Row,
    shutdown: Option<Shutdown>,
    thread: ThreadMode,
}

type Register = fn(RuntimeBuilder) -> (RuntimeBuilder, Fake);

/// One test for each row. Its providers are those for each `shutdown`, in the order of `@row`.
macro_rules! matrix {
    ($($test:ident: $row:ident $settings:tt on $providers:tt;)*) => {$(
        #[tokio::test]
        async fn $test() {
            check_all(&matrix!(@row $row $settings $providers).concat()).await;
        }
    )*};
    (@row $row:ident { $($setting:tt)* } [$a:ident, $b:ident, $c:ident, $d:ident, $e:ident, $f:ident, $g:ident]) => {[
        matrix!(@threads $row, None, $a { $($setting)* }),
        matrix!(@threads $row, Some(Shutdown::Destroy), $b { shutdown: destroy, $($setting)* }),
        matrix!(@threads $row, Some(Shutdown::Snapshot), $c { shutdown: snapshot, $($setting)* }),
        matrix!(@threads $row, Some(Shutdown::Pause), $d { shutdown: pause, $($setting)* }),
        matrix!(@threads $row, Some(Shutdown::PauseUntilParentClose), $e { shutdown: pause_until_parent_close, $($setting)* }),
        matrix!(@threads $row, Some(Shutdown::Keep), $f { shutdown: keep, $($setting)* }),
        matrix!(@threads $row, Some(Shutdown::KeepUntilParentClose), $g { shutdown: keep_until_parent_close, $($setting)* }),
    ]};
    (@threads $($case:tt)*) => {[
        matrix!(@case new New $($case)*),
        matrix!(@case continue Continue $($case)*),
        matrix!(@case fork Fork $($case)*),
    ]};
    (@case $word:tt $thread:ident $row:ident, $shutdown:expr, $provider:ident $settings:tt) => {{
        subagent! {
            /// Leaves a mark.
            Worker {
                system: "",
                tools: [leave_mark, wait_at_gate],
                thread: $word,
                timeout: TIMEOUT.get(),
                sandbox: $provider $settings,
            }
        }
        agent! { Lead { system: "", tools: [leave_mark], subagents: [Worker], sandbox: $provider } }

        let register: Register = |builder| {
            let provider = $provider::new();
            (builder.agent::<Lead>().provider(provider.clone()), Fake::clone(&provider))
        };
        (Case { row: Row::$row, shutdown: $shutdown, thread: ThreadMode::$thread }, register)
    }};
}

matrix! {
    inherit_continue: SharesParents { source: inherit, continuation: continue }
        on [Bare, Bare, Bare, Bare, Bare, Bare, Bare];
    inherit_fork: ForksParents { source: inherit, continuation: fork }
        on [Forks, Forks, ForksSnaps, ForksPauses, ForksPauses, Forks, Forks];
    own: Fresh { source: own }
        on [Bare, Bare, Snaps, Pauses, Pauses, Bare, Bare];
    own_continue_per_call: ContinuePerCall { continuation: continue, init: per_call }
        on [Resumes, Resumes, Resumes, Pauses, Resumes, Bare, Bare];
    own_continue_once: ContinueOnce { continuation: continue, init: once }
        on [Resumes, Resumes, Resumes, Pauses, Resumes, Bare, Bare];
    own_fork_per_call: ForkPerCall { continuation: fork, init: per_call }
        on [Forks, Forks, ForksSnaps, ForksPauses, ForksPauses, Forks, Forks];
    own_fork_once: ForkOnce { continuation: fork, init: once }
        on [ForksPauses, ForksPauses, ForksPauses, ForksPauses, ForksPauses, Forks, Forks];
    own_snapshot_per_call: SnapshotPerCall { continuation: snapshot, init: per_call }
        on [SnapsRestores, SnapsRestores, SnapsRestores, SnapsRestores, SnapsRestores, SnapsRestores, SnapsRestores];
    own_snapshot_once: SnapshotOnce { continuation: snapshot, init: once }
        on [SnapsRestores, SnapsRestores, SnapsRestores, SnapsRestores, SnapsRestores, SnapsRestores, SnapsRestores];
}

impl Case {
    fn goes_on(self) -> bool {
        self.thread != ThreadMode::New
    }

    fn sights(self) -> [&'static str; 3] {
        let afresh = if self.goes_on() { "new []" } else { "[]" };
        let removed = matches!(self.shutdown, Some(Shutdown::Destroy | Shutdown::Snapshot));
        match self.row {
            Row::SharesParents => ["[lead]", "[a lead]", "[a b lead]"],
            Row::ForksParents if self.goes_on() => ["[lead]", "[lead]", "new [lead]"],
            Row::ForksParents => ["[lead]"; 3],
            Row::ContinueOnce => ["[]", "[a]", "[a b]"],
            Row::ForkOnce => ["[]", "[a]", "[a]"],
            Row::Fresh => ["[]", "[]", afresh],
            // A forked thread may not take its source's sandbox, and these providers cannot copy it.
            Row::ContinuePerCall if self.thread == ThreadMode::Fork => ["[]", "[]", afresh],
            Row::ForkPerCall if removed => ["[]", "[]", afresh],
            _ => ["[]", "[]", if self.goes_on() { "[a]" } else { "[]" }],
        }
    }

    /// How many sandboxes the calls set up from nothing.
    fn set_ups(self) -> usize {
        match self.row {
            Row::SharesParents | Row::ForksParents => 0,
            Row::ContinueOnce | Row::ForkOnce | Row::SnapshotOnce => 1,
            _ => self.sights().iter().filter(|sight| sight.ends_with("[]")).count(),
        }
    }

    fn kept(self) -> Alive {
        let sandboxes = match self.row {
            Row::SharesParents | Row::SnapshotPerCall | Row::SnapshotOnce => 0,
            Row::ContinuePerCall | Row::ContinueOnce => self.set_ups(),
            _ => 3,
        };
        let ends_with_call = matches!(self.row, Row::ForksParents | Row::Fresh | Row::ForkPerCall);
        match self.shutdown {
            Some(Shutdown::Keep) => Alive::running(sandboxes),
            Some(Shutdown::Pause) => Alive::paused(sandboxes),
            Some(Shutdown::Snapshot) if ends_with_call => Alive::snapshots(sandboxes),
            _ => Alive::NOTHING,
        }
    }

    fn request(self, ending: Ending) -> RunRequest {
        let acts = |name| match ending {
            Ending::Failure => vec![mark(name), Act::Fail],
            Ending::TimeOut => vec![mark(name), wait()],
            Ending::Cancel if name == "c" => vec![mark(name), wait()],
            _ => vec![mark(name)],
        };
        let third = ask_on("Worker", self.goes_on().then_some(1), acts("c"));
        play("r", [mark("lead"), ask("Worker", acts("a")), ask("Worker", acts("b")), third])
    }
}

async fn check_all(cases: &[(Case, Register)]) {
    for ending in [Ending::Success, Ending::Failure, Ending::TimeOut, Ending::Cancel] {
        TIMEOUT.set(if ending == Ending::TimeOut {
            paced(Duration::from_millis(50))
        } else {
            HOUR
        });
        let seed = 4 * cases[0].0.row as u64 + ending as u64;
        for some in sample(cases.to_vec(), 2, seed).chunks(7) {
            join_all(some.iter().map(|(case, register)| check(*case, *register, ending))).await;
        }
    }
}

async fn check(case: Case, register: Register, ending: Ending) {
    let (stage, label) = (Stage::new(), format!("{case:?}, {ending:?}"));
    let (builder, fake) = register(stage.builder());
    let runtime = stage.world.open(builder).await;
    let run = runtime.start_named("Lead", case.request(ending)).await.unwrap();
    if ending == Ending::Cancel {
        stage.gate.reached_by(1).await;
        run.cancel().await.unwrap();
    }
    let outcome = run.outcome().await.unwrap();

    let mut exits = Vec::new();
    for child in children(&runtime, "r").await {
        let RunStatus::Stopped(exit) = runtime.run_info(child.run_id).await.unwrap().status else {
            panic!("{label}: a child has not ended");
        };
        exits.push(exit.to_string());
    }
    exits.push(outcome.exit.to_string());
    let (done, cancelled) = ("completed", "was cancelled");
    let late = format!("failed: it passed its time-out of {:?}", TIMEOUT.get());
    let (failed, late) = ("failed: rejected", late.as_str());
    let expected = match ending {
        Ending::Success => [done; 4],
        Ending::Failure => [failed, failed, failed, done],
        Ending::TimeOut => [late, late, late, done],
        Ending::Cancel => [done, done, cancelled, cancelled],
    };
    assert_eq!(exits, expected, "{label}");
    assert_eq!(outcome.later_failures, [], "{label}");

    let alive = Alive::listed(&fake, &outcome);
    // How far a call gets before its time is up depends on the machine.
    if ending != Ending::TimeOut || case.kept() == Alive::NOTHING {
        assert_eq!(alive, case.kept(), "{label}");
    }
    if ending != Ending::TimeOut {
        assert_eq!(sights_of_children(&runtime, "r").await, case.sights(), "{label}");
        assert_eq!(count(&fake, Operation::Create), 1 + case.set_ups(), "{label}");
    }
}
