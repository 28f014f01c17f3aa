use zeitlich::prelude::*;

agent! {
    Coder<P> {
        system: "You write code.",
    }
}

fn main() {
    let _ = Coder;
}
