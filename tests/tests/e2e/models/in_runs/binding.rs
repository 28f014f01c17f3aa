//! Thinking that a service takes back only while nothing before it has changed.

use serde_json::json;
use zeitlich::hook::{Draft, HookResult, Hooks};
use zeitlich::message::{AssistantMessage, Message, Part};
use zeitlich::model::{ModelErrorKind, Request};
use zeitlich::testing::conformance::{Received, Trouble};

use super::*;

agent! {
    Changing {
        system: |run| format!("You work. {}", run.metadata("system").unwrap_or_default()),
        tools: [add, now, purge],
    }
}

/// Changes the tools and the first message as the run's metadata says.
struct Changes;

impl Hooks for Changes {
    async fn enabled(&self, tool: &str, call: &CallContext) -> HookResult<bool> {
        Ok(call.run().metadata("without") != Some(tool))
    }

    async fn before_request(&self, draft: &mut Draft<'_>, call: &CallContext) -> HookResult {
        if let Some(text) = call.run().metadata("first") {
            draft.messages.to_mut()[0] = Message::user(text);
        }
        Ok(())
    }
}

fn binding() -> impl Iterator<Item = Api> {
    Api::ALL.iter().copied().filter(|api| api.binds_signatures())
}

/// Thinks before every reply. A prompt gets a call, and a result gets an answer.
async fn thinker(api: Api) -> FakeService {
    api.serve(|request| {
        let last = request.json()["messages"].as_array().unwrap().last().unwrap().to_string();
        let script = Script::new().signed("Sealed");
        if last.contains("Noon") { script.say("Done.") } else { script.call("a", "now", &[]) }
    })
    .await
}

fn changing(api: Api, service: &FakeService) -> RuntimeBuilder {
    let builder = zeitlich_tests::builder().agent::<Changing>().hooks::<Changing>(Changes);
    builder.model(api.client(service.url()))
}

/// How many blocks of thinking each request has.
fn thoughts(requests: &[Received]) -> Vec<usize> {
    requests.iter().map(|it| it.body.matches("Sealed").count()).collect()
}

#[tokio::test]
async fn a_change_costs_one_refusal_and_the_thinking_before_it() {
    for api in binding() {
        for (key, value) in [("system", "Hard."), ("without", "purge"), ("first", "Other.")] {
            let (world, service) = (World::new(), thinker(api).await);
            let plain = || RunRequest::new("Go.").thread("t");
            let changed = || plain().metadata(key, value);
            let runs: [(_, &[usize]); 4] = [
                (plain(), &[0, 1]),
                (changed(), &[2, 0, 1]),
                (changed(), &[2, 3]),
                // The first thinking would hold again, but what came after it would not.
                (plain(), &[4, 0, 1]),
            ];
            for (request, expected) in runs {
                let runtime = world.open(changing(api, &service)).await;
                let outcome = runtime.run::<Changing>(request).await.unwrap();
                assert_eq!((outcome.exit, outcome.turns), (Exit::Completed, 2), "{api:?} {key}");
                assert_eq!(thoughts(&service.take_requests()), expected, "{api:?} {key}");
                runtime.shut_down().await;
            }
            assert_eq!(service.refusals().len(), 2);
        }
    }
}

/// From 64 messages on, a client keeps the start of the thread as it first wrote it.
#[tokio::test]
async fn a_change_in_the_middle_of_a_long_run_is_survived() {
    use std::sync::atomic::AtomicU32;

    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    agent! {
        Dated {
            system: |_| format!("It is day {}.", REQUESTS.load(Ordering::SeqCst) / 40),
            tools: [now],
        }
    }
    for api in binding() {
        REQUESTS.store(0, Ordering::SeqCst);
        let service = api.serve(|_| {
            REQUESTS.fetch_add(1, Ordering::SeqCst);
            Script::new().signed("Sealed").call("a", "now", &[])
        });
        let (world, service) = (World::new(), service.await);
        let builder = zeitlich_tests::builder().agent::<Dated>().model(api.client(service.url()));
        let outcome = world.open(builder).await.run::<Dated>(go().max_turns(43)).await.unwrap();
        assert_eq!(outcome.exit, Exit::MaxTurns);
        assert_eq!(thoughts(&service.take_requests())[39..], [39, 40, 0, 1, 2], "{api:?}");
    }
}

