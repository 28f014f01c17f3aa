//! Where the files of a built-in agent's run are on this machine.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use super::program::Program;
use super::settings::Settings;
use crate::RunInfo;

/// How many of the files in `/tmp` and `HOME` are named.
const NAMED_SCRATCH_FILES: usize = 5;

/// Where a run's files are on this machine.
#[derive(Default)]
pub(super) struct Places {
    pub(super) files: Option<PathBuf>,
    /// What is left in the commands' `/tmp` and `HOME`.
    scratch_files: Vec<PathBuf>,
}

impl Places {
    pub(super) fn of(program: &Program, run: &RunInfo) -> Self {
        Self { files: files(program, run), scratch_files: scratch_files(program, run) }
    }

    pub(super) fn scratch_json(&self) -> Value {
        self.scratch_files.iter().map(|path| path.display().to_string()).collect()
    }

    pub(super) fn scratch_text(&self) -> String {
        if self.scratch_files.is_empty() {
            return String::new();
        }
        let (named, others) =
            self.scratch_files.split_at(self.scratch_files.len().min(NAMED_SCRATCH_FILES));
        let named: String = named.iter().map(|path| format!("  {}\n", path.display())).collect();
        let folders = BTreeSet::from_iter(others.iter().filter_map(|path| path.parent()));
        let others: String =
            folders.iter().map(|it| format!("  and more in {}\n", it.display())).collect();
        format!("left in the commands' /tmp and HOME:\n{named}{others}")
    }
}

pub(super) fn files(program: &Program, run: &RunInfo) -> Option<PathBuf> {
    let settings = Settings::of(&run.metadata);
    match (&settings.workspace, &run.sandbox_id) {
        _ if !program.is_built_in() || settings.is_hosted() => None,
        (Some(workspace), _) => Some(workspace.into()),
        // Another machine may have them.
        (None, Some(id)) => Some(program.setup.local(&settings).path(id))
            .filter(|it| !program.is_shared() || it.exists()),
        (None, None) => None,
    }
}

fn scratch_files(program: &Program, run: &RunInfo) -> Vec<PathBuf> {
    let settings = Settings::of(&run.metadata);
    match (&settings.workspace, &run.sandbox_id) {
        _ if !program.is_built_in() || settings.is_hosted() => Vec::new(),
        (Some(_), _) => program.setup.workspace(&settings).scratch_files().unwrap_or_default(),
        (None, Some(id)) => program.setup.local(&settings).scratch_files(id),
        (None, None) => Vec::new(),
    }
}
