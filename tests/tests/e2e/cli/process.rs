//! A child process: before it starts, while it runs and once it has ended.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// Waits for something that must happen.
#[track_caller]
pub fn eventually(happened: impl FnMut() -> bool) {
    assert!(in_time(happened), "it never happened");
}

pub(super) fn in_time(mut happened: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !happened() {
        if start.elapsed() > Duration::from_secs(60) {
            return false;
        }
        thread::sleep((start.elapsed() / 50).clamp(Duration::from_millis(1), LONGEST_PAUSE));
    }
    true
}

/// Runs one of the servers' own programs, and gives what it prints.
#[track_caller]
pub fn ask(program: &str, args: &[&str]) -> String {
    let (mut command, home) = (Command::new(program), tempfile::tempdir().unwrap());
    command.args(args).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", home.path());
    let output = command.output().unwrap_or_else(|why| panic!("this test needs {program}: {why}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[must_use]
pub struct Launch(Command);

impl Launch {
    pub fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null());
        Self(command)
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.0.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn served_by(self, url: &str) -> Self {
        self.env("ANTHROPIC_BASE_URL", url).env("OPENAI_BASE_URL", &format!("{url}/v1"))
    }

    pub fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let mut file: File = tempfile::tempfile().unwrap();
        file.write_all(bytes.as_ref()).and_then(|()| file.rewind()).unwrap();
        self.0.stdin(file);
        self
    }

    pub fn current_dir(mut self, directory: &Path) -> Self {
        self.0.current_dir(directory);
        self
    }

    /// Starts it on a pseudo-terminal, which util-linux's `script` makes. All that the terminal
    /// shows is on stdout.
    pub(super) fn start_on_terminal(self) -> (Running, ChildStdin) {
        let words = [self.0.get_program()].into_iter().chain(self.0.get_args());
        let quoted = words.map(|it| format!(" '{}'", it.to_str().unwrap().replace('\'', r"'\''")));
        let mut script = Command::new("script");
        script.args(["-qefc", &format!("exec{}", quoted.collect::<String>()), "/dev/null"]);
        script.env_clear().envs(self.0.get_envs().filter_map(|(name, it)| Some((name, it?))));
        script.current_dir(self.0.get_current_dir().unwrap()).stdin(Stdio::piped());
        let mut running = Self(script).start();
        let keys = running.child.stdin.take().unwrap();
        (running, keys)
    }

    pub fn start(mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        self.0.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Running { child: self.0.spawn().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Ended {
        self.start().exits(status)
    }
}

/// Dropping it kills the process with SIGKILL.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_until_it_says(&self, part: &str) {
        eventually(|| self.stderr().contains(part));
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn exits(mut self, status: i32) -> Ended {
        assert!(in_time(|| self.has_ended()), "it never ended: {}", self.stderr());
        let (stdout, stderr) = (self.stdout(), self.stderr());
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{stderr}{stdout}");
        Ended { stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

pub struct Ended {
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stdout)
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        assert_has(&self.stderr, parts);
        self
    }

    #[track_caller]
    pub fn prints(self, parts: &[&str]) -> Self {
        assert_has(&self.stdout, parts);
        self
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
