//! Sessions as other versions store them.

use serde_json::{Value, json};

use super::*;
use crate::types::StoreErrorKind;

/// Every field and kind of step of version 1, each with a value that is not its default. No run
/// reaches this state. The file never changes.
const VERSION_1: &str = include_str!("version-1.json");

fn version_1() -> Value {
    serde_json::from_str(VERSION_1).unwrap()
}

fn parse(json: &Value, times: Version1Times) -> Session {
    Session::parse(&json.to_string(), times).unwrap().unwrap()
}

/// The paths in `before` at which `after` has another value. It may have more fields.
fn changed(path: &str, before: &Value, after: &Value) -> Vec<String> {
    match (before, after) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .flat_map(|(name, field)| changed(&format!("{path}/{name}"), field, &after[name]))
            .collect(),
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => (0..items
            .len())
            .flat_map(|at| changed(&format!("{path}/{at}"), &items[at], &others[at]))
            .collect(),
        _ if before == after => Vec::new(),
        _ => vec![path.to_owned()],
    }
}

#[track_caller]
fn assert_only_the_version_changes(stored: &Value) {
    let written = serde_json::to_value(parse(stored, Version1Times::default())).unwrap();
    assert_eq!(changed("", stored, &written), ["/plan/version"]);
    assert_eq!(written["plan"]["version"], Plan::VERSION);
}

#[test]
fn no_field_of_version_1_is_dropped_or_reset() {
    assert_only_the_version_changes(&version_1());
}

#[test]
fn every_word_of_version_1_keeps_its_spelling() {
    let snapshot = &version_1()["sandbox"]["checkpoint"];
    let words = json!({
        "/plan/sandbox/lifecycle/start": ["parent", "fork_of_parent", "fresh",
            {"per_thread": "continue"}, {"per_thread": "snapshot"}, {"agent": "new"},
            {"agent": "fork"}, {"agent": "from_snapshot"}, {"agent": "inherit"}],
        "/plan/sandbox/lifecycle/otherwise":
            ["destroy", "keep_until_parent_close", "pause_until_parent_close"],
        "/plan/sandbox/lifecycle/checkpoint": ["latest"],
        "/plan/sandbox/base_snapshot": ["no", "if_created"],
        "/batch/0/planned/state": ["none"],
        "/sandbox/stage": ["wanted", "lost", "rewound"],
        "/sandbox/left": ["nothing", "lost", {"snapshot": snapshot}],
        "/exit": ["completed", "max_turns", "budget"],
        "/exit/failed/kind":
            ["context_overflow", "token_limit", "refused", "output", "sandbox_lost", "program"],
    });
    for (path, words) in words.as_object().unwrap() {
        for word in words.as_array().unwrap() {
            let mut stored = version_1();
            *stored.pointer_mut(path).unwrap() = word.clone();
            assert_only_the_version_changes(&stored);
        }
    }
}

#[test]
fn a_stalled_root_of_version_1_keeps_the_times_that_its_store_had() {
    let (mut driver, [call]) = Driver::calling(plan(), vec![tool(0, Access::None)]);
    driver.finish(call, outage());
    let mut stored = serde_json::to_value(&driver.session).unwrap();
    stored.as_object_mut().unwrap().remove("timers").unwrap();
    stored["plan"]["version"] = json!(1);

    let session = parse(&stored, Version1Times { worked: seconds(9), deadline: Some(at(77)) });
    assert_eq!((session.worked(), session.next_wake()), (seconds(9), Some(at(77))));
}

#[test]
fn a_newer_session_is_refused_and_is_not_taken_for_damaged() {
    let read = |json: &Value| Session::parse(&json.to_string(), Version1Times::default());
    let mut newer = version_1();
    newer["plan"]["version"] = json!(Plan::VERSION + 1);
    let refusal = parse(&newer, Version1Times::default()).check_version().unwrap_err();
    assert_eq!(refusal.kind(), StoreErrorKind::TooNew);

    newer["pending"]["0"]["step"] = json!("novel");
    assert_eq!(read(&newer).unwrap_err().kind(), StoreErrorKind::TooNew);
    newer["plan"]["version"] = json!(Plan::VERSION);
    assert!(read(&newer).unwrap().is_err());
}
