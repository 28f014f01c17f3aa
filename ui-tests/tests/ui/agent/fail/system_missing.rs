use zeitlich::prelude::*;
use zeitlich_ui_tests::search;

agent! {
    Coder {
        tools: [search],
    }
}

fn main() {
    let _ = Coder;
}
