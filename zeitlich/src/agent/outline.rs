use std::sync::Arc;

use super::input::InputType;
use super::rules::{self, Contradiction, Rule};
use super::{AgentInput, Mode, SandboxSettings, Source, ThreadMode};
use crate::sandbox::{ProviderInfo, ProviderOrSlot};
use crate::tool::declared::DeclaredTool;
use crate::tool::run_context::{ContextType, FitsContext};
use crate::tool::state::FitsState;
use crate::tool::state_type::{FormerState, StateType};
use crate::tool::{AgentContext, AgentState, AnyTool, Needs, ToolSpec};

/// The part of an agent or a subagent that is known at compile time.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    pub(crate) is_subagent: bool,
    /// Whether it is an agent's outline in the role of a subagent.
    pub(crate) is_also_agent: bool,
    pub(crate) is_workflow: bool,
    /// The struct's name, for messages.
    pub(crate) label: &'static str,
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) former_names: &'static [&'static str],
    pub(crate) state: Option<StateType>,
    pub(crate) state_name: Option<&'static str>,
    pub(crate) context: Option<ContextType>,
    pub(crate) input: Option<InputType>,
    pub(crate) sandbox: Option<SandboxChoice>,
    pub(crate) tools: &'static [ToolEntry],
    pub(crate) thread: ThreadMode,
    pub(crate) from_parent: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SandboxChoice {
    /// None for `sandbox: inherit`.
    pub(crate) provider: Option<NamedProvider>,
    pub(crate) settings: SandboxSettings,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NamedProvider {
    /// The type as the user spelt it.
    pub(crate) label: &'static str,
    pub(crate) info: ProviderInfo,
}

impl Outline {
    /// An agent with no tools and no sandbox, declared as the struct `label`.
    pub const fn agent(label: &'static str, description: &'static str) -> Self {
        Self {
            is_subagent: false,
            is_also_agent: false,
            is_workflow: false,
            former_names: &[],
            state: None,
            state_name: None,
            context: None,
            input: None,
            label,
            name: label,
            description,
            sandbox: None,
            tools: &[],
            thread: ThreadMode::New,
            from_parent: false,
        }
    }

    /// The same for a subagent, whose parent's model reads the description.
    pub const fn subagent(label: &'static str, description: &'static str) -> Self {
        Self { is_subagent: true, ..Self::agent(label, description) }
    }

    /// Makes it a workflow's.
    #[must_use]
    pub const fn workflow(self) -> Self {
        Self { is_workflow: true, ..self }
    }

    /// Sets the stored name.
    #[must_use]
    pub const fn name(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Sets the names under which earlier builds stored it.
    #[must_use]
    pub const fn former_names(self, former_names: &'static [&'static str]) -> Self {
        Self { former_names, ..self }
    }

    /// Gives it sandboxes of the provider `P`, which the user spelt `label`.
    #[must_use]
    pub const fn sandbox<P: ProviderOrSlot>(
        self,
        label: &'static str,
        settings: SandboxSettings,
    ) -> Self {
        let provider = Some(NamedProvider { label, info: ProviderInfo::of::<P>() });
        Self { sandbox: Some(SandboxChoice { provider, settings }), ..self }
    }

    /// Has a subagent share its parent's sandbox, whatever the provider.
    #[must_use]
    pub const fn inherit_sandbox(self) -> Self {
        let settings = SandboxSettings::new().source(Source::Inherit);
        Self { sandbox: Some(SandboxChoice { provider: None, settings }), ..self }
    }

    /// Sets its tools.
    #[must_use]
    pub const fn tools(self, tools: &'static [ToolEntry]) -> Self {
        Self { tools, ..self }
    }

    /// Sets its state, with the shapes that this had. Each [`ToolEntry`] checks that it fits the tool.
    #[must_use]
    pub const fn state<S: AgentState>(self, former: &'static [FormerState]) -> Self {
        let mut state = StateType::of::<S>();
        state.former = former;
        Self { state: Some(state), ..self }
    }

    /// Sets the name under which its state is stored.
    #[must_use]
    pub const fn state_name(self, name: &'static str) -> Self {
        Self { state_name: Some(name), ..self }
    }

    /// Sets what each of its runs must be started with.
    #[must_use]
    pub const fn context<C: AgentContext>(self) -> Self {
        Self { context: Some(ContextType::of::<C>()), ..self }
    }

    /// Sets the type of its prompt.
    #[must_use]
    pub const fn input<I: AgentInput>(self) -> Self {
        Self { input: Some(InputType::of::<I>()), ..self }
    }

    /// Sets whether a subagent's thread can go on.
    #[must_use]
    pub const fn thread(self, thread: ThreadMode) -> Self {
        Self { thread, ..self }
    }

    /// Sets whether a subagent's new thread starts as a copy of its parent's.
    #[must_use]
    pub const fn from_parent(self, from_parent: bool) -> Self {
        Self { from_parent, ..self }
    }

    /// As a subagent, an agent has a new sandbox in each call, or with `mode: inherit` its parent's.
    pub(crate) const fn as_subagent(mut self) -> Self {
        if let Some(SandboxChoice { settings, .. }) = &mut self.sandbox
            && matches!(settings.mode.take(), Some(Mode::Inherit))
        {
            settings.source = Some(Source::Inherit);
        }
        Self { is_also_agent: self.is_also_agent || !self.is_subagent, is_subagent: true, ..self }
    }

    /// Its name, and then its former ones.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.former_names.iter().copied())
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    /// `agent`, `subagent` or `workflow`.
    pub(crate) const fn kind(&self) -> &'static str {
        match self {
            Self { is_workflow: true, .. } => "workflow",
            Self { is_subagent: true, .. } => "subagent",
            _ => "agent",
        }
    }

    pub(crate) const fn thread_goes_on(&self) -> bool {
        !matches!(self.thread, ThreadMode::New)
    }

    pub(crate) const fn provider(&self) -> Option<NamedProvider> {
        match self.sandbox {
            Some(choice) => choice.provider,
            None => None,
        }
    }

    /// Whether it starts from its parent's sandbox.
    pub(crate) const fn inherits(&self) -> bool {
        matches!(self.sandbox, Some(choice) if matches!(choice.settings.source, Some(Source::Inherit)))
    }

    /// What the rule table says about its sandbox, if it has one.
    pub(crate) const fn rule(&self) -> Option<Result<Rule, Contradiction>> {
        let Some(SandboxChoice { settings, .. }) = self.sandbox else { return None };
        Some(if self.is_subagent {
            rules::subagent(settings, self.thread_goes_on())
        } else {
            rules::agent(settings)
        })
    }
}

/// An entry of `tools: [...]`.
#[derive(Clone, Copy, Debug)]
pub struct ToolEntry {
    pub(crate) name: &'static str,
    pub(super) checksum: u32,
    pub(crate) needs: Needs,
    pub(crate) make: fn() -> (ToolSpec, Arc<dyn AnyTool>),
}

/// A tool that an agent whose state is an `S`, and whose context a `C`, can list.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool",
    label = "not declared with `#[tool]`",
    note = "`tools: [...]` takes functions under `#[tool]`; a subagent or a workflow goes in `subagents: [...]`"
)]
pub trait ToolFor<S, C> {
    /// Its entry in the agent's `tools`.
    const ENTRY: ToolEntry;
}

impl<T: DeclaredTool<State: FitsState<S>, Context: FitsContext<C>>, S, C> ToolFor<S, C> for T {
    const ENTRY: ToolEntry = ToolEntry {
        name: T::NAME,
        checksum: super::near::checksum(T::NAME),
        needs: T::NEEDS,
        make: || {
            let tool = T::default();
            (tool.spec(), Arc::new(tool))
        },
    };
}
