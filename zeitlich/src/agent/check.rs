//! The checks that the macros have the compiler run.
//!
//! Each returns the [`Mistake`] that it finds, and the expansion has [`refuse`] report it at the
//! token to change. The runtime's builder uses the same checks for what is only known at start-up.

use super::near::{is_slip_of, same};
use super::outline::NamedProvider;
use super::rules::Rule;
use super::{AgentEntry, Mistake, Outline, Setting, ThreadMode, hand_over, subagent_tool};
use crate::sandbox::Features;
use crate::tool::Needs;
use crate::types::message::valid::is_name;

/// Fails the evaluation of a constant if a check found a mistake.
///
/// # Panics
///
/// With the mistake, which the compiler shows as an error at the call.
#[track_caller]
pub const fn refuse(found: Option<Mistake>) {
    if let Some(mistake) = found {
        panic!("{}", mistake.as_str());
    }
}

/// Checks the name of a tool, an agent or a provider, which services and activities will carry.
pub const fn name(name: &str) -> Option<Mistake> {
    if is_name(name) {
        return None;
    }
    Some(Mistake::new(&[
        "`",
        name,
        "` is not a valid name\n",
        "help: use up to 64 ASCII letters, digits, `_` and `-`, and start with a letter or `_`",
    ]))
}

/// Checks the sandbox block against the rule table, if `setting` is the first one at fault.
pub const fn setting(agent: &Outline, setting: Setting) -> Option<Mistake> {
    match (agent.rule(), agent.provider()) {
        (Some(Err(wrong)), _) if wrong.setting as u8 == setting as u8 => {
            let mut mistake = about(agent);
            mistake.push(&[" cannot have this `", setting.key(), "`\n", wrong.problem]);
            mistake.push(&["\nhelp: ", wrong.help]);
            Some(mistake)
        }
        (Some(Ok(rule)), Some(provider)) => unmet_needs(agent, &rule, provider, setting),
        _ => None,
    }
}

const fn unmet_needs(
    agent: &Outline,
    rule: &Rule,
    provider: NamedProvider,
    setting: Setting,
) -> Option<Mistake> {
    let lacking = rule.capabilities().without(provider.info.capabilities);
    if lacking.is_empty() {
        return None;
    }
    let mut mistake = about(agent);
    mistake.push(&[" cannot run on `", provider.label, "`, which lacks: "]);
    mistake.push_capabilities(lacking);
    let mut needs = rule.needs.as_slice();
    let mut help = Mistake::new(&[]);
    while let [need, rest @ ..] = needs {
        needs = rest;
        let Some(need) = need else { continue };
        if provider.info.capabilities.contains(need.capabilities) {
            continue;
        }
        let first = help.as_str().is_empty();
        if first && need.setting as u8 != setting as u8 {
            return None;
        }
        mistake.push(&["\n", need.reason]);
        help.push(&[if first { "\nhelp: " } else { ",\n      and " }, need.instead]);
    }
    mistake.push(&[help.as_str(), ",\n      or use a provider that has: "]);
    mistake.push_capabilities(lacking);
    Some(mistake)
}

/// Checks `from_parent` against `thread`.
pub const fn from_parent(agent: &Outline) -> Option<Mistake> {
    if !agent.from_parent || matches!(agent.thread, ThreadMode::Fork) {
        return None;
    }
    let mut mistake = about(agent);
    mistake.push(&[
        " cannot have `from_parent`\n",
        "`from_parent` starts a call in a copy of the parent's thread, which only `thread: fork` does\n",
        "help: write `thread: fork`, or remove `from_parent`",
    ]);
    Some(mistake)
}

/// Checks the entry of `tools: [...]` at this index.
pub const fn tool(agent: &Outline, subagents: &[AgentEntry], index: usize) -> Option<Mistake> {
    let (mut earlier, [tool, ..]) = agent.tools.split_at(index) else { return None };
    let mut taken = !subagents.is_empty() && same(tool.name, subagent_tool::NAME);
    while let [other, rest @ ..] = earlier {
        taken |= other.checksum == tool.checksum && same(other.name, tool.name);
        earlier = rest;
    }
    if taken {
        return Some(twice(agent, "tool", tool.name));
    }
    tool_needs(agent, agent.provider(), tool.name, tool.needs)
}

