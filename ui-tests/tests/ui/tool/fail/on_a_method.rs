use zeitlich::prelude::*;

struct Shop;

impl Shop {
    /// Looks up an order.
    #[tool]
    async fn look_up(
        &self,
        /// Its number.
        _order: u64,
    ) {
    }
}

fn main() {}
