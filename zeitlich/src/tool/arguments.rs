use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::ToolError;
use crate::types::message::ToolCall;
use crate::util::lossless;
use crate::util::text::{excerpt, keep_ends};

/// A type that a model can send to a tool: any that has `Deserialize` and `JsonSchema`.
#[diagnostic::on_unimplemented(
    message = "a model cannot send `{Self}` to a tool",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "if the type is yours, add `#[derive(Deserialize, JsonSchema)]` to it",
    note = "what the library provides is taken by reference, such as `&Files` or `&Resource<T>`"
)]
pub trait Argument: DeserializeOwned + JsonSchema {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Argument for T {}

/// An [`Argument`] whose type is named like something that the library lends.
#[diagnostic::on_unimplemented(
    message = "a tool cannot take `{Self}` by value",
    label = "what a tool takes by value, the model has to send",
    note = "the library lends this: write `&` before the type"
)]
pub trait NotLent: Argument {}

#[diagnostic::do_not_recommend]
impl<T: Argument> NotLent for T {}

/// The JSON object that a model sent with a call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments(Map<String, Value>);

impl Arguments {
    pub(crate) fn of(call: &ToolCall) -> Result<Self, ToolError> {
        let json = call.arguments();
        serde_json::from_str(json).map(Self).map_err(|error| {
            ToolError::new(format_args!(
                "the call was not run, since its arguments are not a JSON object ({}): {}",
                excerpt(&error.to_string(), 200),
                excerpt(json, 500)
            ))
        })
    }

    /// Takes out one argument. One that is missing counts as `null`, so an `Option` is optional.
    ///
    /// # Errors
    ///
    /// If it is missing or is not a `T`; the message tells the model what to correct.
    pub fn take<T: Argument>(&mut self, name: &str) -> Result<T, ToolError> {
        let Some(mut value) = self.0.remove(name) else {
            return T::deserialize(Value::Null).map_err(|_| missing(name));
        };
        if let Ok(argument) = T::deserialize(&value) {
            return Ok(argument);
        }
        make_integers(&mut value);
        serde_path_to_error::deserialize(value).map_err(|error| {
            let place = match error.path().iter().next() {
                Some(_) => format!(" at `{}`", error.path()),
                None => String::new(),
            };
            // serde quotes a wrong string in full, and says what it expected after it.
            let why = format!("{place}: {}", in_plain_words(error.inner().to_string()));
            ToolError::new(format_args!("the argument `{name}` is wrong{}", keep_ends(&why, 500)))
        })
    }

    /// Refuses arguments other than the `known` ones, so that a misspelt one is not ignored.
    ///
    /// # Errors
    ///
    /// If there is another; the message lists the known ones.
    pub fn expect_only(&self, known: &[&str]) -> Result<(), ToolError> {
        let Some(unknown) = self.0.keys().find(|name| !known.contains(&name.as_str())) else {
            return Ok(());
        };
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        let unknown = excerpt(unknown, 100);
        Err(ToolError::new(format_args!(
            "there is no argument `{unknown}`; the tool takes: {known}"
        )))
    }

    /// The arguments that have not been taken.
    pub fn into_json(self) -> Map<String, Value> {
        self.0
    }
}

pub(crate) fn missing(name: &str) -> ToolError {
    ToolError::new(format_args!("the required argument `{name}` is missing"))
}

/// Parses arguments as leniently as [`Arguments::take`] does.
pub(crate) fn parse<T: serde::de::DeserializeOwned>(arguments: &Value) -> Result<T, String> {
    lossless::parse(arguments).or_else(|_| {
        let mut arguments = arguments.clone();
        make_integers(&mut arguments);
        lossless::parse(&arguments)
    })
}

/// Turns each `2.0` into `2`. JSON Schema counts both as integers, and serde only the second.
fn make_integers(value: &mut Value) {
    /// Below this, every whole number has a float of its own.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => {
            for item in items {
                make_integers(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                make_integers(field);
            }
        }
        _ => {
            if let Some(whole) = value.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < EXACT) {
                *value = (whole as i64).into();
            }
        }
    }
}

/// Replaces the name of a Rust number type, which the schema does not show, in serde's message.
fn in_plain_words(message: String) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message };
    let expected = match expected {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "u128" | "usize" => "a whole number, 0 or more",
        "i8" => "a whole number from -128 to 127",
        "i16" => "a whole number from -32768 to 32767",
        "i32" => "a whole number from -2147483648 to 2147483647",
        "i64" | "i128" | "isize" => "a whole number",
        "f32" | "f64" => "a number",
        other => other,
    };
    format!("{found}, expected {expected}")
}

impl From<Map<String, Value>> for Arguments {
    fn from(object: Map<String, Value>) -> Self {
        Self(object)
    }
}
