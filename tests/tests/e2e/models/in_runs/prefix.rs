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
        let marks =
            [r#","cache_control":{"type":"ephemeral"}"#, r#",{"cachePoint":{"type":"default"}}"#];
        let unmarked = |body: String| marks.iter().fold(body, |body, mark| body.replace(mark, ""));
        let bodies: Vec<_> =
            service.take_requests().into_iter().map(|it| unmarked(it.body)).collect();
        assert_eq!(bodies.len(), 5);
        for pair in bodies.windows(2) {
            assert!(pair[1].starts_with(pair[0].strip_suffix("]}").unwrap()), "{pair:#?}");
        }
    }
}
