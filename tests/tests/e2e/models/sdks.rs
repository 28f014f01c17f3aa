//! The vendors' own SDKs against the fakes, through `tools/vendor-sdks/drive_models.py`.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::Command;
use zeitlich::Usage;
use zeitlich::model::StopReason;
use zeitlich::testing::conformance::{FakeService, Received, Script, Trouble};

use super::services::{Api, PAGE};

/// The last of these words in a request chooses its answer.
fn answer(request: &Received) -> Script {
    let mut calls = Script::new().signed("Sealed").say("Grüße, ").say("🦀");
    calls = calls.call("a", "add", &["{\"a\":", "1}"]).call("b", "add", &["{\"a\":2}"]);
    calls.usage = Usage::new(11, 50);
    calls.usage.cache_read_tokens = 700;
    let answers = [
        ("DoCalls", calls),
        ("DoExtras", Script::new().signed("Sealed").say("Done.")),
        ("DoFinish", Script::new().say("Done.")),
        ("DoLimit", Script::new().say("So").ending(Some(StopReason::TokenLimit))),
        ("DoRefuse", Script::new().say("So").ending(Some(StopReason::Refused))),
        ("DoBreak", Script::new().say("So").ending(None)),
        ("DoThrottle", Trouble::RateLimit(Duration::from_secs(7)).into()),
        ("DoOverflow", Trouble::ContextOverflow.into()),
        ("DoBadKey", Trouble::BadKey.into()),
    ];
    answers.into_iter().max_by_key(|(word, _)| request.body.rfind(word)).unwrap().1
}

/// `stops` and `errors` are the SDK's words for how the exchanges ended.
async fn drive(api: Api, sdk: &str, stops: [&str; 3], errors: [&str; 5]) {
    let python = std::env::var("ZEITLICH_TEST_PYTHON")
        .expect("set ZEITLICH_TEST_PYTHON to a Python that has tools/vendor-sdks/requirements.txt");
    let (service, home) = (api.serve(answer).await, tempfile::tempdir().unwrap());
    let mut command = Command::new(python);
    command.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tools/vendor-sdks/drive_models.py"),
        sdk,
        service.url(),
        FakeService::KEY,
    ]);
    command.env_clear().env("HOME", home.path()).env("AWS_EC2_METADATA_DISABLED", "true");
    #[cfg(feature = "bedrock")]
    command
        .env("AWS_ACCESS_KEY_ID", super::services::KEY_ID)
        .env("AWS_SECRET_ACCESS_KEY", super::services::SECRET);
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let [invalid, broken, throttled, overflow, bad_key] = errors;
    let cited = if api == Api::Chat { json!([]) } else { json!([PAGE.0]) };
    let expected = json!({
        "bound": "Done.", "cited": cited,
        "text": "Grüße, 🦀", "calls": [["add", { "a": 1 }], ["add", { "a": 2 }]], "tokens": [11, 700, 50],
        "answered": "Done.", "unanswered": invalid, "tampered": invalid,
        "DoFinish": stops[0], "DoLimit": stops[1], "DoRefuse": stops[2],
        "DoBreak": broken, "DoThrottle": throttled, "DoOverflow": overflow, "DoBadKey": bad_key,
    });
    let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(seen, expected, "{:?}", service.refusals());
    let refusals = service.refusals();
    assert!(refusals.len() == 2 && refusals[1].contains("signature"), "{refusals:?}");
}

fn statuses(broken: &str) -> [&str; 5] {
    ["BadRequestError", broken, "RateLimitError", "BadRequestError", "AuthenticationError"]
}

#[tokio::test]
#[ignore = "needs the vendors' Python SDKs"]
async fn anthropic() {
    for sdk in ["anthropic", "vertex-anthropic"] {
        drive(
            Api::Anthropic,
            sdk,
            ["end_turn", "max_tokens", "refusal"],
            statuses("APIStatusError"),
        )
        .await;
    }
}

#[tokio::test]
#[ignore = "needs the vendors' Python SDKs"]
async fn chat_completions() {
    for sdk in ["chat", "azure-chat"] {
        drive(Api::Chat, sdk, ["stop", "length", "content_filter"], statuses("APIError")).await;
    }
}

#[tokio::test]
#[ignore = "needs the vendors' Python SDKs"]
async fn responses() {
    for sdk in ["responses", "azure-responses"] {
        drive(
            Api::Responses,
            sdk,
            ["completed", "max_output_tokens", "content_filter"],
            statuses("server_error"),
        )
        .await;
    }
}

#[tokio::test]
#[ignore = "needs the vendors' Python SDKs"]
async fn gemini() {
    let invalid = "INVALID_ARGUMENT";
    let errors = [invalid, "UNAVAILABLE", "RESOURCE_EXHAUSTED", invalid, invalid];
    for sdk in ["gemini", "vertex-gemini"] {
        drive(Api::Gemini, sdk, ["STOP", "MAX_TOKENS", "SAFETY"], errors).await;
    }
}

#[cfg(feature = "bedrock")]
#[tokio::test]
#[ignore = "needs the vendors' Python SDKs"]
async fn bedrock() {
    let invalid = "ValidationException";
    let errors = [
        invalid,
        "serviceUnavailableException",
        "ThrottlingException",
        invalid,
        "AccessDeniedException",
    ];
    drive(Api::Bedrock, "bedrock", ["end_turn", "max_tokens", "content_filtered"], errors).await;
}
