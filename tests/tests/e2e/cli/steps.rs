//! Steps of the scripts that the stand-in follows.

use serde_json::{Value, json};

pub fn call(name: &str, input: Value) -> Value {
    json!({"calls": [{"name": name, "input": input}]})
}

pub fn bash(command: &str) -> Value {
    call("Bash", json!({"command": command}))
}

/// A call of the ledger's tool, which returns once the file `gate` exists.
pub fn slow_charge(item: &str) -> Value {
    charge_until(item, "gate")
}

pub fn charge_until(item: &str, gate: &str) -> Value {
    call("charge", json!({"item": item, "gate": gate}))
}

pub fn text(text: &str) -> Value {
    json!({"text": text})
}

/// The prompt for these steps, and then the answer `done`.
pub fn then_done(steps: impl IntoIterator<Item = Value>) -> String {
    zeitlich_tests::script(steps.into_iter().chain([text("done")]).collect())
}
