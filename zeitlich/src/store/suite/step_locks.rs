//! Which attempt is at work on a step, in the stores that Temporal's workers can use.

use std::time::Duration;

use super::Subject;
use super::records::text_event;
use crate::store::{StepLock, StepLocks};

mod one_attempt_at_a_time_has_a_step {
    use super::Subject;

    on_every_server!(one_attempt_at_a_time_has_a_step);
}

mod an_attempt_whose_lock_has_lapsed_writes_nothing {
    use super::Subject;

    on_every_server!(an_attempt_whose_lock_has_lapsed_writes_nothing);
}

fn locks(it: &Subject) -> &dyn StepLocks {
    #[cfg(feature = "postgres")]
    if let Some((_, store)) = &it.postgres {
        return store.as_ref();
    }
    it.redis.as_deref().unwrap()
}

fn lock(it: &Subject, attempt: u64) -> StepLock {
    StepLock { run: it.key("r"), step: 1, attempt, length: Duration::from_secs(3600) }
}

async fn one_attempt_at_a_time_has_a_step(it: Subject) {
    let (run, locks) = (it.start("r", "t").await.record, locks(&it));
    let (first, second) = (lock(&it, 1), lock(&it, 2));
    assert!(locks.lock_step(&first).await.unwrap() && locks.lock_step(&first).await.unwrap());
    assert!(!locks.lock_step(&second).await.unwrap());
    assert!(locks.lock_step(&StepLock { step: 2, ..second.clone() }).await.unwrap());

    it.store.request_cancel(&run.key).await.unwrap();
    let renewal = locks.renew_lock(&first).await.unwrap();
    assert!(renewal.is_held && renewal.cancel_requested && renewal.fence == Some(run.fence));

    locks.unlock_step(&second).await.unwrap();
    assert!(locks.lock_holder(&run.key, 1).await.unwrap().is_some());
    locks.unlock_step(&first).await.unwrap();
    assert!(locks.lock_step(&second).await.unwrap());
}

async fn an_attempt_whose_lock_has_lapsed_writes_nothing(it: Subject) {
    let (run, locks) = (it.start("r", "t").await.record.key, locks(&it));
    let mut cursor = it.events.subscribe(&run).await.unwrap();
    let (late, next) =
        (StepLock { length: Duration::from_millis(1), ..lock(&it, 1) }, lock(&it, 2));
    assert!(locks.lock_step(&late).await.unwrap());
    tokio::time::sleep(Duration::from_millis(10)).await;

    assert!(!locks.renew_lock(&late).await.unwrap().is_held);
    assert!(locks.lock_step(&next).await.unwrap());
    locks.publish_locked(&late, &run, vec![text_event("late")]).await.unwrap();
    locks.publish_locked(&next, &run, vec![text_event("next")]).await.unwrap();
    let events = it.events.events(&run, &mut cursor).await.unwrap();
    assert_eq!(format!("{events:?}"), format!("{:?}", [text_event("next")]));
}
