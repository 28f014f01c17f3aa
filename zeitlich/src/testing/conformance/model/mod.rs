//! The conformance suite for models.

mod dialect;
mod failures;
mod fixture;
mod replies;
mod requests;
mod service;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

pub use self::dialect::{Dialect, Received, Refusal, Script, ScriptedCall, Trouble};
use self::fixture::{Connect, Fixture};
pub use self::service::FakeService;
use super::{CheckResult, Failures, guarded};
use crate::model::Model;

/// The conformance suite for models.
///
/// It has a client talk to a [`FakeService`] on loopback, which speaks its [`Dialect`].
pub struct ModelSuite<'a> {
    dialect: Arc<dyn Dialect>,
    connect: Box<Connect<'a>>,
    skipped: Vec<&'a str>,
}

impl<'a> ModelSuite<'a> {
    /// A suite for the clients that `connect` makes from a URL and a time-out.
    ///
    /// Such a client sends its requests to that URL or below it, with the key
    /// [`FakeService::KEY`], and gives up on a service that is silent for that long.
    pub fn new<M: Model>(
        dialect: impl Dialect,
        connect: impl Fn(&str, Duration) -> M + Send + Sync + 'a,
    ) -> Self {
        Self {
            dialect: Arc::new(dialect),
            connect: Box::new(move |url, timeout| Box::new(connect(url, timeout))),
            skipped: Vec::new(),
        }
    }

    /// Leaves out a check of something that the service does not have, such as images.
    #[must_use]
    pub fn skip(mut self, check: &'a str) -> Self {
        self.skipped.push(check);
        self
    }

    /// Runs the checks, and gives their names.
    ///
    /// # Errors
    ///
    /// If any fails, panics or takes more than two minutes. The others still run.
    pub async fn run(&self) -> Result<Vec<&'static str>, Failures> {
        let unknown = self.skipped.iter().filter(|it| CHECKS.iter().all(|(name, _)| name != *it));
        let mut failures =
            Vec::from_iter(unknown.map(|it| ("skip", format!("`{it}` is no check"))));
        let mut ran = Vec::new();
        for (name, check) in CHECKS.iter().filter(|(name, _)| !self.skipped.contains(name)) {
            let work = async { check(&Fixture::start(&self.dialect, &*self.connect).await?).await };
            let result = guarded(Duration::from_secs(120), "client", work).await;
            failures.extend(result.err().map(|fault| (*name, fault.to_string())));
            ran.push(*name);
        }
        if failures.is_empty() { Ok(ran) } else { Err(Failures(failures)) }
    }
}

impl fmt::Debug for ModelSuite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelSuite").field("skipped", &self.skipped).finish_non_exhaustive()
    }
}

type Check = for<'a> fn(&'a Fixture<'a>) -> BoxFuture<'a, CheckResult>;

macro_rules! checks {
    ($($module:ident::$name:ident,)*) => {
        &[$((stringify!($name), |fixture| Box::pin($module::$name(fixture)))),*]
    };
}

const CHECKS: &[(&str, Check)] = checks![
    replies::a_stream_may_be_split_at_any_byte,
    replies::parallel_calls_keep_their_order,
    replies::calls_with_one_id_stay_apart,
    replies::no_arguments_are_an_empty_object,
    replies::malformed_arguments_are_not_mended,
    replies::a_refusal_is_told,
    replies::the_token_limit_is_told,
    replies::typed_output_arrives_whole,
    replies::tokens_are_counted,
    replies::cache_reads_are_counted_apart,
    replies::cache_writes_are_counted_apart,
    replies::reasoning_tokens_are_part_of_the_output,
    failures::a_cut_stream_is_transient,
    failures::a_stalled_stream_times_out,
    failures::an_error_inside_a_200_is_transient,
    failures::an_overload_is_transient,
    failures::retry_after_is_passed_on,
    failures::context_overflow_is_told,
    failures::a_bad_key_is_told_and_not_shown,
    requests::the_whole_thread_is_sent_in_order,
    requests::an_awkward_thread_is_accepted,
    requests::images_are_sent,
    requests::signatures_return_to_their_author,
    requests::signatures_reach_no_other_model,
    requests::schemas_are_adapted_or_refused,
    requests::each_request_extends_the_last,
];
