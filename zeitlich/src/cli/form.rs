//! Showing a form that an MCP server asks for, and filling it in at the terminal.

use serde_json::{Map, Value};

use super::keyboard;
use crate::PendingItem;

/// One line for each field.
pub(super) fn describe(item: &PendingItem) -> String {
    fields(item).iter().map(|(_, _, label)| format!("  {label}\n")).collect()
}

/// The answer, as JSON. None at the end of the input.
pub(super) async fn fill_in(item: &PendingItem) -> Option<String> {
    let mut answer = Map::new();
    for (name, field, label) in fields(item) {
        let typed = keyboard::answer(&format!("{label}: ")).await?;
        if typed != "-" {
            answer.insert(name, value(&field, &typed));
        }
    }
    Some(Value::from(answer).to_string())
}

/// Each with its name, its schema and its label.
fn fields(item: &PendingItem) -> Vec<(String, Value, String)> {
    let form: Value =
        serde_json::from_str(item.form.as_deref().unwrap_or_default()).unwrap_or_default();
    let field = |(name, field): (&String, &Value)| {
        let choices = choices(field);
        let mut notes = vec![match field["type"].as_str() {
            Some("array") => format!("any of {choices}, with commas"),
            _ if !choices.is_empty() => format!("one of {choices}"),
            kind => field["format"].as_str().or(kind).unwrap_or("any").to_owned(),
        }];
        match field.get("default") {
            Some(default) => notes.push(format!("default {default}")),
            None if list(&form["required"]).any(|it| it == name) => {
                notes.push("required".to_owned())
            }
            None => {}
        }
        let about = field["description"].as_str().or(field["title"].as_str());
        let about = about.map(|about| format!(", {about}")).unwrap_or_default();
        (name.clone(), field.clone(), format!("{name}{about} ({})", notes.join("; ")))
    };
    form["properties"].as_object().into_iter().flatten().map(field).collect()
}

fn choices(field: &Value) -> String {
    let field = field.get("items").unwrap_or(field);
    let titled = list(&field["oneOf"]).chain(list(&field["anyOf"])).map(|choice| {
        let title = choice["title"].as_str().map(|title| format!(" = {title}"));
        format!("{}{}", choice["const"], title.unwrap_or_default())
    });
    Vec::from_iter(list(&field["enum"]).map(Value::to_string).chain(titled)).join(", ")
}

/// What cannot be read as the field's type stays text, and the runtime then says what is wrong.
fn value(field: &Value, typed: &str) -> Value {
    match (field["type"].as_str(), typed.trim().to_lowercase().as_str()) {
        (Some("boolean"), "y" | "yes" | "true") => true.into(),
        (Some("boolean"), "n" | "no" | "false") => false.into(),
        (Some("number" | "integer"), number) => {
            number.parse().map_or_else(|_| typed.into(), Value::Number)
        }
        (Some("array"), _) => {
            typed.split(',').map(|it| value(&field["items"], it.trim())).collect()
        }
        _ => typed.into(),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
