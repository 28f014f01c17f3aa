//! Giving one run the tools that its request brought.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::registered::{Registered, Registry, WITHDRAW_TOOL};
use crate::agent::{check, subagent_tool};
use crate::store::RunRecord;
use crate::tool::{AnyTool, CallerTool, Tool};

/// No model service takes more.
const MAX_TOOLS: usize = 128;

impl Registry {
    /// Adds the tools that the run's request brought.
    pub(crate) fn with_tools_of(self: Arc<Self>, run: &RunRecord) -> Arc<Self> {
        self.with_caller_tools(&run.session.plan().agent, &run.input.caller_tools)
    }

    /// Gives `tools` to the agent, and to those that it hands over to.
    fn with_caller_tools(self: Arc<Self>, agent: &str, tools: &[CallerTool]) -> Arc<Self> {
        if tools.is_empty() {
            return self;
        }
        let mut registry = Self::clone(&self);
        for speaker in self.speakers_of(agent) {
            // A deploy may have taken a name since. The caller must not get to answer that tool's calls.
            let own = speaker.specs.iter().cloned().zip(speaker.tools.iter().cloned());
            let own = own.filter(|(spec, _)| !tools.iter().any(|it| spec.is_called(&it.name)));
            let added =
                tools.iter().map(|it| (it.spec(), Arc::new(it.clone()) as Arc<dyn AnyTool>));
            let (mut specs, tools): (Vec<_>, _) = own.chain(added).unzip();
            specs.extend_from_slice(&speaker.specs[speaker.tools.len()..]);
            let with_tools = Registered { specs, tools, ..speaker.clone() };
            registry.agents.insert(speaker.definition.outline.name, Arc::new(with_tools));
        }
        Arc::new(registry)
    }

    /// Says why the agent cannot have `tools`, if it cannot.
    pub(crate) fn check_caller_tools(
        self: &Arc<Self>,
        agent: &str,
        tools: &[CallerTool],
    ) -> Result<(), String> {
        if tools.len() > MAX_TOOLS {
            return Err(format!("a request can bring {MAX_TOOLS} tools; send fewer"));
        }
        let (speakers, mut names) =
            (self.speakers_of(agent), BTreeSet::from([subagent_tool::NAME, WITHDRAW_TOOL]));
        for CallerTool { name, schema, .. } in tools {
            if let Some(mistake) = check::name(name) {
                return Err(mistake.to_string());
            }
            if !names.insert(name)
                || speakers.iter().any(|it| it.tool(name).is_some() || it.subagent(name).is_some())
            {
                return Err(format!(
                    "the agent has a tool `{name}` already; give the request's another name"
                ));
            }
            if let Some(why) = crate::util::json::too_deep(schema) {
                return Err(format!("the schema of the tool `{name}` {why}"));
            }
            if schema["type"] != "object" {
                return Err(format!(
                    "the schema of the tool `{name}` needs `\"type\": \"object\"`"
                ));
            }
        }
        if tools.is_empty() || self.is_client || self.check_configured().is_err() {
            return Ok(());
        }
        Arc::clone(self)
            .with_caller_tools(agent, tools)
            .check_fixed_models(agent)
            .map_err(|why| why.to_string())
    }
}
