//! What the routes share.

use std::sync::Arc;

use super::causes::Causes;
use super::new_run::StartRules;
use crate::Runtime;

#[derive(Clone)]
pub(super) struct Shared {
    pub(super) runtime: Runtime,
    pub(super) rules: Arc<StartRules>,
    pub(super) causes: Arc<Causes>,
    pub(super) per_tenant: bool,
    /// Whether a request needs no `Caller`.
    pub(super) is_open: bool,
}