/// Checks a tool against the sandbox that its agent has, or inherits, from `provider`.
pub(crate) const fn tool_needs(
    agent: &Outline,
    provider: Option<NamedProvider>,
    tool: &str,
    needs: Needs,
) -> Option<Mistake> {
    if needs.has_sandbox() && agent.sandbox.is_none() {
        let mut mistake = about(agent);
        mistake.push(&[" has no sandbox, and its tool `", tool, "` needs one\n"]);
        mistake.push(&[match agent {
            Outline { is_workflow: true, .. } => {
                "help: add a provider, as in `#[workflow(sandbox = Local)]`"
            }
            Outline { is_subagent: true, .. } => {
                "help: add a provider, as in `sandbox: Local`, or `sandbox: inherit`"
            }
            _ => "help: add a provider, as in `sandbox: Local`",
        }]);
        return Some(mistake);
    }
    let Some(provider) = provider else { return None };
    let lacking = needs.features.without(provider.info.features);
    let (feature, purpose) = match lacking {
        Features::NONE => return None,
        _ if lacking.contains(Features::EXEC) => ("exec", "` runs commands"),
        _ if lacking.contains(Features::FILES) => ("files", "` works with files"),
        _ if lacking.contains(Features::JOBS) => ("jobs", "` works with background commands"),
        _ => ("persistent", "` needs a sandbox that outlives the process"),
    };
    let mut mistake = about(agent);
    mistake.push(&[" cannot run on `", provider.label, "`, whose `features` lack: ", feature]);
    mistake.push(&["\nits tool `", tool, purpose]);
    mistake.push(&["\nhelp: remove the tool, or use a provider that has this feature"]);
    Some(mistake)
}

/// Checks the entry of `subagents: [...]` at this index.
pub const fn subagent(parent: &Outline, subagents: &[AgentEntry], index: usize) -> Option<Mistake> {
    let (mut earlier, [child, ..]) = subagents.split_at(index) else { return None };
    while let [other, rest @ ..] = earlier {
        if same(other.outline.name, child.outline.name) {
            return Some(twice(parent, "subagent", child.outline.name));
        }
        earlier = rest;
    }
    if parent.is_workflow && child.outline.from_parent {
        let mut mistake = about(parent);
        mistake.push(&[" cannot call `", child.outline.label, "`, which has `from_parent`\n"]);
        mistake.push(&["help: a workflow has no conversation to copy; remove `from_parent`"]);
        return Some(mistake);
    }
    let may_lack_description = child.outline.is_also_agent || child.outline.is_workflow;
    if child.outline.description.is_empty() && may_lack_description && !parent.is_workflow {
        let mut mistake = about(&child.outline);
        mistake.push(&[" does not say what it is for\n"]);
        mistake.push(&[
            "help: give it a doc comment; the parent's model reads it to know when to call",
        ]);
        return Some(mistake);
    }
    inheritance(parent, parent.provider(), &child.outline)
}

/// Checks the entry of `hands_over_to: [...]` at this index.
pub const fn hand_over(from: &Outline, entries: &[AgentEntry], index: usize) -> Option<Mistake> {
    let (mut earlier, [AgentEntry { outline: to, .. }, ..]) = entries.split_at(index) else {
        return None;
    };
    while let [other, rest @ ..] = earlier {
        if same(other.outline.name, to.name) {
            return Some(twice(from, "hand-over", to.name));
        }
        earlier = rest;
    }
    let mut mistake = about(from);
    mistake.push(&[" cannot hand over to `", to.label, "`"]);
    match (from.provider(), to.provider()) {
        _ if same(from.name, to.name) => {
            mistake.push(&[", which is itself\nhelp: remove this entry"])
        }
        _ if has_tool(from, hand_over::NAME) => {
            mistake.push(&[", since it has a tool named `", hand_over::NAME, "`\n"]);
            mistake
                .push(&["help: a hand-over goes through a tool of that name; give yours another"]);
        }
        _ if to.input.is_some() => {
            mistake.push(&[", which has an `input`\n"]);
            mistake
                .push(&["help: a hand-over passes only the conversation; list it in `subagents`"]);
        }
        (Some(own), Some(needed)) if same(own.info.id, needed.info.id) => return None,
        (_, None) => return None,
        (own, Some(needed)) => {
            mistake.push(&[", which runs on `", needed.label, "`\n"]);
            mistake.push(&["a run keeps its sandbox, and `", from.label]);
            match own {
                Some(own) => mistake.push(&["` runs on `", own.label, "`\n"]),
                None => mistake.push(&["` has none\n"]),
            }
            mistake.push(&["help: write `sandbox: ", needed.label, "` in both"]);
        }
    }
    Some(mistake)
}

