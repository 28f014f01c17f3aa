use std::sync::Arc;

use super::rules::{self, Contradiction, Rule};
use super::{SandboxSettings, Source, ThreadMode};
use crate::sandbox::{ProviderInfo, ProviderOrSlot};
use crate::tool::declared::DeclaredTool;
use crate::tool::state::FitsState;
use crate::tool::{AgentState, AnyTool, Needs, ToolSpec};

/// The part of an agent or a subagent that is known at compile time.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    pub(crate) is_subagent: bool,
    /// The struct's name, for messages.
    pub(crate) label: &'static str,
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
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

    /// Sets the stored name.
    #[must_use]
    pub const fn name(self, name: &'static str) -> Self {
        Self { name, ..self }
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

    /// Checks that `S` can be its state. Each [`ToolEntry`] checks that it fits the tool.
    #[must_use]
    pub const fn state<S: AgentState>(self) -> Self {
        self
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

    /// `agent` or `subagent`.
    pub(crate) const fn kind(&self) -> &'static str {
        if self.is_subagent { "subagent" } else { "agent" }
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
    pub(crate) needs: Needs,
    pub(crate) make: fn() -> (ToolSpec, Arc<dyn AnyTool>),
}

impl ToolEntry {
    /// The tool `T`, in an agent whose state is an `S`.
    pub const fn of<T, S>() -> Self
    where
        T: DeclaredTool,
        T::State: FitsState<S>,
    {
        let make = || {
            let tool = T::default();
            (tool.spec(), Arc::new(tool) as Arc<dyn AnyTool>)
        };
        Self { name: T::NAME, needs: T::NEEDS, make }
    }
}

/// A tool that an agent whose state is an `S` can list.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool",
    label = "not declared with `#[tool]`",
    note = "`tools: [...]` takes functions under `#[tool]`; a subagent goes in `subagents: [...]`"
)]
pub trait ToolFor<S> {
    /// Its entry in the agent's `tools`.
    const ENTRY: ToolEntry;
}

impl<T: DeclaredTool<State: FitsState<S>>, S> ToolFor<S> for T {
    const ENTRY: ToolEntry = ToolEntry::of::<T, S>();
}
