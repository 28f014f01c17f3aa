use serde::{Deserialize, Serialize};
use zeitlich::prelude::*;

#[derive(Serialize, Deserialize)]
struct Till;

#[tool]
fn pay(_till: &mut State<Till>) {}

#[tool]
fn count(_till: &State<Till>) {}

agent! {
    Support {
        system: "You help.",
        tools: [pay, count],
        state: Till,
    }
}

fn main() {
    let _ = Support;
}
