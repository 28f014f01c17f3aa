//! A crate outside the workspace, as a user would have it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use serde_json::Value;

/// A library crate that depends on `zeitlich` and nothing else.
#[derive(Debug)]
pub struct Scratch {
    directory: PathBuf,
    target: PathBuf,
}

/// An error or a warning in a [`Scratch`] crate.
#[derive(Debug)]
pub struct Diagnostic {
    /// The line that it points at, from 1.
    pub line: usize,
    /// Its message, without the source.
    pub message: String,
}

impl Scratch {
    /// The crate `name` under `root`, to which `zeitlich` is known as `alias`.
    ///
    /// The crates of one root share their compiled dependencies.
    pub fn new(root: impl AsRef<Path>, name: &str, alias: &str) -> io::Result<Self> {
        let root = root.as_ref().join("scratch");
        let (directory, target) = (root.join(name), root.join("target"));
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        // A JSON string is a TOML string too.
        let library = Value::from(workspace.join("zeitlich").to_string_lossy());
        let manifest = format!(
            "[package]\nname = \"{name}\"\nedition = \"2024\"\n\
             [dependencies]\n\
             {alias} = {{ package = \"zeitlich\", path = {library}, default-features = false }}\n\
             [workspace]\n"
        );
        fs::create_dir_all(directory.join("src"))?;
        fs::write(directory.join("Cargo.toml"), manifest)?;
        fs::copy(workspace.join("Cargo.lock"), directory.join("Cargo.lock"))?;
        Ok(Self { directory, target })
    }

    /// Makes `source` the crate's `lib.rs`, runs `cargo` with `arguments`, and returns what the
    /// compiler says about that file. Fails if Cargo fails for any other reason.
    pub fn compile(&self, source: &str, arguments: &[&str]) -> io::Result<Vec<Diagnostic>> {
        fs::write(self.directory.join("src/lib.rs"), source)?;
        let output = Command::new(env!("CARGO"))
            .args(arguments)
            .args(["--offline", "--message-format=json-diagnostic-short"])
            .current_dir(&self.directory)
            .env("CARGO_TARGET_DIR", &self.target)
            .env_remove("RUSTFLAGS")
            .output()?;
        let lines = String::from_utf8_lossy(&output.stdout);
        let diagnostics: Vec<_> = lines.lines().filter_map(Diagnostic::parse).collect();
        if !output.status.success() && diagnostics.is_empty() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
        }
        Ok(diagnostics)
    }
}

impl Diagnostic {
    fn parse(line: &str) -> Option<Self> {
        let line: Value = serde_json::from_str(line).ok()?;
        let message = &line["message"];
        let place = message["spans"].as_array()?.iter().find(|span| span["is_primary"] == true)?;
        let ours = line["target"]["name"] != "zeitlich";
        ours.then_some(Self {
            line: place["line_start"].as_u64()?.try_into().ok()?,
            message: message["message"].as_str()?.to_owned(),
        })
    }
}
