use std::any::{TypeId, type_name};
use std::fmt;
use std::time::Duration;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::{Argument, Needs};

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
    pub(crate) resources: Vec<(TypeId, &'static str)>,
}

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
            resources: Vec::new(),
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

    pub(super) fn resource<T: 'static>(mut self) -> Self {
        self.resources.push((TypeId::of::<T>(), type_name::<T>()));
        self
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
        Self { generator: generator(), properties: Map::new(), required: Vec::new() }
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
}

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

fn generator() -> SchemaGenerator {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator()
}

/// The schema of a whole value, such as an agent's output.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    generator().into_root_schema_for::<T>().into()
}
