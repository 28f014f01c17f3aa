use zeitlich::prelude::*;
use zeitlich_ui_tests::{FilesOnly, run_tests};

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        tools: [run_tests],
        sandbox: inherit,
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
        sandbox: FilesOnly,
    }
}

fn main() {}
