use zeitlich::prelude::*;
use zeitlich_ui_tests::search;

agent! {
    Coder {
        system: "You write code.",
        tool: [search],
    }
}

fn main() {
    let _ = Coder;
}
