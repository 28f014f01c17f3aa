//! Adapting a tool's schema to a service, or saying why that cannot be done.

mod closed;
mod inlined;
mod loops;
mod output;
mod references;
mod walk;

use std::borrow::Cow;

use serde_json::{Map, Value, json};

pub(crate) use self::loops::loosen_loops;
pub(super) use self::output::for_output;
pub(crate) use self::references::set_apart;
pub(crate) use self::walk::mend;
use crate::model::{ModelError, ModelErrorKind};
use crate::util::json::too_deep;
use crate::util::text::excerpt;

/// The form in which a client sends the schemas of tools, for a server that takes only some.
///
/// A schema that has no such form is refused, with the tool and the field named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchemaStyle {
    /// With only the changes that the client's own service needs.
    #[default]
    Plain,
    /// With every `$ref` written out in place. A recursive type is refused.
    Inlined,
    /// With every object closed and every field required, which OpenAI's clients send as `strict`.
    /// A map, a tuple and a value of any type are refused.
    Closed,
}

/// What one service changes in a schema. It copies the schema only if it has to.
pub(crate) type Rules = fn(&mut Cow<'_, Value>) -> Result<(), SchemaError>;

/// What is wrong with a schema, and the fix.
pub(crate) struct SchemaError {
    /// The way to the field, from the inside out.
    way: Vec<String>,
    problem: String,
}

impl SchemaError {
    fn new(problem: impl Into<String>) -> Self {
        Self { way: Vec::new(), problem: problem.into() }
    }

    fn within(mut self, field: Option<&str>) -> Self {
        self.way.extend(field.map(str::to_owned));
        self
    }

    pub(super) fn explain(mut self, service: &str, tool: &str) -> ModelError {
        self.way.reverse();
        let place = match self.way.join(".") {
            field if field.is_empty() => "its schema".to_owned(),
            field => format!("its field `{}`", excerpt(&field, 200)),
        };
        let message = format!("{service} cannot take the tool `{tool}`: {place} {}", self.problem);
        ModelError::new(ModelErrorKind::Rejected, message)
    }
}

pub(super) fn adapt(
    schema: &Value,
    style: SchemaStyle,
    rules: Rules,
) -> Result<Cow<'_, Value>, SchemaError> {
    if let Some(problem) = too_deep(schema) {
        return Err(SchemaError::new(problem));
    }
    let mut schema = as_object(references::open_top(schema)?)?;
    match style {
        SchemaStyle::Plain => {}
        SchemaStyle::Inlined => inlined::inline(&mut schema)?,
        SchemaStyle::Closed => closed::close(schema.to_mut())?,
    }
    rules(&mut schema)?;
    Ok(schema)
}

/// With the top level that all services demand: an object with `properties`.
fn as_object(schema: Cow<'_, Value>) -> Result<Cow<'_, Value>, SchemaError> {
    let refuse = |fault: &str| {
        Err(SchemaError::new(format!(
            "{fault}; make it an object, with each argument under `properties`"
        )))
    };
    let Some(object) = schema.as_object() else { return refuse("is not a JSON object") };
    let combinators = ["oneOf", "anyOf", "allOf", "enum", "not"];
    if let Some(keyword) = combinators.into_iter().find(|keyword| object.contains_key(*keyword)) {
        return refuse(&format!("has `{keyword}` at its top level"));
    }
    match object.get("type") {
        Some(kind) if kind != "object" => refuse(&format!("has the `type` {kind}")),
        Some(_) if object.contains_key("properties") => Ok(schema),
        _ => {
            let mut object = object.clone();
            object.insert("type".to_owned(), "object".into());
            object.entry("properties").or_insert_with(|| json!({}));
            Ok(Cow::Owned(object.into()))
        }
    }
}

/// Claude takes only plain names for a tool's own arguments, whoever serves it.
pub(crate) fn plain_argument_names(schema: &mut Cow<'_, Value>) -> Result<(), SchemaError> {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let mut names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    names.find(|name| !is_plain(name)).map_or(Ok(()), |name| {
        let problem = "needs a name of 1 to 64 ASCII letters, digits, `_`, `.` and `-`; rename it";
        Err(SchemaError::new(problem).within(Some(name)))
    })
}

/// OpenAI and Gemini refuse an array without `items`, which is what a tuple is.
pub(crate) fn arrays_with_items(schema: &mut Cow<'_, Value>) -> Result<(), SchemaError> {
    mend(
        schema,
        |node| has_type(node, "array") && !node.get("items").is_some_and(Value::is_object),
        |node| {
            // Older drafts list a tuple's members under `items`.
            if let Some(members @ Value::Array(_)) = node.insert("items".to_owned(), json!({})) {
                node.insert("prefixItems".to_owned(), members);
            }
            Ok(())
        },
    )
}

fn has_type(node: &Map<String, Value>, wanted: &str) -> bool {
    match node.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().any(|kind| kind == wanted),
        kind => kind.is_some_and(|kind| kind == wanted),
    }
}
