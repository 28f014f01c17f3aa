//! SIGKILL at seeded instants of a run with files and commands.
//!
//! An instant is a line of the run's progress and a delay after it, which is a random share of
//! what that stretch took in an undisturbed run. So the instants spread on a machine of any speed.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use zeitlich_tests::{Dialect, Service, on_temporal};

use super::process::{Launch, Running, eventually};
use super::scene::{AGENTS, CODER, Scene, model, results};
use super::steps::{bash, call, then_done};

const TURNS: u64 = 8;
/// The start of the process, the run's first line, a line for each call, and the answer.
const STRETCHES: usize = 10;

/// How closely the instants lie, and what they must hit between them.
struct Density {
    kills_a_stretch: usize,
    turns_hit: usize,
    calls_hit: usize,
    /// Ends each command.
    linger: &'static str,
    flags: &'static [&'static str],
}

/// On Temporal a kill costs seconds, and a quick command would be a small share of its stretch.
fn density() -> Density {
    match on_temporal() {
        false => Density { kills_a_stretch: 4, turns_hit: 7, calls_hit: 3, linger: "", flags: &[] },
        true => Density {
            kills_a_stretch: 1,
            turns_hit: 5,
            calls_hit: 1,
            linger: "; sleep 0.4",
            flags: &["--lease", "2s"],
        },
    }
}

struct Subject {
    scene: Scene,
    flags: &'static [&'static str],
    /// Answers the resumed runs, so that a request that was under way is not counted as theirs.
    later: Service,
}

/// What a kill left behind.
struct Aftermath {
    /// None if the run was not stored yet.
    turns: Option<u64>,
    had_sandbox: bool,
    unknown_call: bool,
}

impl Subject {
    fn launch(&self, id: &str, dialect: Dialect) -> Launch {
        let ledger = self.scene.path(format!("project/{id}.ledger"));
        let Density { linger, flags, .. } = density();
        let command =
            |name| bash(&format!("echo {name} >> '{}'; cat {id}{linger}", ledger.display()));
        let prompt = then_done([
            call("FileWrite", json!({"path": id, "content": "draft"})),
            command("a"),
            call("FileEdit", json!({"path": id, "old_string": "draft", "new_string": "draft+"})),
            command("b"),
            call("FileRead", json!({"path": id})),
            command("c"),
            call("FileRead", json!({"path": id})),
        ]);
        self.scene
            .command(&["run", &prompt, "--id", id, "--model", model(dialect)])
            .args(self.flags)
            .args(flags)
    }

    fn time_stretches(&self) -> Vec<Duration> {
        let (mut running, mut since) =
            (self.launch("timed", Dialect::OpenAi).start(), Instant::now());
        let time = |stretch| {
            reach(&mut running, stretch + 1);
            std::mem::replace(&mut since, Instant::now()).elapsed()
        };
        let times = (0..STRETCHES).map(time).collect();
        running.exits(0);
        times
    }

    fn kill_and_resume(
        &self,
        id: &str,
        dialect: Dialect,
        stretch: usize,
        delay: Duration,
    ) -> Aftermath {
        let scene = &self.scene;
        let mut running = self.launch(id, dialect).start();
        reach(&mut running, stretch);
        thread::sleep(delay);
        drop(running);
        eventually(|| scene.processes() == 0);

        let had_sandbox = !scene.files("local").is_empty();
        let newest = || scene.done(&["runs", "--json", "--limit", "1"]).json()[0].take();
        let before = (scene.has_store() && newest()["run_id"] == id).then(|| scene.show(id));
        let turns = before.as_ref().map(|run| run["turns"].as_u64().unwrap());
        let asked = || self.later.stats()["requests"].as_u64().unwrap();
        let asked_before = asked();
        let again = if before.is_some() {
            scene.command(&["resume", id])
        } else {
            self.launch(id, dialect)
        };
        assert_eq!(again.served_by(&self.later.url).exits(0).stdout, "done\n");

        assert_eq!(asked() - asked_before, TURNS - turns.unwrap_or(0), "{id}");
        assert!(scene.files("local").is_empty(), "{id}: {:?}", scene.files("local"));
        eventually(|| scene.processes() == 0);
        Aftermath { turns, had_sandbox, unknown_call: self.check_calls(id, before.as_ref()) }
    }

