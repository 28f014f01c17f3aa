//! What lets prompt caches hit.

use super::*;

#[tokio::test]
async fn each_request_starts_with_the_bytes_of_the_last_across_runs_and_restarts() {
    for &api in Api::ALL {
        let turn = |text| Script::new().signed("Sealed").say(text);
        let calls = turn("So.").call("a", "add", &[r#"{"b": 2, "a": 1}"#]).call("b", "now", &[]);
        let (world, service) =
            (World::new(), scripted(api, [calls.clone(), turn("One."), calls]).await);
        for _ in 0..3 {
            let runtime = world.open(clerk(api.client(service.url()))).await;
            runtime.run::<Clerk>(RunRequest::new("Go.").thread("t")).await.unwrap();
            runtime.shut_down().await;
        }
        assert_eq!(marks_in_growing_bodies(&service).len(), 5);
    }
}

/// Some clients keep the start of a long thread as they first wrote it.
#[tokio::test]
async fn the_same_holds_in_a_long_thread_whose_cache_marks_move_on() {
    for &api in Api::ALL {
        let turn = Script::new().signed("Sealed").call("a", "now", &[]);
        let (world, service) = (World::new(), scripted(api, vec![turn; 36]).await);
        let runtime = world.open(clerk(api.client(service.url()))).await;
        assert_eq!(runtime.run::<Clerk>(go()).await.unwrap().text, "Done.");

        let marks = marks_in_growing_bodies(&service);
        assert_eq!(marks[1..], [marks[1]; 36], "{api:?}");
    }
}

/// Checks that each request extends the last, and counts the cache marks in each.
fn marks_in_growing_bodies(service: &FakeService) -> Vec<usize> {
    let marks =
        [r#","cache_control":{"type":"ephemeral"}"#, r#",{"cachePoint":{"type":"default"}}"#];
    let bodies = Vec::from_iter(service.take_requests().into_iter().map(|it| it.body));
    let unmarked = |body: &str| marks.iter().fold(body.to_owned(), |it, mark| it.replace(mark, ""));
    for pair in bodies.windows(2) {
        let (last, next) = (unmarked(&pair[0]), unmarked(&pair[1]));
        assert!(
            next.len() > last.len() && next.starts_with(last.strip_suffix("]}").unwrap()),
            "{pair:#?}"
        );
    }
    bodies.iter().map(|body| marks.iter().map(|mark| body.matches(mark).count()).sum()).collect()
}
