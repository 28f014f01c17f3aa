//! What goes wrong, and the kind of error that it makes.

use std::time::Duration;

use super::fixture::{Fixture, failed};
use super::{FakeService, Script, Trouble};
use crate::model::ModelErrorKind::{Configuration, ContextOverflow, Transient};
use crate::model::Request;
use crate::testing::conformance::{CheckResult, ensure, same};
use crate::types::message::Message;

/// What a stream may lack and still be whole: the blank line after its last event.
const LINE_ENDS: usize = "\r\n\r\n".len();

fn with_everything() -> Script {
    Script::new().signed("Reasoned").say("So far").call("c1", "add", &["{\"a\":1}"])
}

pub(super) async fn a_cut_stream_is_transient(fixture: &Fixture<'_>) -> CheckResult {
    let thread = [Message::user("Hi")];
    let request = fixture.send(Request::new("", &thread, &fixture.tools)).await?;
    let length = fixture.dialect.stream(&request, &with_everything())?.len();
    // No event is so short that these steps pass over it.
    for missing in (LINE_ENDS + 1..length).step_by(7).chain([length]) {
        let reply = fixture.read(with_everything().cut(missing)).await?;
        let kept = length - missing;
        failed(reply, Transient).map_err(|why| format!("after {kept} of {length} bytes, {why}"))?;
    }
    Ok(())
}

pub(super) async fn a_stalled_stream_times_out(fixture: &Fixture<'_>) -> CheckResult {
    let model = (fixture.connect)(fixture.service.url(), Duration::from_secs(1));
    let thread = [Message::user("Hi")];
    let attempt = fixture.attempt(
        &*model,
        Request::new("", &thread, &fixture.tools),
        with_everything().stalled(),
    );
    let ended = tokio::time::timeout(Duration::from_secs(20), attempt).await;
    let (reply, _) = ended.map_err(|_| "it went on waiting after its time-out")??;
    failed(reply, Transient).map(drop)
}

pub(super) async fn an_error_inside_a_200_is_transient(fixture: &Fixture<'_>) -> CheckResult {
    failed(fixture.read(with_everything().ending(None)).await?, Transient).map(drop)
}

pub(super) async fn an_overload_is_transient(fixture: &Fixture<'_>) -> CheckResult {
    failed(fixture.read(Trouble::Overload.into()).await?, Transient).map(drop)
}

pub(super) async fn retry_after_is_passed_on(fixture: &Fixture<'_>) -> CheckResult {
    let wait = Duration::from_secs(7);
    let error = failed(fixture.read(Trouble::RateLimit(wait).into()).await?, Transient)?;
    same("the wait", error.retry_after(), Some(wait))
}

pub(super) async fn context_overflow_is_told(fixture: &Fixture<'_>) -> CheckResult {
    failed(fixture.read(Trouble::ContextOverflow.into()).await?, ContextOverflow).map(drop)
}

pub(super) async fn a_bad_key_is_told_and_not_shown(fixture: &Fixture<'_>) -> CheckResult {
    let error = failed(fixture.read(Trouble::BadKey.into()).await?, Configuration)?;
    ensure(!format!("{error:?}").contains(FakeService::KEY), "the error shows the key")
}
