//! Requests whose answers are lost, at a provider that cannot look anything up.

use std::time::Duration;

use zeitlich::prelude::*;
use zeitlich::testing::Clock;
use zeitlich::{Kept, Prune};

use super::*;
use crate::stage::*;

agent! {
    Saver { system: "", tools: [leave_mark], sandbox: Full { mode: continue, shutdown: snapshot } }
}

agent! { Keeper { system: "", tools: [leave_mark], sandbox: Full { mode: continue, shutdown: keep } } }

#[tokio::test]
async fn what_was_made_unseen_is_listed_and_pruned() {
    use Operation::{Create, Fork, Restore, Snapshot};
    for operation in [Create, Fork, Restore, Snapshot] {
        let (stage, fake) = (Stage::new(), Full::new());
        let builder = stage.builder().agent::<Saver>().agent::<Keeper>().provider(fake.clone());
        let runtime = stage.world.open(builder).await;
        runtime.run::<Saver>(play("saved", [])).await.unwrap();
        runtime.run::<Keeper>(play("kept", [])).await.unwrap();
        let before = Alive::at(&fake);

        fake.fail_after(operation, 3, SandboxError::transient("no answer"));
        let mut outcome = match operation {
            Fork => runtime.run::<Keeper>(play("r", []).fork_thread("kept")).await,
            Restore => runtime.run::<Saver>(play("r", []).continue_thread("saved")).await,
            _ => runtime.run::<Saver>(play("r", [])).await,
        }
        .unwrap();
        if outcome.exit.reason() == "stalled" {
            fake.fail_after(operation, 3, SandboxError::transient("no answer"));
            runtime.cancel("r").await.unwrap();
            outcome = runtime.follow("r").await.unwrap().outcome().await.unwrap();
        }
        let requests = outcome.kept.iter().filter(|it| matches!(it, Kept::Request { .. }));
        assert_eq!(requests.count(), 1, "{operation:?}: {outcome:?}");
        assert_ne!(Alive::at(&fake), before, "{operation:?}");

        let pruned = runtime.prune(Prune::older_than(Duration::MAX)).await.unwrap();
        assert_eq!((pruned.kept.len(), runtime.kept().await.unwrap().len()), (1, 2), "{pruned:?}");
        assert_eq!(Alive::at(&fake), before, "{operation:?}");
    }
}

#[tokio::test]
async fn the_request_of_a_crashed_process_is_in_no_list_and_takes_nothing_that_is() {
    let (stage, fake, clock) = (Stage::new(), Full::new(), Clock::new());
    let builder = stage.builder().agent::<Keeper>().provider(fake.clone()).clock(&clock);
    fake.hang_after(Operation::Create);
    let is_made = async || !fake.sandboxes().is_empty();
    stage.world.crash::<Keeper>(builder.clone(), play("r", [mark("a")]), is_made).await;
    let runtime = stage.world.open(builder).await;
    let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
    for days in [0, 8] {
        clock.advance(Duration::from_hours(days * 24));
        assert!(runtime.close_requests().await.unwrap().kept.is_empty());
        assert_eq!(Alive::listed(&fake, &outcome), Alive::running(1));
        assert_eq!(runtime.kept().await.unwrap().len(), 1);
    }
}
