//! Checking an answer against its form, while the person can still correct it.

use serde_json::Value;

use crate::util::text::excerpt;

/// Why `answer` does not fill in the form with this JSON schema, if it does not.
pub(super) fn misfit(schema: &str, answer: &str) -> Option<String> {
    let schema: Value = serde_json::from_str(schema).ok()?;
    let Ok(Value::Object(answer)) = serde_json::from_str(answer) else {
        return Some("is a form; answer with a JSON object of its fields".to_owned());
    };
    let fields = &schema["properties"];
    let mut required = list(&schema["required"]).filter_map(Value::as_str);
    let is_missing =
        |name: &&str| !answer.contains_key(*name) && fields[*name].get("default").is_none();
    if let Some(name) = required.find(is_missing) {
        return Some(format!("needs the field `{}`", excerpt(name, 100)));
    }
    answer.iter().find_map(|(name, value)| {
        let shown = excerpt(name, 100);
        match fields.get(name) {
            None => Some(format!("has no field `{shown}`")),
            Some(field) => need(field, value).map(|need| format!("needs {need} in `{shown}`")),
        }
    })
}

/// What the field needs and the value is not.
fn need(field: &Value, value: &Value) -> Option<String> {
    let (fits, kind) = match field["type"].as_str() {
        Some("string") => (value.is_string(), "a string"),
        Some("number") => (value.is_number(), "a number"),
        Some("integer") => (value.as_f64().is_some_and(|it| it.fract() == 0.0), "a whole number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("array") => (value.is_array(), "a list"),
        _ => (true, ""),
    };
    if !fits {
        return Some(kind.to_owned());
    }
    let titled =
        list(&field["oneOf"]).chain(list(&field["anyOf"])).filter_map(|it| it.get("const"));
    let choices: Value = list(&field["enum"]).chain(titled).cloned().collect();
    if list(&choices).next().is_some() && !list(&choices).any(|choice| choice == value) {
        return Some(format!("one of {}", excerpt(&choices.to_string(), 500)));
    }
    let (size, [least, most], unit) = match value {
        Value::Number(number) => (number.as_f64()?, ["minimum", "maximum"], ""),
        Value::String(text) => {
            (text.chars().count() as f64, ["minLength", "maxLength"], " characters")
        }
        Value::Array(items) => (items.len() as f64, ["minItems", "maxItems"], " items"),
        _ => return None,
    };
    match (field[least].as_f64(), field[most].as_f64()) {
        (Some(least), _) if size < least => Some(format!("at least {least}{unit}")),
        (_, Some(most)) if size > most => Some(format!("at most {most}{unit}")),
        _ => list(value).find_map(|item| need(&field["items"], item)),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_mistake_is_named() {
        let fields = json!({
            "name": {"type": "string", "minLength": 2},
            "age": {"type": "integer", "maximum": 150, "default": 30},
            "pets": {"type": "array", "items": {"anyOf": [{"const": "cat", "title": "Cat"}]}},
        });
        let schema = json!({"properties": fields, "required": ["name", "age"]}).to_string();
        for (answer, why) in [
            (json!({"name": "Ada", "pets": ["cat"]}), None),
            (json!("Ada"), Some("is a form; answer with a JSON object of its fields")),
            (json!({}), Some("needs the field `name`")),
            (json!({"name": "é"}), Some("needs at least 2 characters in `name`")),
            (json!({"name": "Ada", "nmae": 1}), Some("has no field `nmae`")),
            (json!({"name": "Ada", "age": 1.5}), Some("needs a whole number in `age`")),
            (json!({"name": "Ada", "age": 200}), Some("needs at most 150 in `age`")),
            (json!({"name": "Ada", "pets": ["Cat"]}), Some(r#"needs one of ["cat"] in `pets`"#)),
        ] {
            assert_eq!(misfit(&schema, &answer.to_string()).as_deref(), why);
        }
    }
}
