use std::any::TypeId;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::code::Code;
use super::output::OutputFormat;
use super::prompt::System;
use super::{Budget, Compaction, DeclaredAgent, Outline};
use crate::hook::{AnyHooks, HookResult, Hooks};
use crate::skill::{SkillError, Skills};
use crate::tool::CallContext;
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
    pub(crate) subagents: &'static [AgentEntry],
    pub(crate) hand_overs: &'static [AgentEntry],
    system: System,
    /// The paragraphs that follow it.
    instructions: String,
    pub(crate) skills: Option<Box<LoadSkills>>,
    pub(crate) model: ModelName,
    pub(crate) max_turns: u32,
    pub(crate) timeout: Duration,
    pub(crate) output: Option<OutputFormat>,
    pub(crate) hooks: Vec<Arc<dyn AnyHooks>>,
    pub(crate) budget: Budget,
    pub(crate) compaction: Compaction,
    /// Set for a workflow, which has no model.
    pub(crate) code: Option<Code>,
}

type LoadSkills = dyn Fn() -> Result<Skills, SkillError> + Send + Sync;

/// What an agent's `skills` can be.
#[diagnostic::on_unimplemented(
    message = "`skills` takes `Skills`, not `{Self}`",
    label = "this does not give a set of skills",
    note = "write `Skills::load(\"directory\")` or `Skills::new([...])`, without `?`"
)]
pub trait IntoSkills {
    /// The skills, or why they cannot be had.
    fn into_skills(self) -> Result<Skills, SkillError>;
}

#[diagnostic::do_not_recommend]
impl IntoSkills for Skills {
    fn into_skills(self) -> Result<Skills, SkillError> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl IntoSkills for Result<Skills, SkillError> {
    fn into_skills(self) -> Self {
        self
    }
}

/// The name that an agent's model is registered under. The default one has none.
pub(crate) enum ModelName {
    Fixed(Option<String>),
    Computed(Box<dyn Fn(&RunContext) -> String + Send + Sync>),
}

impl Definition {
    /// The definition of `A`, with the defaults for all that is not in its outline.
    pub fn of<A: DeclaredAgent>() -> Self {
        Self {
            declared_as: TypeId::of::<A>(),
            outline: A::OUTLINE,
            subagents: A::SUBAGENTS,
            hand_overs: A::HAND_OVERS,
            system: System::Fixed(String::new()),
            instructions: String::new(),
            skills: None,
            model: ModelName::Fixed(None),
            max_turns: 50,
            timeout: Duration::from_secs(3600),
            output: None,
            hooks: Vec::new(),
            budget: Budget::new(),
            compaction: Compaction::WHEN_FULL,
            code: None,
        }
    }

    /// Has code take the place of a model.
    #[must_use]
    pub fn code(self, code: Code) -> Self {
        Self { output: Some((code.output)()), code: Some(code), ..self }
    }

    /// Sets the system prompt.
    #[must_use]
    pub fn system(self, system: System) -> Self {
        Self { system, ..self }
    }

    /// Gives it skills, which are loaded when a runtime is built.
    #[must_use]
    pub fn skills<S: IntoSkills>(self, load: impl Fn() -> S + Send + Sync + 'static) -> Self {
        Self { skills: Some(Box::new(move || load().into_skills())), ..self }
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
        Self { output: Some(OutputFormat::of::<T>()), ..self }
    }

    /// Adds a paragraph to its system prompt.
    pub(crate) fn instructed(mut self, text: &str) -> Self {
        self.instructions = format!("{}\n\n{text}", self.instructions);
        self
    }

    /// Adds the paragraphs that tell of its `input` and its `output`, which come last.
    pub(crate) fn with_schemas(mut self) -> Self {
        if let Some(input) = self.outline.input {
            let schema = (input.schema)();
            self = self
                .instructed(&format!("Your task comes as JSON that fits this schema:\n{schema}"));
        }
        let Some(OutputFormat { schema, .. }) = &self.output else { return self };
        let text = format!(
            "When you are done, reply with nothing but JSON that fits this schema:\n{schema}"
        );
        self.instructed(&text)
    }

    /// The system prompt as the model gets it.
    pub(crate) async fn system_prompt(&self, call: &CallContext) -> HookResult<Cow<'_, str>> {
        Ok(match &self.system {
            System::Fixed(prompt) if self.instructions.is_empty() => prompt.into(),
            System::Fixed(prompt) => (prompt.clone() + &self.instructions).into(),
            System::Computed(prompt) => (prompt(call.run())? + &self.instructions).into(),
            System::Awaited(prompt) => (prompt(call).await? + &self.instructions).into(),
        })
    }

    /// The same, if it can be had without awaiting or failing.
    pub(crate) fn plain_system_prompt(&self, run: &RunContext) -> Option<String> {
        match &self.system {
            System::Fixed(prompt) => Some(prompt.clone() + &self.instructions),
            System::Computed(prompt) => Some(prompt(run).ok()? + &self.instructions),
            System::Awaited(_) => None,
        }
    }

    /// Its subagents, and the agents that it may hand over to.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &'static AgentEntry> + use<> {
        self.subagents.iter().chain(self.hand_overs)
    }
}

impl fmt::Debug for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Definition").field("outline", &self.outline).finish_non_exhaustive()
    }
}

/// An entry of `subagents: [...]` or of `hands_over_to: [...]`.
#[derive(Clone, Copy, Debug)]
pub struct AgentEntry {
    /// In the role that the list gives it.
    pub(crate) outline: Outline,
    pub(crate) definition: fn() -> Definition,
}
