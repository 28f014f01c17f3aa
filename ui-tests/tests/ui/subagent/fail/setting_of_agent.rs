use zeitlich::prelude::*;
use zeitlich_ui_tests::Complete;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        sandbox: Complete { mode: fork },
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
