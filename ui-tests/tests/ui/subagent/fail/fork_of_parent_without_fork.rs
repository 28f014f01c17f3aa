use zeitlich::prelude::*;
use zeitlich_ui_tests::Pausing;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        sandbox: Pausing { source: inherit, continuation: fork },
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
        sandbox: Pausing,
    }
}

fn main() {}
