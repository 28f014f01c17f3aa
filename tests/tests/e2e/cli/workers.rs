//! Workers, and runs that no process of ours waits for.

use serde_json::Value;

use super::process::{Launch, Running, eventually};
use super::scene::Scene;

/// Short, so that a lost worker is soon noticed.
#[cfg(any(feature = "postgres", feature = "temporal"))]
pub const LEASE: [&str; 2] = ["--lease", "2s"];

impl Launch {
    /// Starts `worker`, and waits until it is up.
    #[track_caller]
    pub fn works(self) -> Running {
        let worker = self.start();
        worker.wait_until_it_says("taking steps");
        worker
    }
}

impl Scene {
    pub fn worker(&self) -> Launch {
        self.command(&["worker", "--model", "anthropic:scripted"])
    }

    /// Waits until a run has ended or stalled, and shows it.
    #[track_caller]
    pub fn at_rest(&self, run: &str) -> Value {
        let rests = |it: &Value| it["run_id"] == run && it["exit_reason"].is_string();
        eventually(|| self.done(&["runs", "--json"]).json().as_array().unwrap().iter().any(rests));
        self.show(run)
    }
}
