use zeitlich::prelude::*;
use zeitlich_ui_tests::Basic;

/// Starts the site.
#[tool]
async fn serve(jobs: &Jobs) -> Result<(), SandboxError> {
    jobs.start("site", "npm start").await
}

agent! {
    Coder {
        system: "You write code.",
        tools: [serve],
        sandbox: Basic,
    }
}

fn main() {
    let _ = Coder;
}
