use zeitlich::prelude::*;

subagent! {
    Tester {
        system: "You run tests.",
        description: "Runs the tests.",
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
