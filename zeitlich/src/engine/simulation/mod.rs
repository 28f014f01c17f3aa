//! A seeded simulation of runs, which checks what they promise.
//!
//! The session, the steps, the registry and the rule table are the real ones. The model, the tools,
//! the provider and the store are stand-ins that share one [`World`], and one seed decides all that
//! they do and the order in which they do it. `ZEITLICH_SEEDS=7` or `0..1000000` chooses the seeds.

mod drive;
mod hooks;
mod jobs;
mod model;
mod person;
mod promises;
mod provider;
mod store;
mod tools;
mod tree;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::pin;
use std::task::{Context, Waker};

use tree::Tree;
use world::World;

const USUAL_SEEDS: Range<u64> = 0..3000;
/// Registering a tree costs as much as running it.
const SEEDS_PER_TREE: u64 = 8;
const MOST_TICKS: u32 = 100_000;

/// Plays one seed on its tree, and returns the world as it is left.
fn play(tree: &Tree, seed: u64, traces: bool) -> World {
    *tree.shared.world() = World::new(seed, tree.shape.clone(), traces);
    let mut story = pin!(person::converse(tree));
    let mut context = Context::from_waker(Waker::noop());
    let ends = (0..MOST_TICKS).any(|_| story.as_mut().poll(&mut context).is_ready());
    let mut world = tree.shared.world();
    world.check(ends, "a run comes to its end");
    std::mem::take(&mut world)
}

/// Steps need a clock for their time-outs. This one stands still, and no retry waits.
fn still_clock() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

fn play_all(seeds: Range<u64>, mut played: impl FnMut(u64, World)) {
    let clock = still_clock();
    let _clock = clock.enter();
    let mut tree = Tree::grow(seeds.start / SEEDS_PER_TREE);
    for seed in seeds.clone() {
        if seed % SEEDS_PER_TREE == 0 {
            tree = Tree::grow(seed / SEEDS_PER_TREE);
        }
        played(seed, play(&tree, seed, seeds.end - seeds.start == 1));
    }
}

fn chosen_seeds() -> Option<Range<u64>> {
    let chosen = std::env::var("ZEITLICH_SEEDS").ok()?;
    let number = |it: &str| it.parse::<u64>().expect("ZEITLICH_SEEDS is `7` or `0..1000`");
    Some(match chosen.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&chosen)..number(&chosen) + 1,
    })
}

#[test]
fn every_promise_holds() {
    let (mut broken, mut met) = (BTreeMap::<_, Vec<u64>>::new(), BTreeMap::<_, u64>::new());
    play_all(chosen_seeds().unwrap_or(USUAL_SEEDS), |seed, world| {
        world.met.into_iter().for_each(|it| *met.entry(it).or_default() += 1);
        if let Some(promise) = world.broken {
            let seeds = broken.entry(promise).or_default();
            if seeds.len() < 5 {
                println!("ZEITLICH_SEEDS={seed} breaks: {promise}");
            }
            seeds.push(seed);
        }
        if (seed + 1) % 50_000 == 0 {
            println!("up to seed {seed}");
        }
    });
    println!("{met:?}");
    let counts = broken.iter().map(|(promise, seeds)| (promise, seeds.len()));
    assert!(broken.is_empty(), "so many seeds break each: {:#?}", BTreeMap::from_iter(counts));

    // A generator that no longer reaches these would pass anything.
    let situations = "budget cancelled completed failed max_turns stalled waiting_for_input \
        child compaction copy crash duplicate expiry fork grandchild loss message restore rewind \
        time-out token-limit unknown gone-job";
    for situation in situations.split(' ').filter(|_| chosen_seeds().is_none()) {
        assert!(met.contains_key(situation), "no seed met `{situation}`");
    }
}

#[test]
fn a_seed_always_plays_the_same() {
    let [first, second] = [(); 2].map(|()| {
        let mut ends = Vec::new();
        play_all(0..100, |_, world| ends.push((world.dice.get_seed(), world.met)));
        ends
    });
    assert_eq!(first, second);
}
