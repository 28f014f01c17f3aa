use zeitlich::prelude::*;
use zeitlich_ui_tests::SnapshotOnly;

agent! {
    Coder {
        system: "You write code.",
        sandbox: SnapshotOnly { checkpoint: every_turn },
    }
}

fn main() {
    let _ = Coder;
}
