use zeitlich::prelude::*;

struct ShopError;

/// Looks up an order.
#[tool]
async fn look_up() -> Result<u64, ShopError> {
    Err(ShopError)
}

agent! {
    Coder {
        system: "You write code.",
        tools: [look_up],
    }
}

fn main() {}
