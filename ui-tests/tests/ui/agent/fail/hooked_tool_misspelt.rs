use zeitlich::prelude::*;

struct Rules;

impl ToolHooks for Rules {
    type Arguments = ();
    type Output = ();
}

#[tool]
fn refund() {}

agent! {
    Support {
        system: "You help.",
        tools: [refund],
        hooks: [for_tool("refnud", Rules)],
    }
}

fn main() {
    let _ = Support;
}
