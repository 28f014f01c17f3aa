//! Showing, taking back and applying what runs did to files.

mod copies;
mod in_place;
mod interruptions;
mod moves;
mod people;
mod properties;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use zeitlich::prelude::*;
use zeitlich::{Applied, Diff, RuntimeBuilder};

use crate::stage::{Act, Stage, play, wait_at_gate};

subagent! {
    /// Helps.
    Helper { system: "You help.", tools: [Bash], sandbox: inherit }
}

agent! {
    InPlace {
        system: "You work.",
        tools: [Bash, FileWrite, AskUserQuestion, wait_at_gate],
        subagents: [Helper],
        sandbox: Workspace,
    }
}

agent! {
    OnCopy {
        system: "You work.",
        tools: [Bash, wait_at_gate],
        sandbox: Local { mode: continue, shutdown: keep, checkpoint: every_turn },
    }
}

agent! {
    ByDefault { system: "You work.", tools: [Bash], sandbox: Local }
}

/// A directory of the user's, and agents that can work on it.
struct Project {
    stage: Stage,
    directory: PathBuf,
}

impl Project {
    fn new(script: &str) -> Self {
        let stage = Stage::new();
        let project = Self { directory: stage.world.path("project"), stage };
        fs::create_dir(&project.directory).unwrap();
        project.sh(script);
        project
    }

    fn workspace(&self) -> Workspace {
        let data = self.stage.world.path("data");
        Workspace::new(&self.directory).data_dir(data).shell(ShellKind::Host)
    }

    fn local(&self) -> Local {
        Local::new(self.stage.world.path("local")).shell(ShellKind::Host)
    }

    fn builder(&self) -> RuntimeBuilder {
        let agents = self.stage.builder().agent::<InPlace>().agent::<OnCopy>().agent::<ByDefault>();
        agents.provider(self.workspace()).provider(self.local())
    }

    async fn open(&self) -> Runtime {
        self.stage.world.open(self.builder()).await
    }

    /// Completes the run `r` in place.
    async fn run(&self, acts: impl IntoIterator<Item = Act>) -> Runtime {
        let runtime = self.open().await;
        assert_eq!(runtime.run::<InPlace>(play("r", acts)).await.unwrap().exit, Exit::Completed);
        runtime
    }

    /// What a person does in a terminal.
    fn sh(&self, script: &str) -> String {
        sh(&self.directory, script)
    }

    fn files(&self) -> Contents {
        files(&self.directory)
    }

    /// How many files there are in the histories of workspaces.
    fn kept(&self) -> usize {
        let found = sh(&self.stage.world.path("data"), "find . -type f -path '*/history/*'");
        found.lines().count()
    }
}

fn sh(directory: &Path, script: &str) -> String {
    let mut shell = Command::new("bash");
    let output = shell.args(["-ec", script]).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The mode of everything in a directory, with a file's text or a link's target.
type Contents = BTreeMap<PathBuf, (u32, String)>;

fn files(root: &Path) -> Contents {
    let (mut found, mut pending) = (Contents::new(), vec![root.to_owned()]);
    while let Some(directory) = pending.pop() {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let bytes = match fs::read_link(&path) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) => fs::read(&path).unwrap_or_default(),
            };
            let described = (metadata.mode(), bytes.escape_ascii().to_string());
            found.insert(path.strip_prefix(root).unwrap().to_owned(), described);
            pending.extend(metadata.is_dir().then_some(path));
        }
    }
    found
}

/// Such as `added a [1], deleted b [1, 2]`, with the turns.
fn listed(diff: &Diff) -> String {
    let files = diff.files.iter();
    let files = files.map(|it| format!("{} {} {:?}", it.kind.name(), it.path.display(), it.turns));
    Vec::from_iter(files).join(", ")
}

fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    Vec::from_iter(paths.into_iter().map(|path| path.display().to_string())).join(" ")
}

/// The paths that were changed, and those that were left.
fn done(applied: Result<Applied, zeitlich::Error>) -> [String; 2] {
    let Applied { changed, conflicts, .. } = applied.unwrap();
    [names(&changed), names(conflicts.iter().map(|conflict| &conflict.path))]
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, zeitlich::Error>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}
