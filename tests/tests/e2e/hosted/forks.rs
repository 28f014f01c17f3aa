//! A fork at E2B whose id was lost with its process.

use zeitlich::prelude::*;
use zeitlich::sandbox::E2b;
use zeitlich_tests::until;

use super::fakes::{Cloud, Fault, KEY, Status};
use super::{Hosted, request};

/// Asks for a fork, and gives up once the service has made it.
async fn crash_while_forking(cloud: &Cloud, source: &SandboxId, request: &SandboxRequest) {
    let (e2b, before) = (E2b::with_key(cloud, KEY), cloud.count("/fork$"));
    cloud.inject("/fork$", 1, Fault::Hang);
    tokio::select! {
        answer = e2b.fork(source, request) => panic!("it was answered: {answer:?}"),
        () = until(async || cloud.count("/fork$") > before) => {}
    }
}

fn count(cloud: &Cloud, status: Status) -> usize {
    cloud.statuses().into_iter().filter(|it| *it == status).count()
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_fork_is_found_after_its_idempotency_key_is_forgotten() {
    let ((cloud, e2b, source), lost) = (E2b::with_sandbox().await, request());
    source.files().unwrap().write("file", "at the fork").await.unwrap();
    let earlier = e2b.fork(source.id(), &request()).await.unwrap();
    crash_while_forking(&cloud, source.id(), &lost).await;
    source.files().unwrap().write("file", "later").await.unwrap();
    let later = e2b.fork(source.id(), &request()).await.unwrap();
    cloud.advance(86_400);
    cloud.forget_idempotency_keys();

    let fork = E2b::with_key(&cloud, KEY).fork(source.id(), &lost).await.unwrap();
    for sibling in [&earlier, &later] {
        assert_eq!(cloud.count(&format!("{}/connect", sibling.id())), 0, "it was woken");
    }
    assert_eq!(cloud.statuses().len(), 4, "a second fork was made");
    assert!(![source.id(), earlier.id(), later.id()].contains(&fork.id()));
    assert_eq!(fork.files().unwrap().read("file").await.unwrap(), b"at the fork");
    assert_eq!((count(&cloud, Status::Running), count(&cloud, Status::Paused)), (1, 3));

    // Its id may also be lost after it has arrived.
    let again = E2b::with_key(&cloud, KEY).fork(source.id(), &lost).await.unwrap();
    assert_eq!((again.id(), cloud.statuses().len()), (fork.id(), 4));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn requests_that_were_cut_off_together_get_a_fork_each() {
    for forgets in [false, true] {
        let (cloud, e2b, source) = E2b::with_sandbox().await;
        let [never_sent, first, second] = [request(), request(), request()];
        cloud.inject("/fork$", 3, Fault::Refuse(503, ""));
        e2b.fork(source.id(), &never_sent).await.unwrap_err();
        crash_while_forking(&cloud, source.id(), &first).await;
        crash_while_forking(&cloud, source.id(), &second).await;
        if forgets {
            cloud.forget_idempotency_keys();
        }
        let mut forks = std::collections::BTreeSet::new();
        for request in [never_sent, second, first] {
            forks.insert(e2b.fork(source.id(), &request).await.unwrap().id().clone());
        }
        assert_eq!((forks.len(), cloud.statuses().len()), (3, 4), "forgets: {forgets}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_fork_that_was_made_long_after_the_request_is_left_alone() {
    let ((cloud, e2b, source), refused) = (E2b::with_sandbox().await, request());
    cloud.inject("/fork$", 3, Fault::Refuse(503, ""));
    e2b.fork(source.id(), &refused).await.unwrap_err();
    cloud.advance(3600);
    // No request has taken this fork, as if another program had made it.
    crash_while_forking(&cloud, source.id(), &request()).await;
    e2b.fork(source.id(), &refused).await.unwrap();
    assert_eq!(cloud.statuses().len(), 3);
}
