use zeitlich::prelude::*;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        thread: fork,
        from_parent: yes,
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
