//! What stands in for a configuration that could not be made.

use std::fmt;

use crate::error::Error;
use crate::model::{Model, ModelError, ModelErrorKind, Reply, Request};

/// Why a run cannot work here. As the run's model, it refuses each request with that reason.
pub(super) struct Unconfigured(pub(super) Error);

impl fmt::Display for Unconfigured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on a worker: {}", self.0)
    }
}

impl Model for Unconfigured {
    fn name(&self) -> &str {
        "none"
    }

    async fn reply(&self, _: Request<'_>) -> Result<Reply, ModelError> {
        Err(ModelError::new(ModelErrorKind::Configuration, self))
    }
}
