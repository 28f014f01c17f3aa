use zeitlich::prelude::*;

#[workflow(sandbx = Local)]
async fn settle(flow: &Flow) -> Result<(), FlowError> {
    flow.sleep("nap", std::time::Duration::ZERO).await
}

fn main() {}
