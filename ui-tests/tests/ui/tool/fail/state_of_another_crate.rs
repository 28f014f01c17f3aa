use zeitlich::prelude::*;
use axum::extract::State;

mod axum {
    pub mod extract {
        pub struct State<S>(pub S);
    }
}

#[tool]
async fn count(_visits: &mut State<u32>) {}

fn main() {}
