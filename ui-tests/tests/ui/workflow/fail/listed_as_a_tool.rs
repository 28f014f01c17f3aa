use zeitlich::prelude::*;

/// Settles.
#[workflow]
async fn settle(_flow: &Flow) -> Result<(), FlowError> {
    Ok(())
}

agent! { Clerk { system: "Sell.", tools: [settle] } }

fn main() {}
