use zeitlich::prelude::*;
use zeitlich_ui_tests::Complete;

subagent! {
    /// Runs the tests.
    Tester {
        system: "You run tests.",
        sandbox: Complete { source: inherit, init: once },
    }
}

fn main() {}
