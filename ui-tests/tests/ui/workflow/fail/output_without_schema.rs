use zeitlich::prelude::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct Receipt;

#[workflow]
async fn settle(_flow: &Flow) -> Result<Receipt, FlowError> {
    Ok(Receipt)
}

fn main() {}
