use serde::{Deserialize, Serialize};
use zeitlich::prelude::*;

#[derive(Default, Serialize, Deserialize)]
struct Till;

#[derive(Serialize, Deserialize)]
struct OldTill;

agent! {
    Support {
        system: "You help.",
        state: Till,
        former_states: [OldTill],
    }
}

fn main() {
    let _ = Support;
}
