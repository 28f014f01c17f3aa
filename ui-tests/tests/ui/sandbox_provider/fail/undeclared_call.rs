use zeitlich::prelude::*;
use zeitlich_ui_tests::Basic;

async fn stop(provider: &Basic, id: &SandboxId) {
    let _ = provider.pause(id, None).await;
}

fn main() {}
