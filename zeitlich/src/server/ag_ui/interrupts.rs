//! Pending items as interrupts, and their answers as decisions.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::super::error::ApiError;
use super::input::Answer;
use crate::util::time::instant;
use crate::{Decision, PendingItem, PendingKind};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Approval {
    approved: bool,
    edited_args: Option<Map<String, Value>>,
    reason: Option<String>,
}

/// With the note to store. The reason of an approval is one, since the model is told only of a denial's.
pub(super) fn decision(
    item: &PendingItem,
    answer: &Answer,
) -> Result<(Decision, Option<String>), ApiError> {
    if answer.is_cancelled() {
        return Ok((Decision::deny(""), None));
    }
    if matches!(item.kind, PendingKind::Answer | PendingKind::Form) {
        let text =
            answer.payload.as_str().map_or_else(|| answer.payload.to_string(), str::to_owned);
        return Ok((Decision::answer(text), None));
    }
    let approval = Approval::deserialize(&answer.payload).map_err(|_| {
        ApiError::invalid(format_args!(
            "the payload for `{}` needs `approved`, true or false, and may have the object `editedArgs` and the text `reason`",
            item.id
        ))
    })?;
    Ok(match approval {
        Approval { approved: false, reason, .. } => {
            (Decision::deny(reason.unwrap_or_default()), None)
        }
        Approval { edited_args: Some(arguments), reason, .. } => {
            (Decision::approve_with(arguments.into()), reason)
        }
        Approval { reason, .. } => (Decision::approve(), reason),
    })
}

pub(super) fn interrupt(item: &PendingItem, may_decide: bool) -> Value {
    let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
    let (reason, schema) = match item.kind {
        PendingKind::Answer => ("input_required", json!({"type": "string"})),
        PendingKind::Form => {
            ("input_required", item.form.as_deref().map(parse).unwrap_or_default())
        }
        kind => {
            let fields = json!({
                "approved": {"type": "boolean"},
                "editedArgs": {"type": "object"},
                "reason": {"type": "string"},
            });
            let reason = if kind == PendingKind::Approval { "tool_call" } else { "confirmation" };
            (reason, json!({"type": "object", "properties": fields, "required": ["approved"]}))
        }
    };
    json!({
        "id": item.id,
        "reason": reason,
        "message": item.reason,
        "responseSchema": schema,
        "expiresAt": item.deadline.map(instant),
        "metadata": {
            "kind": item.kind,
            "tool": item.tool,
            "arguments": parse(&item.arguments),
            "url": item.url,
            "mayDecide": may_decide,
        },
    })
}
