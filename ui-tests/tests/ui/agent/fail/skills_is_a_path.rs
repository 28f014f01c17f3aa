use zeitlich::prelude::*;

agent! {
    Support {
        system: "You help.",
        skills: "skills",
    }
}

fn main() {
    let _ = Support;
}
