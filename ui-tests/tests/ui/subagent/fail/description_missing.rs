use zeitlich::prelude::*;

subagent! {
    Tester {
        system: "You run tests.",
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
