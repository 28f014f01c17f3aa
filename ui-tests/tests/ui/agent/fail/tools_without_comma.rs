use zeitlich::prelude::*;
use zeitlich_ui_tests::search;

agent! {
    Coder {
        system: "You write code.",
        tools: [search zeitlich_ui_tests::read_file],
    }
}

fn main() {
    let _ = Coder;
}
