//! Resumes interrupted runs for as long as the API is served.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::caller::Access;
use super::host::Purpose;
use super::{Caller, Shared};
use crate::store::RunKey;

const SWEEP: Duration = Duration::from_secs(1);
/// How long a run that cannot be resumed here is left alone, as for lack of a key.
const AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub(super) async fn keep(shared: Shared) {
    let (mut in_hand, mut tending) = (HashSet::new(), JoinSet::new());
    loop {
        while let Some(Ok(run)) = tending.try_join_next() {
            in_hand.remove(&run);
        }
        let reader = shared.host.reader();
        // If the store is away, the next sweep tries again, and requests report it.
        for run in reader.neglected().await.unwrap_or_default() {
            if (shared.per_tenant || reader.is_in(&run.namespace)) && in_hand.insert(run.clone()) {
                let caller = Caller::new().tenant(&*run.namespace);
                tending.spawn(tend(Access::new(Arc::clone(&shared.host), caller), run));
            }
        }
        tokio::time::sleep(SWEEP).await;
    }
}

async fn tend(access: Access, run: RunKey) -> RunKey {
    let tended = async { access.open(&run.id, Purpose::Work).await?.1.tend(&run.id).await };
    if let Err(why) = tended.await {
        access.host.report(&format!("the run `{}` cannot be resumed here: {why}", run.id));
        tokio::time::sleep(AFTER_REFUSAL).await;
    }
    run
}
