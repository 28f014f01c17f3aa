//! All that is outside the library in one seed, and the dice that move it.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;

use fastrand::Rng;

use super::model::Call;
use super::provider::Thing;
use super::store::{Run, Thread};
use super::tree::Shape;
use crate::util::sync::lock;

/// Stands in for the model, the hooks, the provider and the store.
#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.0)
    }

    /// Has an effect at some later time, and tells of it later still.
    pub(super) async fn slowly<T>(&self, effect: impl FnOnce(&mut World) -> T) -> T {
        tick().await;
        let value = effect(&mut self.world());
        tick().await;
        value
    }
}

/// Lets anything else happen, a crash included.
pub(super) fn tick() -> impl Future<Output = ()> {
    let mut waited = false;
    std::future::poll_fn(move |_| match std::mem::replace(&mut waited, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
}

/// Each is one chance in so many, or 0 for never. A seed has only some kinds of trouble, so that
/// the promises that hold without the others are checked too.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Odds {
    pub(super) crash: u32,
    pub(super) cancel: u32,
    pub(super) message: u32,
    pub(super) time_out: u32,
    pub(super) model_fault: u32,
    pub(super) provider_fault: u32,
    pub(super) loss: u32,
    pub(super) hook_fault: u32,
    pub(super) store_fault: u32,
}

#[derive(Default)]
pub(super) struct World {
    pub(super) dice: Rng,
    pub(super) odds: Odds,
    pub(super) shape: Arc<Shape>,
    pub(super) runs: Vec<Run>,
    pub(super) threads: Vec<Thread>,
    /// Every call that the model has made, by its number.
    pub(super) calls: Vec<Call>,
    /// How many more calls it makes under this root.
    pub(super) fuel: u32,
    /// Every sandbox and snapshot that has ever existed, by its number.
    pub(super) things: Vec<Thing>,
    /// The first promise that did not hold.
    pub(super) broken: Option<&'static str>,
    /// The situations that came about.
    pub(super) met: Vec<&'static str>,
    traces: bool,
}

impl World {
    pub(super) fn new(seed: u64, shape: Arc<Shape>, traces: bool) -> Self {
        let mut dice = Rng::with_seed(seed);
        let mut odds = |in_one_of: u32, range| match dice.u32(..in_one_of) {
            0 => dice.u32(range),
            _ => 0,
        };
        let odds = Odds {
            crash: odds(2, 10..60),
            cancel: odds(4, 10..120),
            message: odds(3, 15..60),
            time_out: odds(6, 10..60),
            model_fault: odds(3, 3..10),
            provider_fault: odds(3, 3..15),
            loss: odds(5, 15..60),
            hook_fault: odds(4, 10..40),
            store_fault: odds(5, 10..40),
        };
        let world = Self { dice, odds, shape, traces, ..Self::default() };
        world.trace(format_args!("{:?}\n{odds:?}", world.shape));
        world
    }

    pub(super) fn one_in(&mut self, odds: u32) -> bool {
        odds != 0 && self.dice.u32(..odds) == 0
    }

    /// Notes a broken promise. A panic would not do, since steps catch those.
    pub(super) fn check(&mut self, holds: bool, promise: &'static str) {
        if !holds {
            self.trace(format_args!("BROKEN: {promise}"));
            self.broken.get_or_insert(promise);
        }
    }

    pub(super) fn meet(&mut self, situation: &'static str) {
        self.trace(format_args!("* {situation}"));
        self.met.push(situation);
    }

    pub(super) fn trace(&self, line: fmt::Arguments<'_>) {
        if self.traces {
            println!("{line}");
        }
    }
}
