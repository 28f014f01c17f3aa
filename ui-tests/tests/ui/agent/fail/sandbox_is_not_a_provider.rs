use zeitlich::prelude::*;
use zeitlich_ui_tests::run_tests;

struct Lab;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Lab { shutdown: pause },
        tools: [run_tests],
    }
}

fn main() {
    let _ = Coder;
}
