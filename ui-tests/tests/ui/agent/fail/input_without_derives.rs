use zeitlich::prelude::*;

struct Order;

agent! {
    Support {
        system: "You help.",
        input: Order,
    }
}

fn main() {
    let _ = Support;
}
