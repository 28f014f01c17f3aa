//! A bare client of the model. The floor and DBOS share it.

use harness::{MODEL, Result};
use serde_json::{Value, json};

const HEAD: &str = r#""max_tokens":4096,"system":"Follow the script.","tools":[{"name":"echo","description":"Return `n`.","input_schema":{"type":"object","properties":{"n":{"type":"string"}},"required":["n"]}}]"#;

#[derive(Clone)]
pub struct Chat {
    client: reqwest::Client,
    url: String,
}

impl Chat {
    pub fn new(url: &str) -> Result<Self> {
        // With no certificates to load, since the model is on loopback.
        let client = reqwest::Client::builder().tls_certs_only([]).build()?;
        Ok(Self { client, url: format!("{url}/v1/messages") })
    }

    /// The history is JSON text, so that nothing is serialised twice.
    pub async fn post(&self, history: &str, stream: bool) -> Result<reqwest::Response> {
        let body =
            format!(r#"{{"model":"{MODEL}","stream":{stream},{HEAD},"messages":[{history}]}}"#);
        let request = self.client.post(&self.url).header("content-type", "application/json");
        Ok(request.body(body).send().await?.error_for_status()?)
    }

    pub async fn reply(&self, history: &str) -> Result<Value> {
        let body = self.post(history, false).await?.bytes().await?;
        let reply: Value = serde_json::from_slice(&body)?;
        Ok(json!({"role": "assistant", "content": reply["content"]}))
    }
}

pub fn prompt(text: &str) -> String {
    json!({"role": "user", "content": text}).to_string()
}

/// The text of a reply that calls no tool.
pub fn answer(reply: &Value) -> Option<String> {
    reply["content"][0]["text"].as_str().map(str::to_owned)
}

/// Makes a reply's call, and gives the message with its result.
pub fn call(reply: &Value) -> Value {
    let block = &reply["content"][0];
    let n = harness::echo(block["input"]["n"].as_str().unwrap_or_default().to_owned());
    let result = json!({"type": "tool_result", "tool_use_id": block["id"], "content": n});
    json!({"role": "user", "content": [result]})
}
