use zeitlich::prelude::*;
use zeitlich_ui_tests::Basic;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        tools: [Basic],
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

agent! {
    Reviewer {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
