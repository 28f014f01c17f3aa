//! Which registry drives which run.
#![allow(dead_code)]

use std::sync::Arc;

use super::Registry;
use crate::error::Error;
use crate::store::RunRecord;

/// A program's registry, and those that it configures for single runs.
pub(crate) struct Registries {
    base: Arc<Registry>,
}

impl Registries {
    /// What the builder itself holds. It has every agent that a run can have.
    pub(crate) fn base(&self) -> &Arc<Registry> {
        &self.base
    }

    /// The registry that drives a run, which is stored or about to be.
    ///
    /// It may lack the run's model, so that a cancel needs no key. [`Registry::check_models`] tells.
    pub(crate) async fn for_run(&self, _run: &RunRecord) -> Result<Arc<Registry>, Error> {
        Ok(Arc::clone(&self.base))
    }

    /// For a Temporal worker, which cannot refuse a run. If the run has no registry here, it gets
    /// one that stalls it with the reason.
    pub(crate) async fn for_worker(&self, _run: &RunRecord) -> Arc<Registry> {
        Arc::clone(&self.base)
    }
}

impl From<Registry> for Registries {
    fn from(registry: Registry) -> Self {
        Self { base: Arc::new(registry) }
    }
}
