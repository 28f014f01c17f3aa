use zeitlich::prelude::*;

fn prompt(run: &RunContext) -> String {
    format!("You are {}.", run.agent())
}

agent! {
    Coder {
        system: prompt,
    }
}

fn main() {
    let _ = Coder;
}
