use zeitlich::prelude::*;

agent! {
    Support {
        system: "You help.",
        input: u32,
    }
}

fn main() {
    let _ = Support::request("17");
}
