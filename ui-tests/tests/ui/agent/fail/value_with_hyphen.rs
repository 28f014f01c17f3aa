use zeitlich::prelude::*;
use zeitlich_ui_tests::Complete;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Complete { mode: from-snapshot },
    }
}

fn main() {
    let _ = Coder;
}
