use zeitlich::prelude::*;
use zeitlich_ui_tests::Basic;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Basic { mode: fork },
    }
}

fn main() {
    let _ = Coder;
}
