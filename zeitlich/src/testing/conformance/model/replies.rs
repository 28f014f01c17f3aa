//! From a stream to a reply.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::dialect::{Delivery, Script};
use super::fixture::{Fixture, failed, in_order};
use crate::model::{ModelErrorKind, Reply, Request, StopReason};
use crate::testing::conformance::{CheckResult, same};
use crate::types::Usage;
use crate::types::message::{AssistantMessage, Message};
use crate::util::sync::lock;

fn text(reply: &Reply) -> String {
    AssistantMessage::new("", reply.parts.clone()).text()
}

/// Each as its name and its arguments, which are `null` if they are malformed.
fn calls(reply: &Reply) -> Value {
    let reply = AssistantMessage::new("", reply.parts.clone());
    reply.calls().map(|call| json!([call.name, call.arguments_json()])).collect()
}

pub(super) async fn a_stream_may_be_split_at_any_byte(fixture: &Fixture<'_>) -> CheckResult {
    let words = ["Grüße, ", "🦀", "\n\ndata: [DONE]\n\n", "\"\\"];
    let script = words.into_iter().fold(Script::new().signed("Reasoned"), Script::say);
    let script = script.call("c1", "add", &["{\"b\": \"€", "\", \"a\":1.5}"]);
    let whole = fixture.read(script.clone()).await??;
    same("the text", text(&whole), words.concat())?;
    same("the list of calls", calls(&whole), json!([["add", { "a": 1.5, "b": "€" }]]))?;
    same("the stop reason", whole.stop, StopReason::Finished)?;

    let thread = [Message::user("Hi")];
    for size in [1, 2, 3, 7, 64, 1000] {
        let heard = Mutex::new(Vec::new());
        let listener = |text: &str| lock(&heard).push(text.to_owned());
        let request = Request::new("", &thread, &fixture.tools).on_text(&listener);
        let script = Script { delivery: Delivery::Split(size), ..script.clone() };
        let (reply, _) = fixture.attempt(&*fixture.model, request, script).await?;
        same(&format!("the reply from pieces of {size} bytes"), &reply?, &whole)?;
        same("the streamed text", lock(&heard).clone(), words)?;
    }
    Ok(())
}

pub(super) async fn parallel_calls_keep_their_order(fixture: &Fixture<'_>) -> CheckResult {
    let script = Script::new().call("z", "add", &["{\"a\"", ":1}"]).call("y", "now", &["{}"]);
    let reply = fixture.read(script.call("x", "add", &["{", "\"a\":", "3}"])).await??;
    let expected = json!([["add", { "a": 1 }], ["now", {}], ["add", { "a": 3 }]]);
    same("the list of calls", calls(&reply), expected)
}

pub(super) async fn calls_with_one_id_stay_apart(fixture: &Fixture<'_>) -> CheckResult {
    let script = Script::new().call("c1", "add", &["{\"a\":1}"]).call("c1", "add", &["{\"a\":3}"]);
    let expected = json!([["add", { "a": 1 }], ["add", { "a": 3 }]]);
    same("the list of calls", calls(&fixture.read(script).await??), expected)
}

pub(super) async fn no_arguments_are_an_empty_object(fixture: &Fixture<'_>) -> CheckResult {
    let reply = fixture.read(Script::new().call("a", "now", &[""]).call("b", "now", &[])).await??;
    same("the list of calls", calls(&reply), json!([["now", {}], ["now", {}]]))
}

/// A service that parses arguments itself voids the reply instead.
pub(super) async fn malformed_arguments_are_not_mended(fixture: &Fixture<'_>) -> CheckResult {
    let script = Script::new().call("a", "add", &["{\"a\":", " 1"]).call("b", "now", &["{}"]);
    match fixture.read(script).await? {
        Ok(reply) => same("the list of calls", calls(&reply), json!([["add", null], ["now", {}]])),
        error => failed(error, ModelErrorKind::Transient).map(drop),
    }
}

async fn stops(fixture: &Fixture<'_>, stop: StopReason) -> CheckResult {
    let reply = fixture.read(Script::new().say("So").say(" far").ending(Some(stop))).await??;
    same("the stop reason", reply.stop, stop)?;
    same("the text", text(&reply), "So far")
}

pub(super) async fn a_refusal_is_told(fixture: &Fixture<'_>) -> CheckResult {
    stops(fixture, StopReason::Refused).await
}

pub(super) async fn the_token_limit_is_told(fixture: &Fixture<'_>) -> CheckResult {
    stops(fixture, StopReason::TokenLimit).await
}

/// An output's schema goes in the system prompt, and the output comes as the reply's text.
pub(super) async fn typed_output_arrives_whole(fixture: &Fixture<'_>) -> CheckResult {
    let schema = json!({ "type": "object", "required": ["verdict"] });
    let system = format!("Reply with JSON:\n{schema}");
    let thread = [Message::user("Hi")];
    let pieces = ["{\"verdict\"", ": \"a", " ", "\\u00", "e9\\", "n\"", "\n", "}"];
    let script = pieces.into_iter().fold(Script::new().signed("Reasoned"), Script::say);
    let request = Request::new(&system, &thread, &[]);
    let (reply, request) = fixture.attempt(&*fixture.model, request, script).await?;
    in_order(&request, &[Value::from(system).to_string().trim_matches('"')])?;
    same("the output", crate::agent::output::parse(&text(&reply?))?, json!({ "verdict": "a é\n" }))
}

async fn counts(fixture: &Fixture<'_>, more: Usage) -> CheckResult {
    let usage = Usage { input_tokens: 11, output_tokens: 50, ..more };
    let reply = fixture.read(Script { usage, ..Script::new().say("Hi") }).await??;
    same("the usage", reply.usage, usage)
}

pub(super) async fn tokens_are_counted(fixture: &Fixture<'_>) -> CheckResult {
    counts(fixture, Usage::default()).await
}

pub(super) async fn cache_reads_are_counted_apart(fixture: &Fixture<'_>) -> CheckResult {
    counts(fixture, Usage { cache_read_tokens: 700, ..Usage::default() }).await
}

pub(super) async fn cache_writes_are_counted_apart(fixture: &Fixture<'_>) -> CheckResult {
    counts(fixture, Usage { cache_read_tokens: 700, cache_write_tokens: 290, ..Usage::default() })
        .await
}

pub(super) async fn reasoning_tokens_are_part_of_the_output(fixture: &Fixture<'_>) -> CheckResult {
    counts(fixture, Usage { reasoning_tokens: 20, ..Usage::default() }).await
}
