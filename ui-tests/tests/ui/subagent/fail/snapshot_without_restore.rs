use zeitlich::prelude::*;
use zeitlich_ui_tests::SnapshotOnly;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        sandbox: SnapshotOnly { continuation: snapshot },
    }
}

agent! {
    Coder {
        system: "You write code.",
        subagents: [Tester],
    }
}

fn main() {}
