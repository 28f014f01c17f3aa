use zeitlich::prelude::*;

#[workflow(model = "fast")]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.sleep("nap", std::time::Duration::ZERO).await
}

fn main() {}
