//! Runs `tools/scripted-model.mjs`, a strict stand-in for the model services.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

/// The two wire formats that the stand-in speaks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Anthropic,
    OpenAi,
}

impl Dialect {
    pub const BOTH: [Self; 2] = [Self::Anthropic, Self::OpenAi];
}

/// A stand-in on loopback, which ends when this is dropped.
pub struct Service {
    process: Child,
    pub url: String,
}

impl Service {
    pub fn start() -> Self {
        let mut process = Command::new("node")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/scripted-model.mjs"))
            .stdout(Stdio::piped())
            .spawn()
            .expect("this test needs Node.js 18 or later");
        let mut url = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut url).unwrap();
        Self { process, url: url.trim().to_owned() }
    }

    /// The counts of `requests`, `answered` and `refused`, and the `last_refusal`.
    pub fn stats(&self) -> Value {
        self.get("/stats")
    }

    pub fn last_request(&self) -> Value {
        self.get("/last")
    }

    #[track_caller]
    pub fn assert_nothing_refused(&self) {
        let stats = self.stats();
        assert_eq!(stats["refused"], 0, "{stats}");
    }

    fn get(&self, path: &str) -> Value {
        let mut socket = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// The prompt that has the stand-in answer with these steps.
pub fn script(steps: Value) -> String {
    format!("SCRIPT {steps}")
}
