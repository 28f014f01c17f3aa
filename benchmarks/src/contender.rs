//! The programs under test: how each is built and started.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use harness::{Job, Result};

use crate::ROOT;

#[derive(Clone, Copy)]
pub struct Contender {
    pub name: &'static str,
    program: Program,
    /// What follows the job on the command line.
    mode: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Program {
    Own(&'static str),
    /// A workspace of its own in that directory.
    Peer(&'static str),
    Python,
}

pub const FLOOR: Contender = Contender::new("floor", Program::Own("floor"));
pub const ONCE_SYNCED_FLOOR: Contender =
    Contender::new("floor that stores only replies", Program::Own("floor")).mode("--sync-once");
pub const FLOOR_LIKE_ZEITLICH: Contender =
    Contender::new("floor like zeitlich", Program::Own("floor")).mode("--like-zeitlich");
pub const SYNCED_FLOOR: Contender =
    Contender::new("synced floor", Program::Own("floor")).mode("--sync");
pub const SALVOR: Contender = Contender::new("Salvor", Program::Peer("salvor"));
pub const DBOS: Contender = Contender::new("DBOS", Program::Peer("dbos"));
pub const LANGGRAPH: Contender = Contender::new("LangGraph", Program::Python).mode("langgraph");
pub const PYDANTIC_ON_DBOS: Contender =
    Contender::new("Pydantic AI on DBOS", Program::Python).mode("pydantic_dbos");
pub const PYDANTIC_ON_TEMPORAL: Contender =
    Contender::new("Pydantic AI", Program::Python).mode("pydantic_temporal");
pub const ZEITLICH: Contender = Contender::new("zeitlich", Program::Own("with-zeitlich"));
/// It never loads the list of prices.
pub const ZEITLICH_WITH_OWN_PRICE: Contender = ZEITLICH.mode("own-price");
pub const WORKFLOWS: Contender = Contender::new("workflows", Program::Own("workflows"));
pub const ZEITLICH_ON_TEMPORAL: Contender =
    Contender::new("zeitlich with Redis", Program::Own("on-temporal"));
pub const ZEITLICH_ON_TEMPORAL_AND_POSTGRES: Contender =
    Contender::new("zeitlich with PostgreSQL", Program::Own("on-temporal")).mode("postgres");

/// Keeps the peers from reporting anywhere.
const QUIET: [(&str, &str); 3] = [
    ("LANGSMITH_TRACING_V2", "false"),
    ("OTEL_SDK_DISABLED", "true"),
    ("PYDANTIC_AI_NO_BANNER", "1"),
];

impl Contender {
    const fn new(name: &'static str, program: Program) -> Self {
        Self { name, program, mode: None }
    }

    pub const fn mode(self, mode: &'static str) -> Self {
        Self { mode: Some(mode), ..self }
    }

    pub fn install(self) -> Result<()> {
        let build = |options: &[&str]| {
            let flags = ["build", "--quiet", "--release", "--locked"];
            succeed(Command::new(env!("CARGO")).args(flags).args(options))
        };
        match self.program {
            Program::Own(_) => {
                let features = if cfg!(feature = "temporal") { "temporal" } else { "" };
                build(&["--features", features, "--target-dir", "../target"])
            }
            Program::Peer(name) => {
                let (manifest, target) =
                    (format!("{name}/Cargo.toml"), format!("../target/{name}"));
                build(&["--manifest-path", &manifest, "--target-dir", &target])
            }
            Program::Python => {
                succeed(Command::new("python3").args(["-m", "venv", "../target/python"]))?;
                let flags = ["install", "--quiet", "--disable-pip-version-check", "--requirement"];
                let mut pip = Command::new(target().join("python/bin/pip"));
                succeed(pip.args(flags).arg("python/requirements.txt"))
            }
        }
    }

    pub fn command(self, job: &Job) -> Result<Command> {
        let mut command = Command::new(target().join(match self.program {
            Program::Own(name) => format!("release/{name}"),
            Program::Peer(name) => format!("{name}/release/with-{name}"),
            Program::Python => "python/bin/python".to_owned(),
        }));
        if self.program == Program::Python {
            command.arg(Path::new(ROOT).join("python/peers.py"));
        }
        command.arg(serde_json::to_string(job)?).args(self.mode);
        command.env_clear().envs(QUIET).stderr(Stdio::inherit());
        Ok(command)
    }
}

pub fn target() -> PathBuf {
    Path::new(ROOT).join("../target")
}

pub fn succeed(command: &mut Command) -> Result<()> {
    let status = command.current_dir(ROOT).status();
    match status.map_err(|error| format!("cannot start {command:?}: {error}"))? {
        status if status.success() => Ok(()),
        _ => Err(format!("{command:?} failed").into()),
    }
}
