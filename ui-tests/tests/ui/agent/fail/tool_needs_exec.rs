use zeitlich::prelude::*;
use zeitlich_ui_tests::{FilesOnly, read_file, run_tests};

agent! {
    Coder {
        system: "You write code.",
        tools: [read_file, run_tests],
        sandbox: FilesOnly,
    }
}

fn main() {
    let _ = Coder;
}
