use zeitlich::prelude::*;

agent! {
    Coder {
        system: You write code,
    }
}

fn main() {
    let _ = Coder;
}
