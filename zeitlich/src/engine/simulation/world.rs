//! All that is outside the library in one seed, and the dice that move it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use tokio::sync::oneshot;

use super::flows::Round;
use super::model::Call;
use super::process::ProcessState;
use super::promises::Work;
use super::provider::Thing;
use super::store::Stored;
use super::tree::Shape;
use crate::types::RunId;
use crate::util::sync::lock;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum EngineKind {
    #[default]
    Embedded,
    #[cfg(feature = "temporal")]
    Temporal,
}

/// Stands in for the model, the hooks and the provider.
#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.0)
    }

    /// Has an effect at some later time, and tells of it later still.
    pub(super) async fn slowly<T>(&self, effect: impl FnOnce(&mut World) -> T) -> T {
        self.pause().await;
        let value = effect(&mut self.world());
        self.pause().await;
        value
    }

    /// Waits until the dice choose this task. Anything else may happen first, a crash included.
    async fn pause(&self) {
        let (resume, resumed) = oneshot::channel();
        {
            let mut world = self.world();
            let process = world.process;
            world.paused.push(PausedTask { process, resume });
        }
        resumed.await.unwrap();
    }
}

pub(super) struct PausedTask {
    pub(super) process: usize,
    pub(super) resume: oneshot::Sender<()>,
}

/// Each is one chance in so many, or 0 for never. A seed has only some kinds of trouble, so that
/// the promises that hold without the others are checked too.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Odds {
    pub(super) crash: u32,
    pub(super) freeze: u32,
    pub(super) cancel: u32,
    pub(super) message: u32,
    /// That a reply or a call takes seconds.
    pub(super) slow: u32,
    pub(super) model_fault: u32,
    pub(super) provider_fault: u32,
    /// That every answer to a request which makes something is lost for a while.
    pub(super) lost_answers: u32,
    pub(super) loss: u32,
    pub(super) hook_fault: u32,
    pub(super) store_fault: u32,
    /// That the store is backed up, or else goes back to its backup.
    pub(super) going_back: u32,
    /// That Temporal loses sight of an attempt, or loses its answer.
    #[cfg(feature = "temporal")]
    pub(super) lost_attempt: u32,
}

#[derive(Default)]
pub(super) struct World {
    pub(super) dice: Rng,
    pub(super) odds: Odds,
    pub(super) engine: EngineKind,
    pub(super) shape: Arc<Shape>,
    /// The time since the seed began.
    pub(super) now: Duration,
    /// By when the library must have got over the last crash, freeze or store error.
    pub(super) calm_from: Duration,
    /// Every process that has ever run, by its number.
    pub(super) processes: Vec<ProcessState>,
    /// The one whose code is running.
    pub(super) process: usize,
    pub(super) paused: Vec<PausedTask>,
    pub(super) stored: Stored,
    #[cfg(feature = "temporal")]
    pub(super) attempts: super::temporal::Attempts,
    /// Every call that the model has made, by its number.
    pub(super) calls: Vec<Call>,
    pub(super) aside: super::aside::Aside,
    /// What each workflow does, by its run and a count. None is its end.
    pub(super) rounds: BTreeMap<(usize, usize), Option<Round>>,
    /// The run that each signal is for, by its value.
    pub(super) signals: Vec<RunId>,
    /// The replies and calls that are under way.
    pub(super) work: Vec<Work>,
    /// What may yet happen under this root. These limits let every run come to its end.
    pub(super) calls_left: u32,
    pub(super) process_faults_left: u32,
    pub(super) store_faults_left: u32,
    /// Every sandbox and snapshot that has ever existed, by its number.
    pub(super) things: Vec<Thing>,
    pub(super) answers_lost_until: Duration,
    /// How long the provider's search takes to have a new sandbox. It may have no search.
    pub(super) search_lag: Duration,
    /// The first promise that did not hold.
    pub(super) broken: Option<&'static str>,
    /// The situations that came about.
    pub(super) met: Vec<&'static str>,
    pub(super) prints_trace: bool,
}

impl World {
    pub(super) fn new(seed: u64, engine: EngineKind, shape: &Arc<Shape>) -> Self {
        let mut dice = Rng::with_seed(seed);
        // A step takes that many more calls of the store on Temporal.
        let pace = if engine == EngineKind::Embedded { 1 } else { 4 };
        let mut odds = |in_one_of: u32, range| match dice.u32(..in_one_of) {
            0 => dice.u32(range),
            _ => 0,
        };
        let provider_fault = odds(3, 3..15);
        let odds = Odds {
            crash: pace * odds(2, 15..90),
            freeze: pace * odds(3, 15..90),
            cancel: pace * odds(4, 20..240),
            message: pace * odds(3, 20..120),
            slow: odds(2, 3..8),
            model_fault: odds(3, 3..10),
            provider_fault,
            lost_answers: if provider_fault == 0 { 0 } else { odds(2, 2..8) },
            loss: pace * odds(5, 30..120),
            hook_fault: odds(4, 10..40),
            store_fault: odds(3, 4..30),
            going_back: 0,
            #[cfg(feature = "temporal")]
            lost_attempt: odds(3, 3..12),
        };
        let lags = [Duration::ZERO, Duration::from_secs(5), Duration::MAX];
        let search_lag = dice.choice(lags).unwrap();
        Self { dice, odds, engine, search_lag, shape: Arc::clone(shape), ..Self::default() }
    }

    pub(super) fn one_in(&mut self, odds: u32) -> bool {
        odds != 0 && self.dice.u32(..odds) == 0
    }

    pub(super) fn millis(&mut self, range: std::ops::Range<u64>) -> Duration {
        Duration::from_millis(self.dice.u64(range))
    }

    /// What the processes' clocks show.
    pub(super) fn clock(&self) -> SystemTime {
        UNIX_EPOCH + self.now
    }

    /// Notes a broken promise. A panic would not do, since steps catch those.
    pub(super) fn check(&mut self, holds: bool, promise: &'static str) {
        if !holds && !self.is_excused(promise) {
            self.trace(format_args!("BROKEN: {promise}"));
            self.broken.get_or_insert(promise);
        }
    }

    pub(super) fn meet(&mut self, situation: &'static str) {
        self.trace(format_args!("* {situation}"));
        self.met.push(situation);
    }

    pub(super) fn has_met(&self, situation: &str) -> bool {
        self.met.contains(&situation)
    }

    pub(super) fn trace(&self, line: fmt::Arguments<'_>) {
        if self.prints_trace {
            println!("{:>6} ms  p{}  {line}", self.now.as_millis(), self.process);
        }
    }
}

/// The opposite of [`World::clock`].
pub(super) fn since_start(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap()
}
