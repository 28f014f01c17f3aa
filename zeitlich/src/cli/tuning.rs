//! `--max-tokens`, `--effort` and `--body-field`.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Effort, ModelSettings};

/// The settings of a run's `--model`, as its flags give them and as they are stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Tuning {
    /// The most tokens in one reply [default: the model's own limit]
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroU32>,
    /// How hard the model thinks: none, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    effort: Option<Effort>,
    /// Sets a field of each request to the model; VALUE is JSON or plain text, dots in NAME lead
    /// into objects, and null removes the field
    #[arg(long, value_name = "NAME=VALUE", value_parser = body_field)]
    body_field: Vec<(String, Value)>,
}

impl Tuning {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Fills in what is not given from an earlier run.
    pub(super) fn or(self, mut earlier: Self) -> Self {
        earlier.body_field.retain(|(old, _)| self.body_field.iter().all(|(new, _)| old != new));
        Self {
            max_tokens: self.max_tokens.or(earlier.max_tokens),
            effort: self.effort.or(earlier.effort),
            body_field: [earlier.body_field, self.body_field].concat(),
        }
    }

    pub(super) fn settings(&self) -> ModelSettings {
        let mut settings = ModelSettings::new();
        if let Some(max_tokens) = self.max_tokens {
            settings = settings.max_tokens(max_tokens.get());
        }
        if let Some(effort) = self.effort {
            settings = settings.effort(effort);
        }
        for (name, value) in &self.body_field {
            settings = settings.body_field(name.clone(), value.clone());
        }
        settings
    }
}

fn body_field(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| name.split('.').all(|part| !part.trim().is_empty()))
        .ok_or("write NAME=VALUE, such as temperature=0.2")?;
    let value = match serde_json::from_str(value) {
        Ok(value) => value,
        Err(why) if value.trim_start().starts_with(['{', '[', '"']) => {
            return Err(format!("the value is not valid JSON: {why}"));
        }
        Err(_) => Value::from(value),
    };
    match crate::util::json::too_deep(&value) {
        Some(why) => Err(format!("the value {why}")),
        None => Ok((name.trim().to_owned(), value)),
    }
}
