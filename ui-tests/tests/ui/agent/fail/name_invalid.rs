use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        name: "my coder",
    }
}

fn main() {
    let _ = Coder;
}
