//! Effort and the limit on a reply's length.

use serde_json::{Value, json};
use zeitlich::Usage;
use zeitlich::message::Message;
use zeitlich::model::{Anthropic, Effort, Model, Request, StopReason};
use zeitlich::testing::conformance::Script;

use super::client::{Client, KEY, set};
use super::services::Api;

#[tokio::test]
async fn effort_goes_into_each_services_own_field() {
    let thread = [Message::user("Hi")];
    for &api in Api::ALL {
        let (pointer, level) = match api {
            Api::Anthropic => ("/output_config/effort", "xhigh"),
            Api::Chat => ("/reasoning_effort", "xhigh"),
            Api::Responses => ("/reasoning/effort", "xhigh"),
            Api::Gemini => ("/generationConfig/thinkingConfig/thinkingLevel", "XHIGH"),
            #[cfg(feature = "bedrock")]
            Api::Bedrock => ("/outputConfig/effort", "xhigh"),
        };
        let connect = |url: &str| set!(api.client(url), effort(Effort::XHigh));
        let sent = api.accepted(connect, Request::new("", &thread, &[])).await;
        assert_eq!(sent.json().pointer(pointer), Some(&json!(level)), "{api:?}");
    }
}

#[test]
fn a_level_of_effort_has_one_spelling_in_text_and_json() {
    for level in ["none", "minimal", "low", "medium", "high", "xhigh", "max"] {
        let effort: Effort = format!(" {} ", level.to_uppercase()).parse().unwrap();
        assert_eq!((effort.to_string(), json!(effort)), (level.to_owned(), json!(level)));
    }
    let error = "most".parse::<Effort>().unwrap_err().to_string();
    assert!(error.contains("`most`") && error.contains("low, medium, high"), "{error}");
}

/// The body that is sent for a reply of `tokens`, which must arrive whole.
async fn whole_reply<M: Model>(api: Api, tokens: u64, connect: impl Fn(&str) -> M) -> Value {
    let mut script = Script::new().say("Hello");
    script.usage = Usage::new(10, tokens);
    let service = api.serve(move |_| script.clone()).await;
    let reply = connect(service.url()).reply(Request::new("", &[Message::user("Hi")], &[])).await;
    assert_eq!(reply.unwrap().stop, StopReason::Finished);
    service.take_requests().remove(0).json()
}

const CLAUDES: [(&str, u64); 2] = [("claude-opus-5-6", 128_000), ("claude-haiku-4-5", 64_000)];

#[tokio::test]
async fn claude_may_write_as_much_as_it_can() {
    for (model, tokens) in CLAUDES {
        whole_reply(Api::Anthropic, tokens, |url| Anthropic::new(model, KEY).base_url(url)).await;
    }
}

#[cfg(feature = "bedrock")]
#[tokio::test]
async fn claude_may_do_so_at_bedrock_too_unless_it_is_limited() {
    let connect = |model: &str, url: &str| {
        zeitlich::model::Bedrock::new(format!("global.anthropic.{model}"), "eu-west-1", KEY)
            .base_url(url)
            .body_field("inferenceConfig", json!({ "stopSequences": ["END"] }))
    };
    for (model, tokens) in CLAUDES {
        whole_reply(Api::Bedrock, tokens, |url| connect(model, url)).await;
        let body = whole_reply(Api::Bedrock, 5, |url| connect(model, url).max_tokens(99)).await;
        assert_eq!(body["inferenceConfig"], json!({ "stopSequences": ["END"], "maxTokens": 99 }));
    }
}
