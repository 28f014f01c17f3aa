use zeitlich::prelude::*;
use zeitlich_ui_tests::Complete;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Complete { mode: Mode::FromSnapshot },
    }
}

fn main() {
    let _ = Coder;
}
