use zeitlich::prelude::*;

async fn fetch(_url: String) {}

#[workflow]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    let url: String = flow.signal("url").await?;
    fetch(url).await;
    Ok(())
}

fn main() {}
