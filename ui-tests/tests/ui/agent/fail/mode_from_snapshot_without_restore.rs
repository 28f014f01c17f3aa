use zeitlich::prelude::*;
use zeitlich_ui_tests::SnapshotOnly;

agent! {
    Coder {
        system: "You write code.",
        sandbox: SnapshotOnly { mode: from_snapshot, shutdown: snapshot },
    }
}

fn main() {
    let _ = Coder;
}
