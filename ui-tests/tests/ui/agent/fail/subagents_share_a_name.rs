use zeitlich::prelude::*;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
    }
}

subagent! {
    /// Runs the tests.
    Checker {
        system: "You run tests.",
        name: "Tester",
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester, Checker],
    }
}

fn main() {
    let _ = Coder;
}
