//! Streams that end cleanly, but too early.

use std::sync::atomic::AtomicUsize;

use zeitlich::RetryPolicy;
use zeitlich::message::Message;

use super::*;
use crate::models::fake::{self, Fake};

/// Counts its runs.
#[tool]
async fn pay(_payee: String, payments: &Resource<Arc<AtomicUsize>>) {
    payments.fetch_add(1, Ordering::SeqCst);
}

agent! { Cashier { system: "", tools: [pay] } }

#[tokio::test]
async fn a_stream_that_ends_at_or_within_any_event_is_retried_and_leaves_no_trace() {
    for &api in Api::ALL {
        let partial = Script::new().signed("Sealed").say("Half ").say("a thought");
        let events = api.events(&partial.call("a", "pay", &[r#"{"payee":"#, r#""all"}"#])).await;
        let fake = Fake::start().await;
        for count in 0..events.len() {
            let (whole, next) = (api.join(&events[..count]), api.join(&events[count..=count]));
            fake.answer(fake::events([&whole, &next[..next.len() / 2]].concat()));
            fake.answer(fake::events(whole));
        }
        fake.answer(fake::events(api.join(&api.events(&Script::new().say("Done.")).await)));

        let (world, payments) = (World::new(), Arc::<AtomicUsize>::default());
        let retry = RetryPolicy::new().attempts(100).waits(Duration::ZERO, Duration::ZERO);
        let builder = Runtime::builder().retry(retry).resource(Arc::clone(&payments));
        let runtime = world.open(builder.agent::<Cashier>().model(api.client(&fake.url))).await;
        let (mut handle, mut told) = (runtime.start::<Cashier>(go()).await.unwrap(), Vec::new());
        while let Some(event) = handle.next_event().await {
            if matches!(event.kind, EventKind::Retrying { .. }) {
                assert_eq!(shown(&told), "", "{api:?}");
            }
            told.push(event.kind);
        }

        assert_eq!([handle.outcome().await.unwrap().text, shown(&told)], ["Done."; 2]);
        assert!(told.iter().any(|it| matches!(it, EventKind::DiscardText)));
        assert_eq!((fake.seen().len(), payments.load(Ordering::SeqCst)), (2 * events.len() + 1, 0));
        let thread = runtime.thread("t").await.unwrap().messages;
        assert_eq!(thread.iter().map(Message::text).collect::<Vec<_>>(), ["Go.", "Done."]);
    }
}
