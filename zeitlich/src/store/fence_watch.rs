//! Stopping the work of a driver whose run another has taken over.
//!
//! A fence only refuses commits. A process that wakes from a freeze would go on with its commands
//! and requests until its next one. So after each lapse of its lease, no work moves until the fence
//! has been read again.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;

use tokio_util::sync::CancellationToken;

use super::{Fence, Result, RunStore, StoreRetry};

pub(crate) struct FenceWatch {
    store: Arc<dyn RunStore>,
    store_retry: StoreRetry,
    fence: Fence,
    lapses: Box<dyn Fn() -> u64 + Send + Sync>,
    /// How many lapses there had been when the fence last held.
    checked: AtomicU64,
    /// Is cancelled once the fence is known to have moved.
    pub(crate) moved: CancellationToken,
}

impl FenceWatch {
    /// The fence must be used for a commit before any work begins.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    pub(crate) fn new(
        store: Arc<dyn RunStore>,
        store_retry: StoreRetry,
        fence: Fence,
        lapses: impl Fn() -> u64 + Send + Sync + 'static,
    ) -> Self {
        let (checked, moved) = (lapses().into(), CancellationToken::new());
        Self { store, store_retry, fence, lapses: Box::new(lapses), checked, moved }
    }

    pub(crate) async fn check(&self) -> Result<()> {
        let lapses = (self.lapses)();
        let run = self.store.run_state(&self.fence.run).await?;
        if run.is_none_or(|run| run.fence != self.fence.value) {
            self.moved.cancel();
        }
        self.checked.fetch_max(lapses, Ordering::SeqCst);
        Ok(())
    }

    /// Does `work` for as long as the fence holds. None once it has moved.
    pub(crate) async fn during<F: Future>(
        &self,
        mut work: Pin<&mut F>,
    ) -> Result<Option<F::Output>> {
        let is_sure =
            || self.checked.load(Ordering::SeqCst) >= (self.lapses)() && !self.moved.is_cancelled();
        while !self.moved.is_cancelled() {
            let while_sure = poll_fn(|context| {
                if is_sure() { work.as_mut().poll(context).map(Some) } else { Poll::Ready(None) }
            });
            match self.moved.run_until_cancelled(while_sure).await.flatten() {
                Some(output) => return Ok(Some(output)),
                None if self.moved.is_cancelled() => {}
                None => Box::pin(self.store_retry.run(|| self.check(), |_, _| {})).await?,
            }
        }
        Ok(None)
    }
}
