use zeitlich::prelude::*;
use zeitlich_ui_tests::Pausing;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Pausing { shutdown: snapshot },
    }
}

fn main() {
    let _ = Coder;
}
