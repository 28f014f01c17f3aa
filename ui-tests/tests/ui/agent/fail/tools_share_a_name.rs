use zeitlich::prelude::*;
use zeitlich_ui_tests::search;

/// Finds a page.
#[tool(name = "search")]
fn find() {}

agent! {
    Coder {
        system: "You write code.",
        tools: [search, find],
    }
}

fn main() {
    let _ = Coder;
}
