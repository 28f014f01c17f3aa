//! The model that every contender talks to.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use harness::Result;

use crate::ROOT;

/// The scripted model on loopback, which ends when this is dropped.
pub struct Model {
    process: Child,
    pub url: String,
}

impl Model {
    pub fn start() -> Result<Self> {
        let script = Path::new(ROOT).join("../tests/tools/scripted-model.mjs");
        let process = Command::new("node").arg(script).stdout(Stdio::piped()).spawn();
        let mut process = process.map_err(|error| format!("cannot start Node.js: {error}"))?;
        let first_line = process.stdout.take().and_then(|out| BufReader::new(out).lines().next());
        Ok(Self { process, url: first_line.ok_or("the scripted model did not start")?? })
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
