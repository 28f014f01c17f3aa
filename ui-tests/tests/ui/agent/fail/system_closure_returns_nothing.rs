use zeitlich::prelude::*;

agent! {
    Coder {
        system: |run| { format!("You are {}.", run.agent()); },
    }
}

fn main() {
    let _ = Coder;
}
