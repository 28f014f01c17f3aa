use std::any::Any;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::ToolError;
use crate::types::message::{Content, Document, Media};
use crate::types::{Usage, message};

/// The most text that a result holds. Of a longer one the middle is cut out.
pub(crate) const MAX_TEXT_BYTES: usize = 50_000;
/// The most that the library's own tools show, which leaves room for their notes.
pub(crate) const MAX_OUTPUT: usize = MAX_TEXT_BYTES - 10_000;

/// What a tool gives back. Return this, rather than a plain value, for images, documents or usage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolOutput {
    pub(crate) content: Vec<Content>,
    pub(crate) usage: Usage,
    pub(crate) data: Option<Value>,
    pub(crate) ends_run: bool,
    /// The agent that the conversation goes to.
    pub(crate) hands_over: Option<&'static str>,
    pub(crate) shape: Shape,
}

/// What the text of an output stands for. It plays no part in comparing two.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Shape {
    #[default]
    Text,
    Json,
    Nothing,
}

impl PartialEq for Shape {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl ToolOutput {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Content::Text(text.into())], ..Self::default() }
    }

    /// A value as JSON, which is how an agent with an `output` [ends its run](Self::ending_run).
    ///
    /// # Errors
    ///
    /// If the value cannot be written as JSON.
    pub fn json(value: &impl Serialize) -> Result<Self, serde_json::Error> {
        serde_json::to_string(value).map(Self::text)
    }

    /// A PNG, JPEG, GIF or WebP picture.
    pub fn image(image: Media) -> Self {
        Self::default().with_image(image)
    }

    /// Adds a picture.
    #[must_use]
    pub fn with_image(mut self, image: Media) -> Self {
        self.content.push(Content::Image(image));
        self
    }

    /// A PDF or a text file.
    pub fn document(document: Document) -> Self {
        Self::default().with_document(document)
    }

    /// Adds a document.
    #[must_use]
    pub fn with_document(mut self, document: Document) -> Self {
        self.content.push(Content::Document(document));
        self
    }

    /// Adds tokens that the tool itself spent to the run's usage.
    #[must_use]
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.usage += usage;
        self
    }

    /// Adds a value for hooks, which the model does not see.
    #[must_use]
    pub fn with_data(self, data: impl Into<Value>) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    /// Completes the run with this as its answer, once the reply's other calls are done.
    ///
    /// If the agent has an `output`, the text must be JSON of that type, or the run fails.
    #[must_use]
    pub fn ending_run(self) -> Self {
        Self { ends_run: true, ..self }
    }

    /// What [`with_data`](Self::with_data) added, or else the value that the tool returned.
    ///
    /// # Errors
    ///
    /// If that is not a `T`.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        match &self.data {
            Some(data) => T::deserialize(data),
            // A string is the one value that is not shown as JSON.
            None => serde_json::from_str(&self.to_text())
                .or_else(|_| T::deserialize(Value::from(self.to_text()))),
        }
    }

    /// What the model will see.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// Marks its text as the JSON of a value.
    pub(crate) fn of_json(self) -> Self {
        Self { shape: Shape::Json, ..self }
    }

    /// The JSON of the value, as a workflow reads it.
    pub(crate) fn to_json(&self) -> String {
        match self.shape {
            Shape::Text => Value::from(self.to_text()).to_string(),
            Shape::Json => self.to_text(),
            Shape::Nothing => Value::Null.to_string(),
        }
    }

    /// The text that the model will see, without images and documents.
    pub fn to_text(&self) -> String {
        message::text_of(&self.content)
    }
}

/// Inside another value, such as an `Option`, it is its [text](ToolOutput::to_text) alone.
impl Serialize for ToolOutput {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_text())
    }
}

