//! Parents and children that fit each other.

use zeitlich::prelude::*;
use zeitlich_ui_tests::{Basic, ForkOnly, run_tests};

type Alias = ForkOnly;

subagent! {
    /// Fits any parent that can run commands.
    Sharer { system: "", sandbox: inherit, tools: [run_tests] }

    /// Names its parent's provider by an alias.
    Forker { system: "", sandbox: Alias { source: inherit, continuation: fork } }

    /// Has another provider than its parent.
    Loner { system: "", sandbox: Basic, subagents: [Sharer] }

    /// Calls itself.
    Splitter { system: "", subagents: [Splitter], thread: fork, from_parent: true }

    /// Calls one that calls it.
    Ping { system: "", subagents: [Pong] }

    #[doc = concat!("Calls one that ", "calls it.")]
    Pong { system: "", subagents: [Ping, #[cfg(false)] Missing] }
}

agent! {
    Lead { system: "", sandbox: ForkOnly, subagents: [Sharer, Forker, Loner, Splitter, Ping] }
    WithoutSandbox { system: "", subagents: [Loner] }
}
