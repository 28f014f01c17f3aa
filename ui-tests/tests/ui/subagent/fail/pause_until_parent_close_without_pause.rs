use zeitlich::prelude::*;
use zeitlich_ui_tests::ForkOnly;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        sandbox: ForkOnly { shutdown: pause_until_parent_close },
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
