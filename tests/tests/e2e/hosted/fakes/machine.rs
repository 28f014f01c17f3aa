//! A fake sandbox's disk and processes.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub const HOME: &str = "/home/user";
pub const MOUNT: &str = "/mnt/workspace";
/// Beside the machines: the log of their commands, and what they all mount, if that exists.
pub const LOG: &str = "commands";
pub const SHARED: &str = "shared";

/// A directory that bubblewrap shows to commands as `/`, with the system's programs in it.
#[derive(Clone)]
pub struct Machine(pub PathBuf);

pub enum Happening {
    /// On `stdout` or `stderr`.
    Output(&'static str, Vec<u8>),
    Exit(i32),
}

impl Machine {
    pub fn boot(root: PathBuf, image: Option<&Self>) -> Self {
        if let Some(image) = image {
            let copy = std::process::Command::new("cp").arg("-aT").args([&image.0, &root]).status();
            assert!(copy.unwrap().success());
        }
        let machine = Self(root);
        for directory in [HOME, MOUNT, "/tmp", "/var/tmp", "/etc"] {
            fs::create_dir_all(machine.path(directory)).unwrap();
        }
        fs::write(machine.path("/etc/profile"), "echo Welcome; echo no terminal >&2").unwrap();
        machine
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        assert!(!inside.contains(".."), "{inside}");
        self.0.join(PathBuf::from(HOME).join(inside).strip_prefix("/").unwrap())
    }

    pub fn write(&self, inside: &str, bytes: &[u8]) {
        let path = self.path(inside);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }

    pub fn files(&self) -> Vec<(PathBuf, String)> {
        let (mut files, mut directories) = (Vec::new(), vec![self.0.clone()]);
        while let Some(directory) = directories.pop() {
            for path in fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path())
            {
                match fs::read(&path) {
                    Ok(bytes) => files.push((path, String::from_utf8_lossy(&bytes).into_owned())),
                    Err(_) => directories.push(path),
                }
            }
        }
        files
    }

    /// The command runs on whether or not anybody listens, and ends when its streams have.
    pub fn run(&self, argv: &[&str]) -> UnboundedReceiver<Happening> {
        let log = fs::File::options().create(true).append(true).open(self.0.with_file_name(LOG));
        log.unwrap().write_all(argv.join(" ").as_bytes()).unwrap();
        let mut command = Command::new("bwrap");
        command.arg("--bind").arg(&self.0).arg("/");
        let shared = Some(self.0.with_file_name(SHARED)).filter(|it| it.exists());
        command.arg("--bind").arg(shared.unwrap_or_else(|| self.path(MOUNT))).arg(MOUNT);
        for system in ["/usr", "/bin", "/lib", "/lib64"] {
            command.args(["--ro-bind-try", system, system]);
        }
        command.args(["--bind", "/proc", "/proc", "--dev", "/dev", "--chdir", HOME]);
        // A request waits for its job for seconds, not minutes, so that tests reach a second one.
        command.args(argv.iter().map(|word| word.replace(" round=240 ", " round=2 ")));
        command
            .env_clear()
            .envs([("PATH", "/usr/bin:/bin"), ("HOME", HOME)])
            .env("MACHINE", &self.0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().expect("this test needs bubblewrap");
        let (sender, happenings) = unbounded_channel();
        tokio::spawn(async move {
            let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
            tokio::join!(pass_on("stdout", stdout, &sender), pass_on("stderr", stderr, &sender));
            let _ = sender.send(Happening::Exit(child.wait().await.unwrap().code().unwrap_or(-1)));
        });
        happenings
    }

    /// Those that this machine's commands started.
    pub fn processes(&self) -> Vec<Pid> {
        let mark = format!("MACHINE={}", self.0.display());
        let own = fs::read_dir("/proc").unwrap().flatten().filter_map(|process| {
            let id = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            let variables = fs::read(process.path().join("environ")).ok()?;
            variables.split(|byte| *byte == 0).any(|it| it == mark.as_bytes()).then_some(id)
        });
        own.collect()
    }

    pub fn signal(&self, signal: Signal) {
        // A second pass finds what was forked during the first.
        for _ in 0..2 {
            self.processes().into_iter().for_each(|id| _ = kill_process(id, signal));
        }
    }
}

async fn pass_on(
    name: &'static str,
    mut from: impl AsyncRead + Unpin,
    to: &UnboundedSender<Happening>,
) {
    let mut buffer = vec![0; 32 << 10];
    while let Ok(count @ 1..) = from.read(&mut buffer).await {
        let _ = to.send(Happening::Output(name, buffer[..count].to_vec()));
    }
}