/// What a tool function can return: anything that serialises.
///
/// The model reads a string as it is, `()` as "done", and any other value as JSON.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "the model cannot be shown this",
    note = "return a `String`, a `ToolOutput`, or a type with `#[derive(Serialize)]`"
)]
pub trait ToolValue {
    /// The value as the model reads it.
    fn shown(self) -> Result<ToolOutput, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + 'static> ToolValue for T {
    fn shown(mut self) -> Result<ToolOutput, ToolError> {
        let value: &mut dyn Any = &mut self;
        if let Some(output) = value.downcast_mut::<ToolOutput>() {
            return Ok(std::mem::take(output));
        }
        if let Some(text) = value.downcast_mut::<String>() {
            return Ok(ToolOutput::text(std::mem::take(text)));
        }
        if value.is::<()>() {
            return Ok(ToolOutput {
                shape: Shape::Nothing,
                ..ToolOutput::text("done").with_data(())
            });
        }
        let json = serde_json::to_string(&self)?;
        Ok(match serde_json::from_str::<String>(&json) {
            Ok(text) => ToolOutput::text(text),
            Err(_) => ToolOutput::text(json).of_json(),
        })
    }
}

/// What a tool function can fail with: anything that displays.
#[diagnostic::on_unimplemented(
    message = "a tool cannot fail with `{Self}`",
    label = "the model cannot be shown this error",
    note = "implement `Display` for it, or return `ToolError`"
)]
pub trait ToolFailure {
    /// The error as the model reads it.
    fn into_error(self) -> ToolError;
}

#[diagnostic::do_not_recommend]
impl<E: Display + 'static> ToolFailure for E {
    fn into_error(self) -> ToolError {
        let own = (&self as &dyn Any).downcast_ref::<ToolError>().cloned();
        // The alternate form makes report types, such as anyhow's, show their causes.
        own.unwrap_or_else(|| ToolError::new(format_args!("{self:#}")))
    }
}

/// What a tool function returned, which may or may not be a `Result`.
///
/// [`#[tool]`](macro@crate::tool) calls `into_output` on it. For a `Result` that is the inherent
/// method, and for anything else the one of [`NotAResult`].
#[derive(Debug)]
pub struct Returned<T>(pub T);

impl<T, E> Returned<Result<T, E>> {
    /// The value or the error, as the model reads it.
    pub fn into_output(self) -> Result<ToolOutput, ToolError>
    where
        T: ToolValue,
        E: ToolFailure,
    {
        self.0.map_err(E::into_error)?.shown()
    }
}

impl<T> Returned<T> {
    /// Whether the arguments of a `by_caller` tool pass.
    pub fn into_check(self) -> Result<ToolOutput, ToolError>
    where
        T: Checked,
    {
        self.0.into_check()
    }
}

/// What the function of a `by_caller` tool can return.
#[diagnostic::on_unimplemented(
    message = "a `by_caller` tool cannot return `{Self}`",
    label = "no model would read this, since the caller gives the result",
    note = "only check the arguments: return nothing, or `Result<(), ToolError>`"
)]
pub trait Checked {
    /// Whether the arguments pass.
    fn into_check(self) -> Result<ToolOutput, ToolError>;
}

#[diagnostic::do_not_recommend]
impl Checked for () {
    fn into_check(self) -> Result<ToolOutput, ToolError> {
        self.shown()
    }
}

#[diagnostic::do_not_recommend]
impl<E: ToolFailure> Checked for Result<(), E> {
    fn into_check(self) -> Result<ToolOutput, ToolError> {
        Returned(self).into_output()
    }
}

/// The `into_output` of a [`Returned`] value that cannot fail.
pub trait NotAResult<T> {
    /// The value as the model reads it.
    fn into_output(self) -> Result<ToolOutput, ToolError>
    where
        T: ToolValue;
}

impl<T> NotAResult<T> for Returned<T> {
    fn into_output(self) -> Result<ToolOutput, ToolError>
    where
        T: ToolValue,
    {
        self.0.shown()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_inside_another_value_shows_only_its_text() {
        let output = ToolOutput::text("seen").with_data("unseen");
        assert_eq!(Some(output).shown().unwrap(), ToolOutput::text("seen"));
    }
}