    /// Whether a call's outcome is unknown. Only the first that had no result may be.
    fn check_calls(&self, id: &str, before: Option<&Value>) -> bool {
        let (stored, all) =
            (before.map(results).unwrap_or_default(), results(&self.scene.show(id)));
        assert!(all.starts_with(&stored) && all.len() as u64 == TURNS - 1, "{id}: {all:?}");
        let unknown = all.get(stored.len()).is_some_and(|it| it.contains("outcome is unknown"));
        assert!(!unknown || [1, 2, 3, 5].contains(&stored.len()), "{id}: it was safe to repeat");
        let is_known = |call| !unknown || call != stored.len();
        for (call, result) in all.iter().enumerate().filter(|(call, _)| is_known(*call)) {
            assert!(!result.starts_with('!'), "{id}: {all:?}");
            let shows_the_edit = result.contains("draft+") && !result.contains("draft++");
            assert!(call < 3 || shows_the_edit || !is_known(2), "{id}: {all:?}");
        }
        let ledger = self.scene.read(format!("project/{id}.ledger"));
        for (call, name) in [(1, 'a'), (3, 'b'), (5, 'c')] {
            let allowed = usize::from(is_known(call))..=1;
            assert!(allowed.contains(&ledger.matches(name).count()), "{id}: {ledger:?}, {all:?}");
        }
        unknown
    }
}

/// Waits until `stretch` lines of progress have begun. The last stretch ends with the process.
fn reach(running: &mut Running, stretch: usize) {
    eventually(|| {
        running.has_ended() || (stretch < STRETCHES && running.stderr().lines().count() >= stretch)
    });
}

fn survives_kills(
    program: &'static str,
    flags: &'static [&'static str],
    seed: u64,
) -> Vec<Aftermath> {
    let subject = Subject { scene: Scene::new(program), flags, later: Service::start() };
    let (times, mut random) = (subject.time_stretches(), fastrand::Rng::with_seed(seed));
    let Density { kills_a_stretch, turns_hit, calls_hit, .. } = density();
    let round = STRETCHES * kills_a_stretch;
    let mut kill = |number: usize| {
        let (stretch, part) = (number % round / kills_a_stretch, number % kills_a_stretch);
        let share = (part as f64 + random.f64()) / (kills_a_stretch * (1 + number / round)) as f64;
        let dialect = Dialect::BOTH[random.usize(..2)];
        subject.kill_and_resume(
            &format!("k{number}"),
            dialect,
            stretch,
            times[stretch].mul_f64(share),
        )
    };
    let covers = |kills: &[Aftermath]| {
        let turns = BTreeSet::from_iter(kills.iter().map(|it| it.turns));
        let calls =
            BTreeSet::from_iter(kills.iter().filter(|it| it.unknown_call).map(|it| it.turns));
        turns.len() >= turns_hit && calls.len() >= calls_hit
    };
    // If the timed run was slow, the kills come late. Further rounds then kill sooner.
    let mut kills = Vec::new();
    while kills.len() < round || (kills.len() < 4 * round && !covers(&kills)) {
        kills.push(kill(kills.len()));
    }
    subject.scene.service().assert_nothing_refused();
    subject.later.assert_nothing_refused();
    // A killed process has asked for at most one reply that it did not store.
    let most: u64 = kills.iter().map(|it| it.turns.map_or(0, |turns| TURNS.min(turns + 1))).sum();
    assert!(subject.scene.requests() <= TURNS + most);

    let places: Vec<_> = kills.iter().map(|it| (it.turns, it.unknown_call)).collect();
    println!("turns stored, and whether a call was interrupted: {places:?}");
    assert!(covers(&kills));
    kills
}

#[test]
#[ignore = "needs Node.js"]
fn a_run_in_a_sandbox_of_its_own() {
    let kills = survives_kills(AGENTS, &["--agent", "Builder"], 1);
    assert!(kills.iter().any(|it| it.had_sandbox));
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn a_run_in_a_workspace() {
    survives_kills(CODER, &["--workspace", "project"], 2);
}