/// Checks the name in a `for_tool`. One that is like none may be of a tool that is added at run time.
pub const fn hooked(agent: &Outline, subagents: &[AgentEntry], typed: &str) -> Option<Mistake> {
    let (mut at, mut meant) = (0, None);
    while at < agent.tools.len() + subagents.len() {
        let name = match at.checked_sub(agent.tools.len()) {
            Some(subagent) => subagents[subagent].outline.name,
            None => agent.tools[at].name,
        };
        if same(name, typed) {
            return None;
        }
        if meant.is_none() && is_slip_of(typed, name) {
            meant = Some(name);
        }
        at += 1;
    }
    let Some(meant) = meant else { return None };
    let mut mistake = about(agent);
    mistake.push(&[" has no tool or subagent `", typed, "`\nhelp: did you mean `", meant, "`?\n"]);
    mistake.push(&[
        "note: give the hooks of a tool that is added at run time to the builder's `hooks`",
    ]);
    Some(mistake)
}

const fn has_tool(agent: &Outline, name: &str) -> bool {
    let mut tools = agent.tools;
    while let [tool, rest @ ..] = tools {
        if same(tool.name, name) {
            return true;
        }
        tools = rest;
    }
    false
}

/// Checks that `child` can start from the sandbox that `parent` has, or inherits, from `provider`.
pub(crate) const fn inheritance(
    parent: &Outline,
    provider: Option<NamedProvider>,
    child: &Outline,
) -> Option<Mistake> {
    if !child.inherits() {
        return None;
    }
    if parent.sandbox.is_none() {
        let mut mistake = about(child);
        mistake.push(&[" inherits a sandbox, but `", parent.label, "` has none\n"]);
        mistake.push(&["help: give `", parent.label, "` a `sandbox`, or `", child.label]);
        mistake.push(&["` one of its own"]);
        return Some(mistake);
    }
    // Below `sandbox: inherit`, only the builder knows the provider.
    let Some(provider) = provider else { return None };
    if let Some(wanted) = child.provider() {
        if same(wanted.info.id, provider.info.id) {
            return None;
        }
        let mut mistake = about(child);
        mistake.push(&[" inherits a sandbox of `", wanted.label, "`, but `", parent.label]);
        mistake.push(&["` runs on `", provider.label, "`\n"]);
        mistake.push(&["help: name one provider in both, or write `sandbox: inherit` in `"]);
        mistake.push(&[child.label, "`"]);
        return Some(mistake);
    }
    let mut tools = child.tools;
    while let [tool, rest @ ..] = tools {
        if let Some(mut mistake) = tool_needs(child, Some(provider), tool.name, tool.needs) {
            mistake.push(&[
                "\nnote: `",
                child.label,
                "` inherits the sandbox of `",
                parent.label,
                "`",
            ]);
            return Some(mistake);
        }
        tools = rest;
    }
    None
}

pub(crate) const fn twice(agent: &Outline, what: &str, name: &str) -> Mistake {
    let mut mistake = about(agent);
    mistake.push(&[" has two ", what, "s named `", name, "`\n"]);
    mistake.push(&[if same(name, subagent_tool::NAME) && same(what, "tool") {
        "help: its subagents are called through a tool of that name; give yours another"
    } else {
        "help: remove one, or give it another `name`"
    }]);
    mistake
}

const fn about(agent: &Outline) -> Mistake {
    Mistake::new(&[agent.kind(), " `", agent.label, "`"])
}
