//! Which skills each agent reads, and whose resources each sandbox holds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::registered::AgentType;
use crate::agent::Definition;
use crate::skill::{ReadSkill, Skills};
use crate::tool::{AnyTool, Tool, ToolSpec};

type MadeTool = (ToolSpec, Arc<dyn AnyTool>);

/// The skills that a builder has collected.
pub(super) struct GivenSkills<'a>(pub(super) &'a [(AgentType, Skills)]);

impl GivenSkills<'_> {
    /// `ReadSkill`, if the agent has skills.
    pub(super) fn tool(&self, agent: &Definition) -> Result<Option<MadeTool>, String> {
        let has_sandbox = agent.outline.sandbox.is_some();
        let tool = ReadSkill { skills: self.of(agent)?, has_sandbox };
        Ok((!tool.skills.is_empty()).then(|| (tool.spec(), Arc::new(tool) as _)))
    }

    /// The skills of an agent, and of the other agents that work in its sandbox or in a fork of it.
    pub(super) fn in_sandbox_of(&self, owner: &Definition) -> Result<Skills, String> {
        let (mut shared, mut seen, mut waiting) = (Skills::default(), BTreeSet::new(), Vec::new());
        let mut visit = |agent: &Definition, waiting: &mut Vec<fn() -> Definition>| {
            if !seen.insert(agent.declared_as) {
                return Ok(());
            }
            let children = agent.subagents.iter();
            let heirs = children.filter(|it| it.outline.inherits() || it.outline.from_parent);
            waiting.extend(heirs.chain(agent.hand_overs).map(|heir| heir.definition));
            shared.share_with(&self.of(agent)?).map_err(|error| {
                let (agent, owner) = (agent.outline.label, owner.outline.label);
                format!("`{agent}` gets its files from `{owner}`, and between them {error}")
            })
        };
        visit(owner, &mut waiting)?;
        while let Some(heir) = waiting.pop() {
            visit(&heir(), &mut waiting)?;
        }
        Ok(shared)
    }

    fn of(&self, agent: &Definition) -> Result<Skills, String> {
        let label = agent.outline.label;
        let declared = agent.skills.as_ref().map(|load| load()).transpose();
        let mut all =
            declared.map_err(|error| format!("in `{label}`, {error}"))?.unwrap_or_default();
        for (_, skills) in self.0.iter().filter(|(owner, _)| owner.is(agent)) {
            all.extend(skills).map_err(|error| format!("in `{label}`, {error}"))?;
        }
        Ok(all)
    }
}
