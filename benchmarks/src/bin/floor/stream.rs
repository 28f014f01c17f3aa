//! Reading a streamed reply that has one block.

use harness::Result;
use serde_json::{Value, json};

use crate::chat::Chat;

pub async fn reply(chat: &Chat, history: &str) -> Result<Value> {
    let events = chat.post(history, true).await?.text().await?;
    let (mut block, mut content) = (Value::Null, String::new());
    for data in events.lines().filter_map(|line| line.strip_prefix("data: ")) {
        let mut event: Value = serde_json::from_str(data)?;
        let delta = &event["delta"];
        content.extend(delta["text"].as_str().or(delta["partial_json"].as_str()));
        if let Some(opened) = event.get_mut("content_block") {
            block = opened.take();
        }
    }
    match block.get_mut("input") {
        Some(input) => *input = serde_json::from_str(&content)?,
        None => block["text"] = content.into(),
    }
    Ok(json!({"role": "assistant", "content": [block]}))
}
