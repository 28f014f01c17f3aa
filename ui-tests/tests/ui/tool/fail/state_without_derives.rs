use zeitlich::prelude::*;

struct Notes;

/// Looks up an order.
#[tool]
async fn look_up(_notes: &State<Notes>) {}

fn main() {}
