//! Replies that stop at the token limit.

use schemars::JsonSchema;
use serde::Deserialize;
use zeitlich::hook::{HookResult, Hooks};
use zeitlich::model::StopReason;
use zeitlich::{FailureKind, Usage};

use super::*;

fn cut(text: &str) -> Script {
    Script::new().signed("Sealed").say(text).ending(Some(StopReason::TokenLimit))
}

fn only_thought() -> Script {
    Script::new().signed("Sealed").ending(Some(StopReason::TokenLimit))
}

fn cut_call() -> Script {
    cut("Now ").call("a", "purge", &[r#"{"filter": "o"#])
}

fn says(text: &str) -> Script {
    Script::new().say(text)
}

/// The clerk's outcome, and how many requests it made.
async fn run(api: Api, scripts: Vec<Script>, request: RunRequest) -> (Outcome, usize) {
    let (world, service) = (World::new(), scripted(api, scripts).await);
    let runtime = world.open(clerk(api.client(service.url()))).await;
    let outcome = runtime.run::<Clerk>(request).await.unwrap();
    let requests = service.take_requests();
    assert!(!requests.iter().any(|it| it.body.contains("Purged")), "a cut call was run");

    let next = runtime.run::<Clerk>(RunRequest::new("And?").thread("t")).await.unwrap();
    assert_eq!(next.text, "Done.", "the thread goes on, with an answer of its own");
    assert_eq!(service.refusals(), [""; 0], "{api:?}");
    (outcome, requests.len())
}

#[tokio::test]
async fn the_pieces_make_one_answer_at_every_service() {
    for &api in Api::ALL {
        let cases = [
            (vec![cut("Once up"), cut("on a "), says("time.")], "Once upon a time."),
            (vec![only_thought(), cut("A"), only_thought(), says("B")], "AB"),
            (vec![cut("All of it."), Script::new()], "All of it."),
            (vec![cut("First, "), cut("Now ").call("a", "purge", &["{}"]), says("No.")], "No."),
            (
                vec![cut("First, "), Script::new().call("a", "now", &[]), cut("No"), says("on.")],
                "Noon.",
            ),
        ];
        for (scripts, answer) in cases {
            let turns = scripts.len();
            let (outcome, requests) = run(api, scripts, go()).await;
            assert_eq!((outcome.exit, outcome.text.as_str()), (Exit::Completed, answer), "{api:?}");
            assert_eq!((requests, outcome.usage.output_tokens), (turns, 5 * turns as u64));
        }
    }
}

#[tokio::test]
async fn continuing_is_bounded_and_keeps_the_text_so_far() {
    let cases = [
        (vec![cut("a"); 9], "aaaaaaaaa"),
        (vec![only_thought(); 3], ""),
        (vec![cut("a"), only_thought(), only_thought(), only_thought()], "a"),
        (vec![cut_call(); 3], "Now "),
    ];
    for (scripts, text) in cases {
        let turns = scripts.len();
        let (outcome, requests) = run(Api::Anthropic, scripts, go()).await;
        assert_eq!(outcome.exit.failure().unwrap().kind(), FailureKind::TokenLimit);
        assert_eq!((outcome.text.as_str(), requests), (text, turns));
    }
    let (outcome, _) = run(Api::Anthropic, vec![cut("a"); 2], go().max_turns(2)).await;
    assert_eq!((outcome.exit, outcome.text.as_str()), (Exit::MaxTurns, "aa"));

    // A whole reply starts the count anew.
    let round = [cut_call(), cut_call(), Script::new().call("a", "now", &[])];
    let (outcome, _) = run(Api::Anthropic, [round.clone(), round].concat(), go()).await;
    assert_eq!(outcome.exit, Exit::Completed);
}

#[tokio::test]
async fn watchers_are_told_which_texts_join() {
    let scripts = [cut("A"), cut_call(), only_thought(), cut("B"), says("C")];
    let (world, service) = (World::new(), scripted(Api::Chat, scripts).await);
    let (_, events) = watched(&world.open(clerk(Api::Chat.client(service.url()))).await).await;
    let continued = events.iter().filter_map(|event| match event {
        EventKind::Replied { continued, .. } => Some(*continued),
        _ => None,
    });
    assert_eq!(Vec::from_iter(continued), [true, false, false, true, false]);
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Tale {
    words: String,
}

agent! { Teller { system: "You tell.", output: Tale } }

#[derive(Clone, Default)]
struct Listener(Arc<Mutex<Vec<String>>>);

impl Hooks for Listener {
    async fn before_finish(&self, answer: &str, _: &CallContext) -> HookResult<Option<String>> {
        self.0.lock().unwrap().push(answer.to_owned());
        Ok(None)
    }
}

#[tokio::test]
async fn typed_output_and_hooks_get_the_whole_answer() {
    let (whole, start) = (r#"{"words": "Once upon"}"#, r#"{"words": "Once up"#);
    // A model that starts over in place of going on is corrected.
    for scripts in [vec![cut(start), says(r#"on"}"#)], vec![cut(start), says(whole), says(whole)]] {
        let (world, service) = (World::new(), scripted(Api::Anthropic, scripts).await);
        let listener = Listener::default();
        let builder = zeitlich_tests::builder().agent::<Teller>().hooks::<Teller>(listener.clone());
        let runtime = world.open(builder.model(Api::Anthropic.client(service.url()))).await;
        let outcome = runtime.run::<Teller>(go()).await.unwrap();
        assert_eq!(outcome.into_output().unwrap(), Tale { words: "Once upon".into() });
        assert_eq!(*listener.0.lock().unwrap(), [whole]);
    }
}

#[tokio::test]
async fn a_crash_between_the_pieces_loses_none_and_repeats_none() {
    let (world, asked) = (World::new(), Arc::new(Mutex::new(Vec::new())));
    let turns = Arc::clone(&asked);
    let service = Api::Anthropic.serve(move |request| {
        let mut turns = turns.lock().unwrap();
        turns.push(request.json()["messages"].as_array().unwrap().len());
        [cut("Once "), cut("upon "), says("never").stalled(), says("a time.")][turns.len() - 1]
            .clone()
    });
    let service = service.await;
    let builder = clerk(Api::Anthropic.client(service.url()));
    world.crash::<Clerk>(builder.clone(), go(), async || asked.lock().unwrap().len() == 3).await;

    let runtime = world.open(builder).await;
    let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!((outcome.text.as_str(), outcome.usage), ("Once upon a time.", Usage::new(30, 15)));
    assert_eq!(*asked.lock().unwrap(), [1, 3, 5, 5]);
}
