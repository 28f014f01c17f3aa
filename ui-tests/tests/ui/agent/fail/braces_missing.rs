use zeitlich::prelude::*;

agent! {
    pub Coder;
}

fn main() {
    let _ = Coder;
}
