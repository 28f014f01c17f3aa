//! A person at a real terminal.

use std::io::Write;
use std::process::ChildStdin;

use super::process::{Launch, Running, in_time};

pub const CTRL_C: &str = "\u{3}";
pub const CTRL_D: &str = "\u{4}";

pub struct Terminal {
    running: Running,
    keys: ChildStdin,
    /// How much of the screen has been read.
    seen: usize,
}

impl Launch {
    pub fn on_terminal(self) -> Terminal {
        let (running, keys) = self.start_on_terminal();
        Terminal { running, keys, seen: 0 }
    }
}

impl Terminal {
    fn unread(&self) -> String {
        self.running.stdout().replace('\r', "").split_off(self.seen)
    }

    /// Waits for `text`, and gives what was shown since the last wait, up to its end.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> String {
        assert!(in_time(|| self.unread().contains(text)), "no {text:?} in:\n{}", self.unread());
        let mut shown = self.unread();
        shown.truncate(shown.find(text).unwrap() + text.len());
        self.seen += shown.len();
        shown
    }

    pub fn types(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `prompt`, and types a line.
    #[track_caller]
    pub fn answers(&mut self, prompt: &str, line: &str) -> String {
        let shown = self.shows(prompt);
        self.types(&format!("{line}\r"));
        shown
    }

    /// Gives the rest of what was shown.
    #[track_caller]
    pub fn exits(self, status: i32) -> String {
        self.running.exits(status).stdout.replace('\r', "").split_off(self.seen)
    }
}
