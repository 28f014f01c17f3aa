//! A seeded simulation of runs, which checks what they promise.
//!
//! The runtime, the embedded driver, Temporal's activities and all below them are the real ones.
//! The model, the tools, the provider, the store and Temporal itself are stand-ins that share one
//! [`World`]. One seed decides all that they do, and the order in which they do it.
//! `ZEITLICH_SEEDS=7` or `0..1000000` chooses the seeds.

mod aside;
mod cluster;
mod flows;
mod hooks;
mod jobs;
mod model;
mod person;
mod process;
mod promises;
mod provider;
mod store;
mod sweep;
#[cfg(feature = "temporal")]
mod temporal;
mod tools;
mod tree;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cluster::Cluster;
use tree::Tree;
use world::{EngineKind, World};

/// Registering a tree costs as much as running it.
const SEEDS_PER_TREE: u64 = 8;

/// The trees of the seeds from this one on have workflows, and their runs may start later.
const WORKFLOW_SEEDS: u64 = 1_000_000_000;

/// A generator that no longer reaches these would pass anything.
const SITUATIONS: &str = "budget cancelled completed failed max_turns stalled waiting_for_input \
    child compaction copy crash duplicate expiry fork grandchild loss message restore rewind \
    time-out token-limit unknown gone-job freeze late-commit store-outage \
    store-error lost-answer resumed-stall overdue-item overdue-beside-work renewal kept unkept \
    set-aside withdrawn spared lost-answers lagging-search open-request dialogue";
const WORKFLOW_SITUATIONS: &str = "cancelled completed failed sleeping stalled \
    waiting_for_input child grandchild crash freeze unknown signal time-up replayed-race replayed-steps \
    resumed-stall restore fork";
const EMBEDDED_SITUATIONS: &str = "take-over take-over-from-frozen";
#[cfg(feature = "temporal")]
const TEMPORAL_SITUATIONS: &str =
    "late-effect lost-worker duplicate-attempt waits-for-lock claim-passed give-up continue-as-new";

fn grow(seed: u64) -> Tree {
    Tree::grow(seed / SEEDS_PER_TREE, seed >= WORKFLOW_SEEDS)
}

/// Plays one seed on its tree, and returns the world as it is left.
fn play(tree: &Tree, mut world: World) -> World {
    // The library takes the jitter of its retries from this.
    fastrand::seed(world.dice.u64(..));
    *tree.shared.world() = world;
    flows::PLAYING.set(tree.shared.clone());
    person::converse(&mut Cluster::new(tree));
    std::mem::take(&mut tree.shared.world())
}

fn play_all(engine: EngineKind, seeds: Range<u64>) -> impl Iterator<Item = (u64, World)> {
    let is_single = seeds.end - seeds.start == 1;
    let mut tree = grow(seeds.start);
    seeds.map(move |seed| {
        if seed % SEEDS_PER_TREE == 0 {
            tree = grow(seed);
        }
        let world = World { prints_trace: is_single, ..World::new(seed, engine, &tree.shape) };
        world.trace(format_args!("{:?}\n{:?}", world.shape, world.odds));
        (seed, play(&tree, world))
    })
}

fn chosen_seeds() -> Option<Range<u64>> {
    let chosen = std::env::var("ZEITLICH_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("ZEITLICH_SEEDS is `7` or `0..1000`");
    Some(match chosen.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&chosen)..number(&chosen) + 1,
    })
}

fn check_promises(engine: EngineKind, usual_seeds: Range<u64>, situations: &[&str]) {
    let mut broken = BTreeMap::<_, Vec<u64>>::new();
    let mut met = BTreeMap::<_, u64>::new();
    for (seed, world) in play_all(engine, chosen_seeds().unwrap_or(usual_seeds)) {
        for situation in BTreeSet::from_iter(world.met) {
            *met.entry(situation).or_default() += 1;
        }
        if let Some(promise) = world.broken {
            let seeds = broken.entry(promise).or_default();
            if seeds.len() < 5 {
                println!("ZEITLICH_SEEDS={seed} breaks, on {engine:?}: {promise}");
            }
            seeds.push(seed);
        }
        if (seed + 1) % 10_000 == 0 {
            println!("up to seed {seed}");
        }
    }
    println!("so many seeds meet each, on {engine:?}: {met:?}");
    let counts = broken.iter().map(|(promise, seeds)| (promise, seeds.len()));
    assert!(broken.is_empty(), "so many seeds break each: {:#?}", BTreeMap::from_iter(counts));

    if chosen_seeds().is_none() {
        for situation in situations.iter().flat_map(|list| list.split(' ')) {
            assert!(met.contains_key(situation), "no seed met `{situation}`");
        }
    }
}

#[test]
fn every_promise_holds_on_the_embedded_engine() {
    check_promises(EngineKind::Embedded, 0..900, &[SITUATIONS, EMBEDDED_SITUATIONS]);
}

#[test]
#[cfg(feature = "temporal")]
fn every_promise_holds_on_temporal() {
    check_promises(EngineKind::Temporal, 0..300, &[SITUATIONS, TEMPORAL_SITUATIONS]);
}

#[test]
fn workflows_keep_every_promise_on_the_embedded_engine() {
    check_promises(
        EngineKind::Embedded,
        WORKFLOW_SEEDS..WORKFLOW_SEEDS + 400,
        &[WORKFLOW_SITUATIONS, "budget"],
    );
}

#[test]
#[cfg(feature = "temporal")]
fn workflows_keep_every_promise_on_temporal() {
    check_promises(
        EngineKind::Temporal,
        WORKFLOW_SEEDS..WORKFLOW_SEEDS + 160,
        &[WORKFLOW_SITUATIONS],
    );
}

/// Without crashes and lost attempts: a commit that only a dead worker has seen is lost unnoticed.
#[test]
#[cfg(feature = "temporal")]
fn a_store_that_goes_back_in_time_repeats_no_call_on_temporal() {
    let (seeds, mut noticed, mut broken) = (chosen_seeds().unwrap_or(0..160), 0, Vec::new());
    let mut tree = grow(seeds.start);
    for seed in seeds.clone() {
        if seed % SEEDS_PER_TREE == 0 {
            tree = grow(seed);
        }
        let mut world = World::new(seed, EngineKind::Temporal, &tree.shape);
        world.prints_trace = seeds.end - seeds.start == 1;
        let going_back = world.dice.u32(20..150);
        world.odds = world::Odds { going_back, crash: 0, freeze: 0, lost_attempt: 0, ..world.odds };
        let world = play(&tree, world);
        noticed += u32::from(world.stored.runs.iter().any(|it| it.record.session.has_gone_back()));
        broken.extend(world.broken.map(|promise| (seed, promise)));
    }
    assert_eq!(broken, []);
    assert!(noticed > 40 || chosen_seeds().is_some(), "only {noticed} seeds lost a commit");
}

#[test]
fn a_seed_always_plays_the_same() {
    let engines = [
        EngineKind::Embedded,
        #[cfg(feature = "temporal")]
        EngineKind::Temporal,
    ];
    for engine in engines {
        let ends = || {
            let worlds = play_all(engine, chosen_seeds().unwrap_or(0..24));
            worlds.map(|(seed, world)| (seed, world.dice.get_seed(), world.now, world.met))
        };
        let first = Vec::from_iter(ends());
        for (first, second) in first.into_iter().zip(ends()) {
            assert_eq!(first, second, "on {engine:?}");
        }
    }
}
