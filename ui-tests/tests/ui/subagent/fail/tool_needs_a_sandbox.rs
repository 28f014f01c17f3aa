use zeitlich::prelude::*;
use zeitlich_ui_tests::run_tests;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        tools: [run_tests],
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
