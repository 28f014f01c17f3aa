use zeitlich::prelude::*;

/// Looks up an order.
#[tool]
async fn look_up() -> u64 {
    let order = std::rc::Rc::new(1);
    std::future::ready(()).await;
    *order
}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
