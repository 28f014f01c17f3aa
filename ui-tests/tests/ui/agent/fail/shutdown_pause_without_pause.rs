use zeitlich::prelude::*;
use zeitlich_ui_tests::ForkOnly;

agent! {
    Coder {
        system: "You write code.",
        sandbox: ForkOnly { mode: fork, shutdown: pause },
    }
}

fn main() {
    let _ = Coder;
}
