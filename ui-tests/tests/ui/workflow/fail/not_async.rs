use zeitlich::prelude::*;

#[workflow]
fn settle(_flow: &Flow) -> Result<(), FlowError> {
    Ok(())
}

fn main() {}
