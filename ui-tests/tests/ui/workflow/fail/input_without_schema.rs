use zeitlich::prelude::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct Batch;

#[workflow]
async fn settle(_flow: &Flow, _batch: Batch) -> Result<(), FlowError> {
    Ok(())
}

fn main() {}
