//! Checks that an adapter keeps the promises of its traits.

mod commands;
mod files;
mod fixture;
mod jobs;
mod lifecycle;
mod model;
mod suite;

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
pub use model::{
    Dialect, FakeService, ModelSuite, Received, Refusal, Script, ScriptedCall, Trouble,
};
pub use suite::ProviderSuite;

/// The checks that an adapter failed, each with what it did wrong.
#[derive(Clone, thiserror::Error)]
pub struct Failures(Vec<(&'static str, String)>);

impl Failures {
    /// The names of the checks.
    pub fn checks(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|(check, _)| *check)
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("these conformance checks failed:")?;
        self.0.iter().try_for_each(|(check, fault)| write!(f, "\n- {check}: {fault}"))
    }
}

/// The same as `Display`, since this is what `unwrap` and a test's `?` print.
impl fmt::Debug for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

type CheckError = Box<dyn std::error::Error + Send + Sync>;
type CheckResult<T = ()> = Result<T, CheckError>;

async fn guarded(
    timeout: Duration,
    subject: &str,
    work: impl Future<Output = CheckResult>,
) -> CheckResult {
    tokio::time::timeout(timeout, AssertUnwindSafe(work).catch_unwind())
        .await
        .map_err(|_| format!("it did not end within {timeout:?}"))?
        .map_err(|_| format!("the {subject} panicked"))?
}

fn ensure(holds: bool, fault: impl fmt::Display) -> CheckResult {
    if holds { Ok(()) } else { Err(fault.to_string().into()) }
}

fn same<A, B>(what: &str, found: A, expected: B) -> CheckResult
where
    A: PartialEq<B> + fmt::Debug,
    B: fmt::Debug,
{
    ensure(found == expected, format_args!("{what} is {found:?}, not {expected:?}"))
}
