use zeitlich::prelude::*;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        thread: continue,
        from_parent: true,
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
