//! Runs that are far larger than usual.

use std::process::Command;

use serde_json::json;
use zeitlich::testing::Answer;
use zeitlich_tests::{World, on_temporal, result_texts, sample, server};

use super::*;

/// On Temporal the sample has 500 calls, which is enough to pass the default history limit.
#[tokio::test]
async fn ten_thousand_calls_in_one_run_each_run_once() {
    let calls = (0..50).fold(Answer::text("."), |reply, _| reply.and_call("mark", json!({})));
    let replies = sample(vec![calls; 200], 10, 0);
    let count = 50 * replies.len();
    let model = ScriptedModel::new(replies.into_iter().chain([Answer::text("Done.")]));
    let (world, ledger) = (World::new(), Ledger::default());
    let runtime = world.open(worker(&model, &ledger)).await;
    assert_eq!(runtime.run::<Worker>(named("r").max_turns(201)).await.unwrap().text, "Done.");
    assert_eq!((ledger.lines().len(), result_texts(&runtime, "t").await.len()), (count, count));
}

/// The bytes in the database, or in Redis.
fn stored(world: &World) -> u64 {
    if !on_temporal() {
        let sql = "SELECT (page_count - freelist_count) * page_size \
                   FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let database = rusqlite::Connection::open(world.path("test.db")).unwrap();
        return database.query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap().into();
    }
    let sum = "local sum = 0 for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
        sum = sum + redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0) end return sum";
    let keys = format!("{{zeitlich:{}}}:*", world.name);
    let arguments = ["-u", &server("REDIS"), "EVAL", sum, "0", &keys];
    let output = Command::new("redis-cli").args(arguments).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
}

/// A model that fills `bytes` in each turn, or notes the text of a prompt `note TEXT`.
fn filling(bytes: usize) -> ScriptedModel {
    ScriptedModel::from_fn(move |request| {
        match request.messages.last().unwrap().text().strip_prefix("note ") {
            Some(text) => Answer::call("note", json!({"text": text})),
            None => Answer::call("fill", json!({"bytes": bytes})),
        }
    })
}

/// What `turns` more turns on the thread `t` add to the store.
async fn growth(world: &World, runtime: &Runtime, turns: u32) -> u64 {
    let before = stored(world);
    let outcome = runtime.run::<Worker>(RunRequest::new("Go.").thread("t").max_turns(turns)).await;
    assert_eq!(outcome.unwrap().exit, Exit::MaxTurns);
    stored(world) - before
}

#[tokio::test]
async fn what_a_turn_stores_depends_on_its_result_and_not_on_its_thread() {
    let world = World::new();
    let runtime = world.open(worker(&filling(5000), &Ledger::default())).await;
    let long = RunRequest::new("p".repeat(800_000)).thread("t").max_turns(1);
    runtime.run::<Worker>(long).await.unwrap();
    let bytes = growth(&world, &runtime, 100).await / 100;
    // Redis keeps the events of the last hour too, and they hold the results.
    assert!((5000..20_000).contains(&bytes), "{bytes}");
}

/// With the sample on Temporal, the turns are a tenth.
#[tokio::test]
async fn skills_and_a_state_that_does_not_change_are_not_stored_with_each_turn() {
    let (world, turns) = (World::new(), sample(vec![(); 200], 20, 0).len() as u32);
    let skill = Skill::new("big", "Big.", "Read it.").resource("data", "k".repeat(500_000));
    let builder = worker(&filling(1000), &Ledger::default());
    let runtime = world.open(builder.skills::<Worker>(Skills::new([skill]).unwrap())).await;
    let note = RunRequest::new(format!("note {}", "s".repeat(200_000)));
    runtime.run::<Worker>(note.thread("t").max_turns(1)).await.unwrap();
    for turns in [turns, 2 * turns] {
        let bytes = growth(&world, &runtime, turns).await / u64::from(turns);
        assert!((1000..6000).contains(&bytes), "{bytes}");
    }

    let fork = RunRequest::new("Go.").fork_thread_at("t", 3).new_thread("fork").max_turns(1);
    runtime.run::<Worker>(fork).await.unwrap();
    let before = stored(&world);
    runtime.delete_thread("t").await.unwrap();
    assert!(stored(&world) + 3000 * u64::from(turns) < before);
    let fork = runtime.thread("fork").await.unwrap();
    assert_eq!((fork.messages.len(), fork.state::<Notes>().unwrap().0[0].len()), (6, 200_000));
}
