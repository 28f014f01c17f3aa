use zeitlich::prelude::*;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
    }
}

agent! {
    Coder {
        system: "You write code.",
        tools: [Tester],
    }
}

fn main() {
    let _ = Coder;
}
