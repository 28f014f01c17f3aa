//! The least that an agent loop can cost: a keep-alive client and the history in memory.
//!
//! `--sync` adds two SQLite commits a turn: the reply, then the tool's result.

use std::sync::{Arc, Mutex};

use harness::{Job, MODEL, Result};
use rusqlite::Connection;
use serde_json::{Value, json};

const HEAD: &str = r#""max_tokens":4096,"system":"Follow the script.","tools":[{"name":"echo","description":"Return `n`.","input_schema":{"type":"object","properties":{"n":{"type":"string"}},"required":["n"]}}]"#;

struct Floor {
    client: reqwest::Client,
    url: String,
    store: Option<Mutex<Connection>>,
}

impl Floor {
    /// The history is kept as JSON text, so that nothing is serialised twice.
    fn push(&self, history: &mut String, message: Value) -> Result<()> {
        let text = message.to_string();
        if let Some(store) = &self.store {
            store.lock().unwrap().prepare_cached("INSERT INTO log VALUES (?)")?.execute([&text])?;
        }
        if !history.is_empty() {
            history.push(',');
        }
        history.push_str(&text);
        Ok(())
    }

    async fn run(self: Arc<Self>, prompt: String) -> Result<String> {
        let mut history = String::new();
        self.push(&mut history, json!({"role": "user", "content": prompt}))?;
        loop {
            let body = format!(r#"{{"model":"{MODEL}",{HEAD},"messages":[{history}]}}"#);
            let request = self.client.post(&self.url).header("content-type", "application/json");
            let response = request.body(body).send().await?.error_for_status()?;
            let reply: Value = serde_json::from_slice(&response.bytes().await?)?;
            self.push(&mut history, json!({"role": "assistant", "content": reply["content"]}))?;
            let block = &reply["content"][0];
            let Some(n) = block["input"]["n"].as_str() else {
                return Ok(block["text"].as_str().unwrap_or_default().to_owned());
            };
            let n = harness::echo(n.to_owned());
            let result = json!({"type": "tool_result", "tool_use_id": block["id"], "content": n});
            self.push(&mut history, json!({"role": "user", "content": [result]}))?;
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_args()?;
    let mut store = None;
    if std::env::args().any(|arg| arg == "--sync") {
        let db = Connection::open(&job.database)?;
        db.execute_batch(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log(message TEXT)",
        )?;
        store = Some(Mutex::new(db));
    }
    // With no certificates to load, since the model is on loopback.
    let client = reqwest::Client::builder().tls_certs_only([]).build()?;
    let floor = Arc::new(Floor { client, url: format!("{}/v1/messages", job.url), store });
    job.measure(|prompt| Arc::clone(&floor).run(prompt)).await
}
