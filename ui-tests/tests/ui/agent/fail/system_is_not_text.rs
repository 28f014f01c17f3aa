use zeitlich::prelude::*;

agent! {
    Coder {
        system: 42,
    }
}

fn main() {
    let _ = Coder;
}
