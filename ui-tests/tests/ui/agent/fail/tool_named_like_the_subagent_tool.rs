use zeitlich::prelude::*;

/// Hands a task on.
#[tool(name = "Subagent")]
fn delegate() {}

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
    }
}

agent! {
    Coder {
        system: "You write code.",
        tools: [delegate],
        subagents: [Tester],
    }
}

fn main() {
    let _ = Coder;
}
