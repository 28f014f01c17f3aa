use zeitlich::prelude::*;
use zeitlich_ui_tests::{read_file, run_tests, search};

agent! {
    Coder {
        system: "You write code.",
        tools: [search, read_file, run_tests],
    }
}

fn main() {
    let _ = Coder;
}
