use zeitlich::prelude::*;
use zeitlich_ui_tests::Complete;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Complete { mode: inherit, checkpoint: latest },
    }
}

fn main() {
    let _ = Coder;
}
