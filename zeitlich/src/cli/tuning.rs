//! The flags that set a model up, such as `--effort`.

use std::num::{NonZeroU32, NonZeroU64};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Effort, ModelSettings, Price};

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
    /// How many tokens of input the model takes [default: known for Claude, GPT and Gemini]
    #[arg(long, value_name = "N")]
    context_window: Option<NonZeroU64>,
    /// Lets the model use its service's web search
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    web_search: Option<bool>,
    /// Asks for the prompt cache's longer lifetime
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    long_caching: Option<bool>,
    /// US dollars for a million tokens of input and of output [default: the list price]
    #[arg(long, value_name = "IN/OUT", value_parser = super::money::price)]
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<(f64, f64)>,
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
            context_window: self.context_window.or(earlier.context_window),
            web_search: self.web_search.or(earlier.web_search),
            long_caching: self.long_caching.or(earlier.long_caching),
            price: self.price.or(earlier.price),
        }
    }

    pub(super) fn price(&self) -> Option<Price> {
        self.price.map(|(input, output)| Price::usd_per_million(input, output))
    }

    pub(super) fn settings(&self) -> ModelSettings {
        let mut settings = ModelSettings::new()
            .web_search(self.web_search == Some(true))
            .long_caching(self.long_caching == Some(true));
        if let Some(tokens) = self.context_window {
            settings = settings.context_window(tokens.get());
        }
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