#[tokio::test]
async fn any_changes_forks_and_cuts_leave_threads_that_go_on() {
    for api in binding() {
        let (world, service) = (World::new(), thinker(api).await);
        let runtime = world.open(changing(api, &service)).await;
        let (mut dice, mut thread, mut length) = (fastrand::Rng::with_seed(3), "t".to_owned(), 0);
        for round in 0..25 {
            let request =
                RunRequest::new("Go.").metadata("system", ["A", "A", "B"][dice.usize(..3)]);
            let request = match dice.u8(..5) {
                0 if length > 0 => {
                    length = 4 * dice.u32(1..=length / 4);
                    let source = std::mem::replace(&mut thread, format!("fork{round}"));
                    request.fork_thread_at(&*source, length).new_thread(&*thread)
                }
                1 if length > 0 => {
                    length = 4 * dice.u32(1..=length / 4);
                    runtime.truncate_thread(&*thread, length).await.unwrap();
                    request.thread(&*thread)
                }
                _ => request.thread(&*thread),
            };
            assert_eq!(runtime.run::<Changing>(request).await.unwrap().text, "Done.");
            length += 4;
            // Thinking is dropped only after a refusal, and goes back again at once.
            match thoughts(&service.take_requests())[..] {
                [(1..), 0, 1] => {}
                [first, second] if second == first + 1 && (first > 0 || round == 0) => {}
                ref other => panic!("{api:?} in round {round}: {other:?}"),
            }
        }
        assert!(service.refusals().len() >= 5);
    }
}

/// A reply as the first release stored it, with a signature that the service does not accept.
#[tokio::test]
async fn a_stored_reply_whose_thinking_is_refused_is_sent_without_it() {
    let natives = [
        (Api::Anthropic, json!({ "type": "thinking", "thinking": "Hm, é", "signature": "Sealed" })),
        (
            Api::Responses,
            json!({ "type": "reasoning", "summary": [], "encrypted_content": "Sealed" }),
        ),
        #[cfg(feature = "bedrock")]
        (
            Api::Bedrock,
            json!({ "reasoningContent": { "reasoningText": { "text": "Hm, é", "signature": "Sealed" } } }),
        ),
    ];
    for (api, native) in natives {
        let service = scripted(api, []).await;
        let model = api.client(service.url());
        let parts = json!([{ "native": native }, { "text": "Hello." }]);
        let reply = json!({ "assistant": { "model": model.name(), "parts": parts } });
        let thread =
            [Message::user("Hi"), serde_json::from_value(reply).unwrap(), Message::user("Go.")];

        model.reply(Request::new("", &thread, &[])).await.unwrap();
        let requests = service.take_requests();
        assert_eq!(thoughts(&requests), [1, 0], "{api:?}");
        assert!(requests[1].body.contains("Hello."));
    }
}

#[tokio::test]
async fn a_refusal_that_stays_is_an_error() {
    let bound = || Trouble::Invalid("The block is bound to a different conversation.".into());
    let service = Api::Anthropic.serve(move |_| bound().into()).await;
    let reply = AssistantMessage::new("anthropic:m", vec![Part::Text("Hello.".into())]);
    let thread = [Message::user("Hi"), Message::Assistant(reply), Message::user("Go.")];
    let error = Api::Anthropic.client(service.url()).reply(Request::new("", &thread, &[])).await;
    assert_eq!(error.unwrap_err().kind(), ModelErrorKind::Rejected);
    // Only the marks for caching can be taken from this request.
    assert_eq!(service.take_requests().len(), 2);
}
