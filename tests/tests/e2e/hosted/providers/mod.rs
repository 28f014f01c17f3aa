//! What needs no engine.

mod commands;
mod conformance;
mod errors;
mod files;
mod options;
#[cfg(feature = "bedrock")]
mod storage;
mod vendor_sdks;

use zeitlich::sandbox::{Command, Sandbox};

pub async fn stdout(sandbox: &Sandbox, command: impl Into<Command>) -> String {
    let output = sandbox.shell().unwrap().exec(command).await.unwrap();
    assert_eq!(output.exit_code, 0, "{output:?}");
    output.stdout
}

#[track_caller]
fn assert_says(error: &impl ToString, parts: &[&str]) {
    let text = error.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in {text:?}");
}
