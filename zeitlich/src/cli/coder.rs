//! The built-in coding agent.

use super::settings::Settings;
use crate::agent::DeclaredAgent;
use crate::sandbox::{Local, ShellKind, Workspace};
use crate::tool::builtin;
use crate::{Runtime, RuntimeBuilder};

/// Declares the agent for one kind of sandbox.
macro_rules! coder {
    ($(#[doc = $doc:tt])* $name:ident on $($sandbox:tt)*) => {
        crate::agent! {
            $(#[doc = $doc])*
            pub(super) $name {
                system: include_str!("coder.md"),
                tools: [
                    builtin::FileRead, builtin::FileWrite, builtin::FileEdit, builtin::FileMultiEdit,
                    builtin::Glob, builtin::Grep, builtin::Bash,
                    builtin::JobRead, builtin::JobWait, builtin::JobStop, builtin::AskUserQuestion,
                    builtin::TaskCreate, builtin::TaskGet, builtin::TaskList, builtin::TaskUpdate,
                ],
                hooks: [super::instructions::ProjectInstructions],
                sandbox: $($sandbox)*,
            }
        }
    };
}

pub(super) use coder;

coder! {
    /// Works in a sandbox that stays with its thread, and that can be forked at any turn.
    Coder on Local { mode: continue, shutdown: keep, checkpoint: every_turn }
}

coder! {
    /// Works in the directory that `--workspace` names.
    WorkspaceCoder on Workspace
}

pub(super) fn builder(local: Local, workspace: Workspace, settings: &Settings) -> RuntimeBuilder {
    super::hosted::add(Runtime::builder(), settings.sandbox.as_ref())
        .agent::<Coder>()
        .agent::<WorkspaceCoder>()
        .provider(local.shell(settings.shell.unwrap_or(ShellKind::Virtual)))
        .provider(workspace.shell(settings.shell.unwrap_or(ShellKind::Isolated)))
}

pub(super) fn name(settings: &Settings) -> &'static str {
    match (&settings.workspace, &settings.sandbox) {
        (Some(_), _) => WorkspaceCoder::OUTLINE.name,
        (None, Some(choice)) => choice.agent,
        (None, None) => Coder::OUTLINE.name,
    }
}
