use zeitlich::prelude::*;
use zeitlich_ui_tests::Basic;

agent! {
    Coder {
        system: "You write code.",
        max_trns: 10,
        sandbox: Basic { shutdown: kep },
    }
}

fn main() {
    let _ = Coder;
}
