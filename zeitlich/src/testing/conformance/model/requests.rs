//! From a thread to a request.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Script;
use super::fixture::{Fixture, foreign, in_order, result};
use crate::model::{ModelErrorKind, Request};
use crate::testing::conformance::{CheckResult, ensure, same};
use crate::tool::{Schema, ToolSpec};
use crate::types::message::{Content, Media, Message, ToolResult};

pub(super) async fn the_whole_thread_is_sent_in_order(fixture: &Fixture<'_>) -> CheckResult {
    let thread = [
        Message::user("FirstPrompt"),
        foreign("FirstReply", &[("a", "add", "{\"a\":1111}"), ("b", "add", "{\"a\":2222}")]),
        result("a", "FirstResult"),
        Message::Tool(ToolResult::error("b", "SecondResult")),
        Message::user("SecondPrompt"),
        foreign("SecondReply", &[]),
        Message::user("ThirdPrompt"),
    ];
    let request = fixture.send(Request::new("SystemPrompt", &thread, &fixture.tools)).await?;
    in_order(&request, &["SystemPrompt"])?;
    in_order(&request, &["A number."])?;
    in_order(&request, &["FirstPrompt", "FirstReply", "FirstResult"])?;
    in_order(&request, &["FirstPrompt", "1111", "2222", "FirstResult", "SecondResult"])?;
    in_order(&request, &["SecondResult", "SecondPrompt", "SecondReply", "ThirdPrompt"])
}

pub(super) async fn an_awkward_thread_is_accepted(fixture: &Fixture<'_>) -> CheckResult {
    let svg = Content::Image(Media::new("image/svg+xml", "<svg/>"));
    let thread = [
        Message::user(" "),
        Message::from(vec![svg]),
        foreign("\n", &[("a", "now", ""), ("b", "gone", "{\"open\":"), ("c", "add", "[]")]),
        result("a", ""),
        Message::Tool(ToolResult::error("b", "Bad JSON.")),
        Message::Tool(ToolResult::new("c", Vec::new())),
    ];
    for tools in [&fixture.tools[..], &[]] {
        fixture.send(Request::new("", &thread, tools)).await?;
    }
    Ok(())
}

pub(super) async fn images_are_sent(fixture: &Fixture<'_>) -> CheckResult {
    let images = ["in a prompt.", "in a result."].map(|bytes| Media::new("image/png", bytes));
    let [prompt, shown] =
        images.clone().map(|it| vec![Content::Text("See.".into()), Content::Image(it)]);
    let thread = [
        Message::from(prompt),
        foreign("", &[("a", "now", ""), ("b", "now", "")]),
        Message::Tool(ToolResult::new("a", shown)),
        result("b", "Done."),
    ];
    let request = fixture.send(Request::new("", &thread, &fixture.tools)).await?;
    in_order(&request, &images.each_ref().map(Media::base64))
}

/// Two replies with signatures: one of text, and one of three calls.
async fn signed_thread(fixture: &Fixture<'_>) -> CheckResult<Vec<Message>> {
    let mut thread = vec![Message::user("Hi")];
    fixture.turn(&mut thread, Script::new().signed("SignatureOne").say("Hello.")).await?;
    thread.push(Message::user("Go on."));
    let calls = Script::new().signed("SignatureTwo").call("a", "now", &[]).call("b", "now", &[]);
    fixture.turn(&mut thread, calls.call("c", "add", &["{\"a\":1}"])).await?;
    Ok(thread)
}

pub(super) async fn signatures_return_to_their_author(fixture: &Fixture<'_>) -> CheckResult {
    let thread = signed_thread(fixture).await?;
    let request = fixture.send(Request::new("Be brief.", &thread, &fixture.tools)).await?;
    in_order(&request, &["SignatureOne", "Go on.", "SignatureTwo", "Done."])?;
    same("the number of signatures", request.body.matches("SignatureTwo").count(), 1)
}

pub(super) async fn signatures_reach_no_other_model(fixture: &Fixture<'_>) -> CheckResult {
    let mut thread = signed_thread(fixture).await?;
    for message in &mut thread {
        if let Message::Assistant(reply) = message {
            reply.model.push_str("-mini");
        }
    }
    let request = fixture.send(Request::new("Be brief.", &thread, &fixture.tools)).await?;
    let leaked = ["SignatureOne", "SignatureTwo"].iter().any(|it| request.body.contains(it));
    ensure(!leaked, format_args!("another model's signature is in {}", request.body))
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Pot {
    /// How wide the pot is.
    width: u32,
    colour: Option<Colour>,
}

#[derive(Deserialize, JsonSchema)]
enum Colour {
    /// Like clay.
    Terracotta,
    Black,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
enum Tree {
    Leaf,
    Bend(Box<Tree>),
    Fork { branches: Vec<Tree> },
}

pub(super) async fn schemas_are_adapted_or_refused(fixture: &Fixture<'_>) -> CheckResult {
    let thread = [Message::user("Hi")];
    let cases = [
        (Schema::new().argument::<Pot>("subject", ""), &["How wide the pot is.", "Terracotta"][..]),
        (Schema::new().argument::<Option<Colour>>("subject", ""), &["Terracotta", "Black"]),
        (Schema::new().argument::<BTreeMap<String, Pot>>("subject", ""), &["width"]),
        (Schema::new().argument::<(String, Pot)>("subject", ""), &["width"]),
        (Schema::new().argument::<Tree>("subject", ""), &["Leaf", "Bend", "branches"]),
    ];
    for (schema, words) in cases {
        let tools = [ToolSpec::new("plant", "Plants.", schema)];
        if let Err(error) = fixture.model.check(&tools) {
            let is_clear = ["plant", "subject"].iter().all(|it| error.to_string().contains(it));
            ensure(is_clear, format_args!("`{error}` does not name the tool and the field"))?;
            same("the kind of a refused schema", error.kind(), ModelErrorKind::Rejected)?;
            continue;
        }
        let request = fixture.send(Request::new("", &thread, &tools)).await?;
        words.iter().try_for_each(|word| in_order(&request, &[word]))?;
    }
    Ok(())
}

pub(super) async fn each_request_extends_the_last(fixture: &Fixture<'_>) -> CheckResult {
    let mut thread = vec![Message::user("Hi")];
    let mut before = None;
    for turn in 0..8 {
        let script = Script::new().signed(format!("Signature00{turn}")).say("So.");
        let script =
            (0..turn % 3).fold(script, |it, _| it.call("a", "add", &["{\"z\":1,\"a\":2}"]));
        let again = fixture.turn(&mut thread.clone(), script.clone()).await?;
        let request = fixture.turn(&mut thread, script).await?;
        same("a repeated request", &again.body, &request.body)?;
        let now = fixture.dialect.cached(request.json());
        if let Some(before) = before.replace(now.clone()) {
            ensure(extends(&now, &before), format_args!("{now} does not extend {before}"))?;
        }
        if turn % 3 == 0 || turn % 2 == 0 {
            thread.push(Message::user("More."));
        }
    }
    Ok(())
}

/// Whether `new` differs from `old` only in that lists have grown at their ends.
fn extends(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            new.keys().eq(old.keys()) && new.values().zip(old.values()).all(|(a, b)| extends(a, b))
        }
        (Value::Array(new), Value::Array(old)) => new.starts_with(old),
        _ => new == old,
    }
}
