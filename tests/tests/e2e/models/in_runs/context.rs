//! Compacting before the context is full.

use zeitlich::Usage;

use super::*;
use crate::models::client::{Client, set};

/// Calls a tool 12 times. It counts 1,000 tokens for each result that it reads. Gives the most
/// results of a request, and the number of summaries.
async fn long_run(api: Api, window: Option<u64>) -> (usize, usize) {
    let calls = Mutex::new(0..12);
    let service = api.serve(move |request| {
        if request.body.contains("You summarise") || calls.lock().unwrap().next().is_none() {
            return Script::new().say("Done.");
        }
        let mut script = Script::new().call("", "now", &[]);
        script.usage = Usage::new(1000 * request.body.matches("Noon").count() as u64, 5);
        script
    });
    let (service, world) = (service.await, World::new());
    let model = window
        .into_iter()
        .fold(api.client(service.url()), |it, tokens| set!(it, context_window(tokens)));
    assert_eq!(world.open(clerk(model)).await.run::<Clerk>(go()).await.unwrap().text, "Done.");
    let requests = service.take_requests();
    let (summaries, turns): (Vec<_>, _) =
        requests.iter().partition(|it| it.body.contains("You summarise"));
    (turns.iter().map(|it| it.body.matches("Noon").count()).max().unwrap(), summaries.len())
}

#[tokio::test]
async fn the_services_own_count_starts_a_summary_before_the_window_is_reached() {
    for &api in Api::ALL {
        assert_eq!(long_run(api, Some(10_000)).await, (8, 1), "{api:?}");
        assert_eq!(long_run(api, None).await, (12, 0), "{api:?}");
    }
}

#[tokio::test]
async fn a_prompt_that_is_too_long_fails_its_run_and_not_its_thread() {
    use zeitlich::testing::conformance::Trouble;

    let service = Api::Chat.serve(|it| {
        if it.body.len() > 9000 {
            Trouble::ContextOverflow.into()
        } else {
            Script::new().say("Done.")
        }
    });
    let (service, world) = (service.await, World::new());
    let runtime = world.open(clerk(Api::Chat.client(service.url()))).await;
    let run = async |prompt: &str| {
        runtime.run::<Clerk>(RunRequest::new(prompt).thread("t")).await.unwrap().exit
    };
    assert!(matches!(run(&"word ".repeat(4000)).await, Exit::Failed(_)));
    assert_eq!(run("Less, then.").await, Exit::Completed);
}
