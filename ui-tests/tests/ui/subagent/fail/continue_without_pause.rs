use zeitlich::prelude::*;
use zeitlich_ui_tests::Basic;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        sandbox: Basic { continuation: continue },
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
