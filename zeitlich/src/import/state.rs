//! The package's state slice.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::Reason;
use super::json::{parse, storable, well_formed};
use crate::types::TaskStatus;
use crate::types::thread_state::{ThreadState, ToolState};

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct StateSlice {
    #[serde(default)]
    tasks: Vec<(IgnoredAny, StoredTask)>,
    #[serde(default)]
    custom: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a task")]
struct StoredTask {
    id: String,
    subject: String,
    #[serde(default)]
    description: String,
    active_form: Option<String>,
    status: TaskStatus,
    #[serde(default)]
    metadata: Map<String, Value>,
    #[serde(default)]
    blocked_by: Vec<String>,
    #[serde(default)]
    blocks: Vec<String>,
}

pub(super) fn convert(slice: &str) -> Result<Value, Reason> {
    let StateSlice { tasks, custom } = parse(&well_formed(slice))?;
    let unnamed = (!custom.is_empty()).then(|| storable("`custom`", custom.into())).transpose()?;
    let tasks = tasks.into_iter().map(|(_, task)| task.convert()).collect::<Result<_, _>>()?;
    Ok(json!(ThreadState {
        current: ToolState { unnamed, tasks, ..ToolState::default() },
        ..ThreadState::default()
    }))
}

impl StoredTask {
    fn convert(self) -> Result<crate::types::Task, Reason> {
        storable("a task's `metadata`", self.metadata.clone().into())?;
        Ok(crate::types::Task {
            id: self.id,
            subject: self.subject,
            description: self.description,
            active_form: self.active_form,
            status: self.status,
            metadata: self.metadata.into_iter().collect(),
            blocked_by: self.blocked_by,
            blocks: self.blocks,
        })
    }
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
    fn what_could_not_be_read_back_is_refused() {
        let deep = json!({ "a": (0..100).fold(json!(0), |it, _| json!([it])) });
        let task = |status, metadata| {
            let task = json!({ "id": "1", "subject": "s", "status": status, "metadata": metadata });
            json!({ "tasks": [["1", task]] })
        };
        for (slice, cause) in [
            (task("deleted", json!({})), "unknown variant `deleted`"),
            (task("pending", deep.clone()), "`metadata` nests more than 100 levels"),
            (json!({ "custom": deep }), "`custom` nests more than 100 levels"),
        ] {
            let reason = convert(&slice.to_string()).unwrap_err();
            assert!(reason.contains(cause), "{reason}");
        }
    }

    #[test]
    fn an_empty_custom_state_is_left_out() {
        assert_eq!(convert(r#"{"tasks":[],"custom":{}}"#), Ok(json!({})));
    }
}
