use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        tools: zeitlich_ui_tests::search, zeitlich_ui_tests::read_file,
    }
}

fn main() {
    let _ = Coder;
}
