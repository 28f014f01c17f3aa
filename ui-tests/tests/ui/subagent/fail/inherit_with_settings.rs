use zeitlich::prelude::*;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        sandbox: inherit { continuation: fork },
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
