use zeitlich::prelude::*;

agent! {
    Coder {
        system: "You write code.",
        tools: [deploy],
    }
}

fn main() {
    let _ = Coder;
}
