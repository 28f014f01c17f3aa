use zeitlich::prelude::*;
use zeitlich_ui_tests::Complete;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Complete { shutdown: keep_until_parent_close },
    }
}

fn main() {
    let _ = Coder;
}
