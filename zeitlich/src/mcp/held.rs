//! What this process keeps for a while, between the steps of a call.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use crate::util::sync::lock;

/// Nothing tells this process of a run that is cancelled or goes on elsewhere.
const LIFETIME: Duration = Duration::from_secs(3600);

/// Each with the task that drops it.
type Values<T> = HashMap<String, (T, AbortOnDropHandle<()>)>;

pub(super) struct Held<T>(Arc<Mutex<Values<T>>>);

impl<T: Send + 'static> Held<T> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    pub(super) fn put(&self, key: String, value: T) {
        let (values, own_key) = (Arc::downgrade(&self.0), key.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            if let Some(values) = values.upgrade() {
                lock(&values).remove(&own_key);
            }
        });
        lock(&self.0).insert(key, (value, AbortOnDropHandle::new(expiry)));
    }

    pub(super) fn take(&self, key: &str) -> Option<T> {
        lock(&self.0).remove(key).map(|(value, _)| value)
    }
}
