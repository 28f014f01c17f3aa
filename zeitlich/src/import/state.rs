//! The package's state slice.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Flaw;
use super::json::{parse, storable, well_formed};
use crate::TaskStatus;

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Slice {
    #[serde(default)]
    tasks: Vec<(IgnoredAny, Task)>,
    #[serde(default)]
    custom: Map<String, Value>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all(deserialize = "camelCase"), expecting = "a task")]
struct Task {
    id: String,
    subject: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    active_form: String,
    status: TaskStatus,
    #[serde(default)]
    metadata: Map<String, Value>,
    #[serde(default)]
    blocked_by: Vec<String>,
    #[serde(default)]
    blocks: Vec<String>,
}

pub(super) fn convert(slice: &str) -> Result<Value, Flaw> {
    let Slice { tasks, custom } = parse(&well_formed(slice))?;
    let tasks: Vec<_> = tasks.into_iter().map(|(_, task)| task).collect();
    let mut state = json!({ "tasks": tasks });
    if !custom.is_empty() {
        state["own"] = custom.into();
    }
    storable(state)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_and_the_custom_state_are_kept() {
        let slice = r#"{"custom":{"n":4},"tasks":[["1",{"id":"1","subject":"s","description":"d",
            "activeForm":"a","status":"in_progress","metadata":{"k":"v"},"blockedBy":["2"],"blocks":["3"]}]]}"#;
        let task = json!({
            "id": "1", "subject": "s", "description": "d", "active_form": "a", "status": "in_progress",
            "metadata": { "k": "v" }, "blocked_by": ["2"], "blocks": ["3"],
        });
        assert_eq!(convert(slice), Ok(json!({ "own": { "n": 4 }, "tasks": [task] })));
    }

    #[test]
    fn an_empty_custom_state_is_left_out() {
        assert_eq!(convert(r#"{"tasks":[],"custom":{}}"#), Ok(json!({ "tasks": [] })));
    }
}
