use zeitlich::prelude::*;

#[workflow]
async fn settle(_flow: &Flow, name: &str) -> Result<usize, FlowError> {
    Ok(name.len())
}

fn main() {}
