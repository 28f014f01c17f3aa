use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        sandbox: zeitlich_ui_tests::Basic::new(),
    }
}

fn main() {
    let _ = Coder;
}
