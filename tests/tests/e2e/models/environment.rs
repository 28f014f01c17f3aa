//! `from_env`. Each case runs in a child process, since variables are shared by a process's threads.

use std::{env, thread};

use tokio::process::Command;
use zeitlich::message::Message;
use zeitlich::model::{Anthropic, AnyService, Effort, Model, ModelSettings, OpenAi, Request};
use zeitlich_tests::Dialect;

use super::client::Client;
use super::fake::{Fake, events, status};
use super::wire;

const CHILD: &str = "ZEITLICH_TEST_CHILD";

/// In the child: makes a client, asks it if its address was set, and prints how that went.
async fn was_child() -> bool {
    let Ok(dialect) = env::var(CHILD) else { return false };
    let (model, url) = match dialect.as_str() {
        "Anthropic" => (Anthropic::from_env("m").map(Client::Anthropic), "ANTHROPIC_BASE_URL"),
        _ => (OpenAi::from_env("m").map(Client::OpenAi), "OPENAI_BASE_URL"),
    };
    println!("{model:?}");
    if let Ok(model) = model
        && env::var(url).is_ok_and(|url| url.starts_with("http://127.0.0.1:"))
    {
        model.ask().await.unwrap();
    }
    true
}

/// Runs the current test again with only these variables, and returns what it printed.
async fn child(dialect: Dialect, variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.env_clear().env(CHILD, format!("{dialect:?}")).envs(variables.iter().copied());
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn variables_become_the_address_and_the_headers() {
    if was_child().await {
        return;
    }
    let fake = Fake::start().await;
    let sent = async |dialect, variables: &[(&str, &str)]| {
        let url = format!("{}/gateway/", fake.url);
        let urls = [("ANTHROPIC_BASE_URL", url.as_str()), ("OPENAI_BASE_URL", &url)];
        let before = fake.seen().len();
        fake.answer(events(wire::hello(dialect)));
        child(dialect, &[&urls, variables].concat()).await;
        fake.seen().remove(before)
    };

    let (key, token) = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN");
    let seen = sent(Dialect::Anthropic, &[(key, "key\n"), (token, "token")]).await;
    assert_eq!(seen.uri, "/gateway/v1/messages");
    assert_eq!(seen.headers["authorization"], "Bearer key");
    let seen = sent(Dialect::Anthropic, &[(key, ""), (token, "token")]).await;
    assert_eq!(seen.headers["authorization"], "Bearer token");
    let custom = ("ANTHROPIC_CUSTOM_HEADERS", "X-Api-Key: key\n\nX-Team : a:b");
    let seen = sent(Dialect::Anthropic, &[custom]).await;
    assert_eq!([&seen.headers["x-api-key"], &seen.headers["x-team"]], ["key", "a:b"]);

    let variables = [("OPENAI_API_KEY", "key"), ("OPENAI_ORG_ID", "o"), ("OPENAI_PROJECT_ID", "p")];
    let seen = sent(Dialect::OpenAi, &variables).await;
    assert_eq!(seen.uri, "/gateway/chat/completions");
    let names = ["authorization", "openai-organization", "openai-project"];
    assert_eq!(names.map(|name| &seen.headers[name]), ["Bearer key", "o", "p"]);
    assert!(!sent(Dialect::OpenAi, &[]).await.headers.contains_key("authorization"));
}

#[tokio::test]
async fn settings_reach_every_model_of_a_list() {
    if env::var(CHILD).is_ok() {
        let settings = ModelSettings::new().body_field("top_p", 0.5).effort(Effort::Low);
        let model = AnyService::from_env_with("openai:m,anthropic:m", &settings.max_tokens(99));
        model.unwrap().reply(Request::new("", &[Message::user("Hi")], &[])).await.unwrap();
        return;
    }
    let fake = Fake::start().await;
    fake.answer(status(503, &[], "Overloaded"));
    fake.answer(events(wire::hello(Dialect::Anthropic)));
    let urls = ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"].map(|name| (name, fake.url.as_str()));
    child(Dialect::Anthropic, &[urls[0], urls[1], ("ANTHROPIC_API_KEY", "key")]).await;

    let [chat, claude] = [0, 1].map(|at| fake.seen().remove(at).body);
    assert_eq!([&chat["max_completion_tokens"], &claude["max_tokens"]], [99, 99]);
    assert_eq!([&chat["reasoning_effort"], &claude["output_config"]["effort"]], ["low", "low"]);
    assert_eq!([&chat["top_p"], &claude["top_p"]], [0.5, 0.5]);
}

#[tokio::test]
async fn defaults_apply_and_what_is_missing_or_invalid_is_named() {
    if was_child().await {
        return;
    }
    let cases: [(_, &[_], _); 7] = [
        (Dialect::Anthropic, &[("ANTHROPIC_API_KEY", "k")], "https://api.anthropic.com"),
        (
            Dialect::OpenAi,
            &[("OPENAI_API_KEY", "k"), ("OPENAI_BASE_URL", "")],
            "https://api.openai.com",
        ),
        (Dialect::Anthropic, &[("ANTHROPIC_API_KEY", " ")], "set ANTHROPIC_API_KEY"),
        (Dialect::OpenAi, &[], "set OPENAI_API_KEY"),
        (
            Dialect::OpenAi,
            &[("OPENAI_BASE_URL", "https://api.openai.com/v1/")],
            "set OPENAI_API_KEY",
        ),
        (Dialect::OpenAi, &[("OPENAI_BASE_URL", "nonsense")], "set OPENAI_BASE_URL"),
        (Dialect::OpenAi, &[("OPENAI_API_KEY", "a\nb")], "from OPENAI_API_KEY"),
    ];
    for (dialect, variables, expected) in cases {
        let printed = child(dialect, variables).await;
        assert!(printed.contains(expected), "{printed}");
        assert_eq!(printed.contains("kind: Configuration"), !expected.starts_with("https"));
    }
}
