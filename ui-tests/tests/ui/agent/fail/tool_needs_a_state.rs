use zeitlich::prelude::*;
use zeitlich_ui_tests::search;

/// Takes a note.
#[tool]
fn note(_notes: &mut State<Vec<String>>) {}

agent! {
    Coder {
        system: "You write code.",
        tools: [search, note],
    }
}

fn main() {
    let _ = Coder;
}
