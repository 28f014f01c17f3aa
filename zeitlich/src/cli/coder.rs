//! The built-in coding agent.

use crate::sandbox::{Local, Workspace};
use crate::tool::builtin;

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

        impl $name {
            /// The name under which its runs are stored.
            pub(super) const NAME: &str = stringify!($name);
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
