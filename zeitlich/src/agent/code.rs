//! A workflow's function, without its types.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::ledger::{Fits, Ledger};
use super::output::OutputFormat;
use crate::types::{FlowError, RunContext};

/// A call of the function, which gives the JSON of its output.
pub(crate) type Running = BoxFuture<'static, Result<String, FlowError>>;

/// The error says why the value is not the function's input.
type Start = dyn Fn(Ledger, Arc<RunContext>, &Value) -> Result<Running, String> + Send + Sync;

/// What a workflow does, and which signals it takes.
pub struct Code {
    pub(crate) start: Box<Start>,
    pub(crate) output: fn() -> OutputFormat,
    /// Each with its type's check, if the macro could see that.
    pub(crate) signals: Vec<(&'static str, Option<Fits>)>,
    /// Whether it may wait for signals that are not listed.
    pub(crate) takes_other_signals: bool,
}

impl std::fmt::Debug for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Code").finish_non_exhaustive()
    }
}
