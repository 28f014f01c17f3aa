//! Reading a typed output from a model's answer.

use std::any::type_name;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::tool::schema_of;
use crate::util::lossless;

pub(crate) struct OutputFormat {
    pub(crate) name: &'static str,
    pub(crate) schema: Value,
    parse: fn(&Value) -> Result<(), String>,
}

impl OutputFormat {
    pub(crate) fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        let parse = |json: &Value| lossless::parse::<T>(json).map(drop);
        Self { name: type_name::<T>(), schema: schema_of::<T>(), parse }
    }

    /// Says why an answer is not an output.
    pub(crate) fn check(&self, answer: &str) -> Result<(), String> {
        (self.parse)(&parse(answer)?)
    }
}

/// The JSON of an answer. Models like to put it in a code fence, with words around that.
pub(crate) fn parse(answer: &str) -> Result<Value, String> {
    serde_json::from_str(answer).or_else(|error| {
        let fenced = answer.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```"));
        let (code, _) = fenced.ok_or(format!("it is not JSON ({error})"))?;
        let code = code.strip_prefix("json").unwrap_or(code);
        serde_json::from_str(code).map_err(|error| format!("it is not JSON ({error})"))
    })
}
