use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::{Argument, Arguments, Borrows, Needs, ToolError};

/// What a model is told about a tool, and how the library treats it.
#[derive(Clone, Debug)]
pub struct ToolSpec {
    name: String,
    description: String,
    schema: Value,
    pub(crate) idempotent: bool,
    pub(crate) needs_approval: bool,
    pub(crate) by_caller: bool,
    pub(crate) deadline: Option<Duration>,
    pub(crate) timeout: Duration,
    pub(crate) needs: Needs,
    pub(crate) borrows: Borrows,
    pub(crate) former_names: Vec<String>,
    /// The schema of its result, where that is known.
    pub(crate) returns: Option<fn() -> Value>,
    typed: Option<TypedCheck>,
}

/// Parses arguments into the types of a tool function, and does nothing else.
#[derive(Clone)]
struct TypedCheck(Arc<dyn Fn(Arguments) -> Result<(), ToolError> + Send + Sync>);

impl fmt::Debug for TypedCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TypedCheck")
    }
}

// It holds only function pointers.
impl std::panic::RefUnwindSafe for TypedCheck {}
impl std::panic::UnwindSafe for TypedCheck {}

impl ToolSpec {
    /// A tool whose arguments fit `schema`: a [`Schema`], or the JSON schema of an object.
    ///
    /// The name must match `[A-Za-z_][A-Za-z0-9_-]{0,63}`, which every model service accepts.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: impl Into<Value>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            schema: schema.into(),
            idempotent: false,
            needs_approval: false,
            by_caller: false,
            deadline: None,
            timeout: Duration::from_secs(600),
            needs: Needs::NOTHING,
            borrows: Borrows::new(),
            former_names: Vec::new(),
            returns: None,
            typed: None,
        }
    }

    /// Lets a call that a crash interrupted run again, with the same idempotency key.
    ///
    /// Without this the model is told that the call's outcome is unknown.
    #[must_use]
    pub fn idempotent(self) -> Self {
        Self { idempotent: true, ..self }
    }

    /// Has every call wait for [approval](crate::Runtime::approve).
    #[must_use]
    pub fn approval(self) -> Self {
        Self { needs_approval: true, ..self }
    }

    /// Leaves the work to the application. The tool only checks the arguments; the call then waits
    /// for the [answer](crate::Runtime::answer) that is its result.
    #[must_use]
    pub fn by_caller(self) -> Self {
        Self { by_caller: true, ..self }
    }

    /// Denies a call that has waited this long for its approval or its answer.
    #[must_use]
    pub fn deadline(self, wait: Duration) -> Self {
        Self { deadline: Some(wait), ..self }
    }

    /// Sets how long a call may take. Ten minutes unless set.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Adds to what the tool needs of the sandbox and the state.
    #[must_use]
    pub fn needs(self, needs: Needs) -> Self {
        Self { needs: self.needs.and(needs), ..self }
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn renamed(self, name: String) -> Self {
        Self { name, ..self }
    }

    /// Sets the names that it had in earlier builds, so that stored calls of those still reach it.
    #[must_use]
    pub fn former_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { former_names: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Set by [`#[tool]`](macro@crate::tool).
    #[doc(hidden)]
    #[must_use]
    pub fn __returns(self, returns: Option<fn() -> Value>) -> Self {
        Self { returns, ..self }
    }

    pub(super) fn checked_by(
        self,
        check: impl Fn(Arguments) -> Result<(), ToolError> + Send + Sync + 'static,
    ) -> Self {
        Self { typed: Some(TypedCheck(Arc::new(check))), ..self }
    }

    /// Whether [`check`](Self::check) is the tool's own, and so sure.
    pub(crate) fn is_typed(&self) -> bool {
        self.typed.is_some()
    }

    /// Why the tool would refuse these arguments. Without its types, only their names are checked.
    pub(crate) fn check(&self, arguments: &Value) -> Result<(), ToolError> {
        let Value::Object(given) = arguments else {
            return Err(ToolError::new("the arguments are not a JSON object"));
        };
        let arguments = Arguments::from(given.clone());
        if let Some(TypedCheck(check)) = &self.typed {
            // The call itself reports a `Deserialize` that panics.
            return catch_unwind(AssertUnwindSafe(|| check(arguments))).unwrap_or(Ok(()));
        }
        if let Some(known) = self.schema["properties"].as_object()
            && self.schema["additionalProperties"] == false
        {
            arguments.expect_only(&Vec::from_iter(known.keys().map(String::as_str)))?;
        }
        let mut required =
            self.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        required
            .find(|name| !given.contains_key(*name))
            .map_or(Ok(()), |name| Err(super::arguments::missing(name)))
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.name == name || self.former_names.iter().any(|former| former == name)
    }

    /// The name that the model calls.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the model is told that the tool does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON schema of its arguments.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// Whether an interrupted call runs again.
    pub fn is_idempotent(&self) -> bool {
        self.idempotent
    }
}

/// Builds the JSON schema of a tool's arguments.
///
/// Nested types are written out in place. Only a recursive one is a reference into `$defs`.
pub struct Schema {
    generator: SchemaGenerator,
    properties: Map<String, Value>,
    required: Vec<Value>,
}

impl Schema {
    /// A schema without arguments.
    pub fn new() -> Self {
        Self {
            generator: settings().into_generator(),
            properties: Map::new(),
            required: Vec::new(),
        }
    }

    /// Adds an argument, which is required unless `null` is a valid `T`.
    #[must_use]
    pub fn argument<T: Argument>(mut self, name: &str, description: &str) -> Self {
        let mut schema = self.generator.subschema_for::<T>();
        let object = schema.ensure_object();
        if !description.is_empty() {
            object.insert("description".to_owned(), description.into());
        }
        self.properties.insert(name.to_owned(), schema.into());
        if T::deserialize(Value::Null).is_err() {
            self.required.push(name.into());
        }
        self
    }

    /// Adds an optional argument that has one of several types.
    pub(crate) fn one_of(
        mut self,
        name: &str,
        description: &str,
        types: impl Iterator<Item = SubSchema>,
    ) -> Self {
        let mut schemas: Vec<Value> = Vec::new();
        for schema in types.map(|schema| schema(&mut self.generator).into()) {
            if !schemas.contains(&schema) {
                schemas.push(schema);
            }
        }
        let mut schema = match <[Value; 1]>::try_from(schemas) {
            Ok([only @ Value::Object(_)]) => only,
            Ok(any) => json!({"anyOf": any}),
            Err(several) => json!({"anyOf": several}),
        };
        schema["description"] = description.into();
        self.properties.insert(name.to_owned(), schema);
        self
    }
}

pub(crate) type SubSchema = fn(&mut SchemaGenerator) -> schemars::Schema;

impl Default for Schema {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Schema> for Value {
    fn from(mut schema: Schema) -> Self {
        let mut object = json!({
            "type": "object",
            "properties": schema.properties,
            "required": schema.required,
            "additionalProperties": false,
        });
        let definitions = schema.generator.take_definitions(true);
        if !definitions.is_empty() {
            object["$defs"] = definitions.into();
        }
        object
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.properties).finish()
    }
}

fn settings() -> SchemaSettings {
    SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    })
}

/// The schema of a whole value, such as an agent's output.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    settings().into_generator().into_root_schema_for::<T>().into()
}

/// The same for a value as it is written, where that differs from how it is read.
pub(super) fn schema_of_written<T: JsonSchema>() -> Value {
    settings().for_serialize().into_generator().into_root_schema_for::<T>().into()
}
