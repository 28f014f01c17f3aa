use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
fn look_up(call: &CallContext) -> &str {
    call.call_id()
}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
