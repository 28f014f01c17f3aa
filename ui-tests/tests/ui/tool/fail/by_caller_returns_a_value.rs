use zeitlich::prelude::*;

#[tool(by_caller)]
async fn locate() -> String {
    "Berlin".to_owned()
}

fn main() {}
