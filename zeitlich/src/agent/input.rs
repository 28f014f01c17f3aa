//! An agent's `input`: the type of which its prompt is the JSON.

use std::any::type_name;

use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::tool::{SubSchema, schema_of};
use crate::util::lossless;

/// A type that can be an agent's `input`: any that has `Serialize`, `Deserialize` and `JsonSchema`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the input of an agent or a workflow",
    label = "needs `Serialize`, `Deserialize` and `JsonSchema`",
    note = "add `#[derive(Serialize, Deserialize, JsonSchema)]` to the type"
)]
pub trait AgentInput: Serialize + DeserializeOwned + JsonSchema + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> AgentInput for T {}

/// An [`AgentInput`], without its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InputType {
    pub(crate) schema: fn() -> Value,
    pub(crate) sub_schema: SubSchema,
    pub(crate) write: fn(&dyn std::any::Any) -> Result<Value, String>,
    name: fn() -> &'static str,
    parse: fn(&Value) -> Result<(), String>,
}

impl InputType {
    pub(super) const fn of<T: AgentInput>() -> Self {
        Self {
            schema: schema_of::<T>,
            sub_schema: SchemaGenerator::subschema_for::<T>,
            write: |input| {
                let input = input.downcast_ref::<T>().ok_or("it is another type")?;
                serde_json::to_value(input).map_err(|why| why.to_string())
            },
            name: type_name::<T>,
            parse: |json| lossless::parse::<T>(json).map(drop),
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        (self.name)()
    }

    /// Says why a prompt is not an input.
    pub(crate) fn check(&self, prompt: &str) -> Result<(), String> {
        let json = serde_json::from_str(prompt).map_err(|why| format!("it is not JSON: {why}"))?;
        (self.parse)(&json)
    }
}
