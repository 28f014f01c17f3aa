use std::any::TypeId;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Budget, Compaction, DeclaredAgent, Outline, Subagent};
use crate::hook::{AnyHooks, Hooks};
use crate::tool::schema_of;
use crate::types::RunContext;

/// A type that can be an agent's `output`: any that has `Deserialize` and `JsonSchema`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an agent's output",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "add `#[derive(Deserialize, JsonSchema)]` to the type"
)]
pub trait AgentOutput: DeserializeOwned + JsonSchema {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> AgentOutput for T {}

/// Everything that an agent or a subagent declares.
pub struct Definition {
    pub(crate) declared_as: TypeId,
    pub(crate) outline: Outline,
    pub(crate) subagents: &'static [SubagentEntry],
    system: System,
    pub(crate) model: ModelName,
    pub(crate) max_turns: u32,
    pub(crate) timeout: Duration,
    pub(crate) output: Option<OutputFormat>,
    pub(crate) hooks: Vec<Arc<dyn AnyHooks>>,
    pub(crate) budget: Budget,
    pub(crate) compaction: Compaction,
}

enum System {
    Fixed(String),
    Computed(Box<dyn Fn(&RunContext) -> String + Send + Sync>),
}

/// The name that an agent's model is registered under. The default one has none.
pub(crate) enum ModelName {
    Fixed(Option<String>),
    Computed(Box<dyn Fn(&RunContext) -> String + Send + Sync>),
}

pub(crate) struct OutputFormat {
    pub(crate) schema: Value,
    /// Says why some JSON is not an output.
    pub(crate) check: fn(&Value) -> Result<(), String>,
}

impl Definition {
    /// The definition of `A`, with the defaults for all that is not in its outline.
    pub fn of<A: DeclaredAgent>() -> Self {
        Self {
            declared_as: TypeId::of::<A>(),
            outline: A::OUTLINE,
            subagents: A::SUBAGENTS,
            system: System::Fixed(String::new()),
            model: ModelName::Fixed(None),
            max_turns: 50,
            timeout: Duration::from_secs(3600),
            output: None,
            hooks: Vec::new(),
            budget: Budget::new(),
            compaction: Compaction::WHEN_FULL,
        }
    }

    /// Sets the system prompt.
    #[must_use]
    pub fn system(self, prompt: impl Into<String>) -> Self {
        Self { system: System::Fixed(prompt.into()), ..self }
    }

    /// Computes the system prompt from the run, before each request.
    #[must_use]
    pub fn system_with<T: Into<String>>(
        self,
        prompt: impl Fn(&RunContext) -> T + Send + Sync + 'static,
    ) -> Self {
        Self { system: System::Computed(Box::new(move |run| prompt(run).into())), ..self }
    }

    /// Uses the model that is registered under this name, not the runtime's default.
    #[must_use]
    pub fn model(self, name: &str) -> Self {
        Self { model: ModelName::Fixed(Some(name.to_owned())), ..self }
    }

    /// Computes that name from the run, before each request. An empty one means the default.
    #[must_use]
    pub fn model_with<T: Into<String>>(
        self,
        name: impl Fn(&RunContext) -> T + Send + Sync + 'static,
    ) -> Self {
        Self { model: ModelName::Computed(Box::new(move |run| name(run).into())), ..self }
    }

    /// Sets how often one run may call the model.
    #[must_use]
    pub fn max_turns(self, max_turns: u32) -> Self {
        Self { max_turns, ..self }
    }

    /// Sets how long a subagent may work on one call.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Adds a set of hooks.
    #[must_use]
    pub fn hooks(mut self, hooks: impl Hooks) -> Self {
        self.hooks.push(Arc::new(hooks));
        self
    }

    /// Sets what a run and its subagents may spend.
    #[must_use]
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Has older messages summarised before the thread outgrows the model.
    #[must_use]
    pub fn compaction(self, compaction: Compaction) -> Self {
        Self { compaction, ..self }
    }

    /// Has the model answer with a `T`.
    #[must_use]
    pub fn output<T: AgentOutput>(self) -> Self {
        let check = |json: &Value| {
            serde_path_to_error::deserialize::<_, T>(json).map(drop).map_err(|why| why.to_string())
        };
        Self { output: Some(OutputFormat { schema: schema_of::<T>(), check }), ..self }
    }

    /// Adds a paragraph to its system prompt.
    #[cfg(feature = "mcp")]
    pub(crate) fn instructed(mut self, text: String) -> Self {
        self.system = match self.system {
            System::Fixed(prompt) => System::Fixed(format!("{prompt}\n\n{text}")),
            System::Computed(prompt) => {
                System::Computed(Box::new(move |run| format!("{}\n\n{text}", prompt(run))))
            }
        };
        self
    }

    /// The system prompt as the model gets it.
    pub(crate) fn system_prompt(&self, run: &RunContext) -> Cow<'_, str> {
        let prompt = match &self.system {
            System::Fixed(prompt) => Cow::Borrowed(prompt.as_str()),
            System::Computed(prompt) => Cow::Owned(prompt(run)),
        };
        let Some(OutputFormat { schema, .. }) = &self.output else { return prompt };
        Cow::Owned(format!(
            "{prompt}\n\nWhen you are done, reply with nothing but JSON that fits this schema:\n{schema}"
        ))
    }
}

impl fmt::Debug for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Definition").field("outline", &self.outline).finish_non_exhaustive()
    }
}

/// An entry of `subagents: [...]`.
#[derive(Clone, Copy, Debug)]
pub struct SubagentEntry {
    pub(crate) outline: Outline,
    pub(crate) definition: fn() -> Definition,
}

impl SubagentEntry {
    /// The subagent `S`.
    pub const fn of<S: Subagent>() -> Self {
        Self { outline: S::OUTLINE, definition: S::definition }
    }
}
