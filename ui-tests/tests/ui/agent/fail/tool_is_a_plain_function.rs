use zeitlich::prelude::*;

async fn deploy() {}

agent! {
    Coder {
        system: "You write code.",
        tools: [deploy],
    }
}

fn main() {
    let _ = Coder;
}
