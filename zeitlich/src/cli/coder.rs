//! The built-in coding agent.

use super::settings::Settings;
use crate::agent::DeclaredAgent;
use crate::sandbox::{Local, ShellKind, Workspace};
use crate::tool::builtin::{
    AskUserQuestion, Bash, FileEdit, FileMultiEdit, FileRead, FileWrite, Glob, Grep, TaskCreate,
    TaskGet, TaskList, TaskUpdate,
};
use crate::{Runtime, RuntimeBuilder, agent};

agent! {
    /// Works in a sandbox that stays with its thread, and that can be forked at any turn.
    pub(super) Coder {
        system: include_str!("coder.md"),
        tools: [FileRead, FileWrite, FileEdit, FileMultiEdit, Glob, Grep, Bash,
                AskUserQuestion, TaskCreate, TaskGet, TaskList, TaskUpdate],
        sandbox: Local { mode: continue, shutdown: keep, checkpoint: every_turn },
    }
}

agent! {
    /// Works in the directory that `--workspace` names.
    WorkspaceCoder {
        system: include_str!("coder.md"),
        tools: [FileRead, FileWrite, FileEdit, FileMultiEdit, Glob, Grep, Bash,
                AskUserQuestion, TaskCreate, TaskGet, TaskList, TaskUpdate],
        sandbox: Workspace,
    }
}

pub(super) fn builder(local: Local, settings: &Settings) -> RuntimeBuilder {
    let workspace = Workspace::new(settings.workspace.as_deref().unwrap_or("."));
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
