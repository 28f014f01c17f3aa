use zeitlich::prelude::*;

#[tool(former_names = ["pay back"])]
async fn refund() {}

fn main() {}
