//! Runs that Temporal's own command starts.

use serde_json::Value;

use super::scene::Scene;

impl Scene {
    /// Starts a run with the `temporal` command and a plain request.
    pub fn start_plainly(&self, run: &str, agent: &str, request: impl Into<Value>) {
        let input = request.into().to_string();
        self.workflow(
            "start",
            run,
            &["--task-queue", &self.name, "--type", agent, "--input", &input],
        );
    }
}
