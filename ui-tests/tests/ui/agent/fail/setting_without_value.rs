use zeitlich::prelude::*;
use zeitlich_ui_tests::Complete;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Complete { checkpoint },
    }
}

fn main() {
    let _ = Coder;
}
