//! A Redis server of one test's own, which syncs every write and has a password.

use std::process::Command;

use tempfile::TempDir;
use zeitlich_tests::HeldPort;

use super::process::{Launch, Running, ask, eventually};

pub const PASSWORD: &str = "dummy-password-5d1e08";

pub struct OwnRedis {
    process: Option<Running>,
    directory: TempDir,
    port: HeldPort,
}

impl OwnRedis {
    pub fn new() -> Self {
        let port = HeldPort::new();
        let directory = tempfile::tempdir().unwrap();
        let mut redis = Self { process: None, directory, port };
        redis.start();
        redis
    }

    pub fn url(&self) -> String {
        format!("redis://default:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    pub fn start(&mut self) {
        let process = Launch::new(Command::new("redis-server"))
            .args(&[
                "--bind",
                "127.0.0.1",
                "--port",
                &self.port.to_string(),
                "--requirepass",
                PASSWORD,
            ])
            .args(&["--dir", self.directory.path().to_str().unwrap(), "--save", ""])
            .args(&["--appendonly", "yes", "--appendfsync", "always"])
            .start();
        eventually(|| process.stdout().contains("Ready to accept connections"));
        self.process = Some(process);
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn port(&self) -> String {
        self.port.to_string()
    }

    /// The reply to a command, whose words are separated by spaces.
    pub fn command(&self, command: &str) -> String {
        let url = self.url();
        let options = ["-e", "-u", &url];
        ask("redis-cli", &Vec::from_iter(options.into_iter().chain(command.split(' '))))
    }

    /// How many changes it has made since it started.
    pub fn writes(&self) -> u64 {
        let info = self.command("INFO persistence");
        let count = info.lines().find_map(|it| it.strip_prefix("rdb_changes_since_last_save:"));
        count.unwrap().parse().unwrap()
    }
}
