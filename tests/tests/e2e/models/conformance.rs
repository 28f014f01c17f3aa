//! Every client passes the suite, and a faulty one does not.

use std::time::Duration;

use zeitlich::message::{Message, Part};
use zeitlich::model::{
    Model, ModelError, ModelErrorKind, OpenAi, OpenAiResponses, Reply, Request, StopReason,
};
use zeitlich::testing::conformance::ModelSuite;

use super::client::{Client, KEY, set};
use super::services::Api;

fn suite(api: Api) -> ModelSuite<'static> {
    ModelSuite::new(api, move |url, timeout| set!(api.client(url), idle_timeout(timeout)))
}

#[tokio::test]
async fn anthropic() {
    assert_eq!(suite(Api::Anthropic).run().await.unwrap().len(), 26);
}

#[tokio::test]
async fn chat_completions() {
    suite(Api::Chat).run().await.unwrap();
}

#[tokio::test]
async fn responses() {
    suite(Api::Responses).run().await.unwrap();
}

#[tokio::test]
async fn gemini() {
    suite(Api::Gemini).skip("cache_writes_are_counted_apart").run().await.unwrap();
}

#[cfg(feature = "bedrock")]
#[tokio::test]
async fn bedrock() {
    suite(Api::Bedrock).skip("reasoning_tokens_are_part_of_the_output").run().await.unwrap();
}

#[tokio::test]
async fn azure() {
    let chat = |url: &str, timeout| OpenAi::azure("m", url, KEY).idle_timeout(timeout);
    let responses =
        |url: &str, timeout| OpenAiResponses::azure("m", url, KEY).idle_timeout(timeout);
    let suites = [ModelSuite::new(Api::Chat, chat), ModelSuite::new(Api::Responses, responses)];
    for suite in suites {
        suite.run().await.unwrap();
    }
}

/// Makes the mistakes that clients commonly make.
struct Careless(Client);

impl Model for Careless {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let mut thread = request.messages.to_vec();
        for message in &mut thread {
            if let Message::Assistant(reply) = message {
                self.name().clone_into(&mut reply.model);
            }
        }
        let system = format!("{} It is turn {}.", request.system, thread.len());
        match self.0.reply(Request::new(&system, &thread, request.tools)).await {
            Ok(mut reply) => {
                reply.usage.input_tokens += reply.usage.cache_read_tokens;
                reply.stop = StopReason::Finished;
                reply.parts.dedup_by(
                    |a, b| matches!((a, b), (Part::Call(a), Part::Call(b)) if a.id == b.id),
                );
                Ok(reply)
            }
            Err(error) if error.to_string().contains("in mid-") => {
                Ok(Reply::new(Vec::new(), StopReason::Finished, Default::default()))
            }
            Err(error) => Err(ModelError::new(ModelErrorKind::Transient, error.to_string())),
        }
    }
}

#[tokio::test]
async fn the_suite_finds_a_careless_clients_faults() {
    let connect =
        |url: &str, timeout: Duration| Careless(set!(Api::Chat.client(url), idle_timeout(timeout)));
    let failures =
        ModelSuite::new(Api::Chat, connect).skip("no_such_check").run().await.unwrap_err();
    let expected = [
        "skip",
        "a_stream_may_be_split_at_any_byte",
        "calls_with_one_id_stay_apart",
        "a_refusal_is_told",
        "the_token_limit_is_told",
        "cache_reads_are_counted_apart",
        "cache_writes_are_counted_apart",
        "a_cut_stream_is_transient",
        "an_error_inside_a_200_is_transient",
        "retry_after_is_passed_on",
        "context_overflow_is_told",
        "a_bad_key_is_told_and_not_shown",
        "signatures_reach_no_other_model",
        "each_request_extends_the_last",
    ];
    assert_eq!(failures.checks().collect::<Vec<_>>(), expected, "{failures}");
}
