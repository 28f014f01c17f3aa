use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        sandbox: Lab { shutdown: pause },
    }
}

fn main() {
    let _ = Coder;
}
