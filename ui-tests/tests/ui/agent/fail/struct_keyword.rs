use zeitlich::prelude::*;

agent! {
    pub struct Coder {
        system: "You write code.",
    }
}

fn main() {
    let _ = Coder;
}
