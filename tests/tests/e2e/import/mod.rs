//! Importing the threads of the TypeScript package.

mod bad_input;
mod fuzz;
mod messages;
#[cfg(feature = "temporal")]
mod redis;
mod samples;

use serde_json::{Value, json};
use zeitlich::Error;
use zeitlich::import::TypeScriptThread;

const ADAPTERS: [&str; 3] = ["anthropic", "googleGenAI", "langChain"];
const ARCHIVE: &[u8] = include_bytes!("../../../fixtures/typescript-archive.json.gz");

/// The value of a key of an adapter's sample, such as `thread` or `state:thread`.
fn sample(adapter: &str, kind: &str) -> Value {
    let all = include_str!("../../../fixtures/typescript-threads.json");
    let all: Value = serde_json::from_str(all).unwrap();
    let name = format!("messages:{kind}:sample-{adapter}");
    let key = all[adapter]["keys"].as_array().unwrap().iter().find(|key| key["key"] == name);
    key.unwrap()["value"].clone()
}

fn stored(adapter: &str) -> Vec<String> {
    serde_json::from_value(sample(adapter, "thread")).unwrap()
}

pub fn read(messages: &[impl ToString]) -> Result<TypeScriptThread, Error> {
    let messages: Vec<_> = messages.iter().map(ToString::to_string).collect();
    let archive = json!({ "v": 1, "messages": messages, "state": null, "dedupIds": [] });
    TypeScriptThread::from_archive(archive.to_string().as_bytes())
}

fn anthropic(role: &str, content: Value) -> Value {
    json!({ "id": "m", "message": { "role": role, "content": content } })
}
