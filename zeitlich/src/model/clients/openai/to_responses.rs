//! A client's settings for chat completions, as the Responses API spells them.

use serde_json::{Map, Value};

use crate::model::clients::responses;
use crate::model::http::{Settings, segment};

/// The fields that only change their place.
const MOVED: [(&str, &str); 5] = [
    ("max_tokens", "max_output_tokens"),
    ("max_completion_tokens", "max_output_tokens"),
    ("reasoning_effort", "reasoning.effort"),
    ("response_format", "text.format"),
    ("verbosity", "text.verbosity"),
];

/// Settings with the same name, address and key, for the same server's Responses API.
pub(super) fn settings(chat: &Settings) -> Settings {
    // Azure's dated API has the deployment in the path of chat completions alone.
    let deployment = format!("/deployments/{}", segment(&chat.model));
    let path = chat.path.replace(&deployment, "");
    let path = path.replace(super::SERVICE.path, responses::SERVICE.path);
    let mut settings = Settings { path, ..chat.clone() };

    let mut fields = std::mem::take(&mut settings.fields.values);
    fields.remove("stream_options");
    lift(&mut fields, "response_format", "json_schema");
    lift(&mut fields, "tool_choice", "function");
    let moved = MOVED.map(|(old, new)| fields.remove(old).map(|value| (new, value)));
    responses::set_defaults(&mut settings);
    settings.fields.values.extend(fields);
    for (path, value) in moved.into_iter().flatten() {
        settings.fields.set(path, value);
    }
    settings
}

/// Puts the members of `field.inner` into `field` itself.
fn lift(fields: &mut Map<String, Value>, field: &str, inner: &str) {
    if let Some(Value::Object(outer)) = fields.get_mut(field)
        && let Some(Value::Object(members)) = outer.remove(inner)
    {
        outer.extend(members);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn azures_dated_path_loses_its_deployment_and_keeps_its_version() {
        let mut chat = Settings::new(&super::super::AZURE, "my gpt".to_owned(), "key");
        chat.path = "/openai/deployments/my%20gpt/chat/completions?api-version=2026-01-01".into();
        assert_eq!(settings(&chat).path, "/openai/responses?api-version=2026-01-01");
    }
}
