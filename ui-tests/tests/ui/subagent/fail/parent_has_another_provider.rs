use zeitlich::prelude::*;
use zeitlich_ui_tests::{Basic, Complete};

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        sandbox: Complete { source: inherit },
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
        sandbox: Basic,
    }
}

fn main() {}
