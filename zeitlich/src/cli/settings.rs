//! The flags that are stored with a run, so that a later command needs none of them again.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use super::args::{Equipment, Place};
use super::hosted::SandboxChoice;
use super::models::ModelChoice;
use super::{Problem, Program};
use crate::request::RESERVED_LABELS;
use crate::sandbox::ShellKind;
use crate::skill::Skills;
use crate::{Error, RunInfo, RunRequest, RuntimeBuilder};

const MODEL: &str = "zeitlich.model";
const WORKSPACE: &str = "zeitlich.workspace";
const SANDBOX: &str = "zeitlich.sandbox";
const SKILLS: &str = "zeitlich.skills";
const SHELL: &str = "zeitlich.shell";
const ASK: &str = "zeitlich.ask";
const MCP: &str = "zeitlich.mcp";
const FILES: &str = "zeitlich.files";
const KEYS: [&str; 8] = [MODEL, WORKSPACE, SANDBOX, SKILLS, SHELL, ASK, MCP, FILES];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Settings {
    pub(super) model: Option<ModelChoice>,
    /// A canonical path.
    pub(super) workspace: Option<String>,
    pub(super) sandbox: Option<SandboxChoice>,
    pub(super) shell: Option<ShellKind>,
    pub(super) ask: bool,
    /// A canonical path. What the file says is never stored, since it holds keys.
    pub(super) mcp: Option<String>,
    /// A canonical path.
    pub(super) skills: Option<String>,
    /// Where sandboxes and checkpoints are kept, if not beside each process's database.
    pub(super) files: Option<String>,
}

impl Settings {
    /// What the flags of this command say.
    pub(super) fn given(
        program: &Program,
        equipment: &Equipment,
        place: Place,
    ) -> Result<Self, Problem> {
        let Place { workspace, sandbox, skills, mcp } = place;
        let names_a_place = workspace.is_some() || sandbox.is_some();
        program.check_sandbox_flags(names_a_place || equipment.shell.is_some())?;
        Ok(Self {
            model: ModelChoice::of(&equipment.model),
            workspace: workspace.map(|path| program.directory("--workspace", &path)).transpose()?,
            sandbox,
            shell: equipment.shell,
            ask: equipment.ask,
            mcp,
            skills: skills.map(|path| program.directory("--skills", &path)).transpose()?,
            files: program.shared_files(),
        })
    }

    pub(super) fn of(metadata: &BTreeMap<String, String>) -> Self {
        Self {
            model: metadata.get(MODEL).and_then(|model| model.parse().ok()),
            workspace: metadata.get(WORKSPACE).cloned(),
            sandbox: metadata.get(SANDBOX).and_then(|sandbox| sandbox.parse().ok()),
            shell: metadata.get(SHELL).and_then(|shell| shell.parse().ok()),
            ask: metadata.contains_key(ASK),
            mcp: metadata.get(MCP).cloned(),
            skills: metadata.get(SKILLS).cloned(),
            files: metadata.get(FILES).cloned(),
        }
    }

    /// Refuses what [`of`](Self::of) would pass over.
    pub(super) fn check(metadata: &BTreeMap<String, String>) -> Result<(), String> {
        Self::check_but_model(metadata)?;
        valid::<ModelChoice>(metadata, MODEL)
    }

    /// For commands whose flags can replace the model. A setting that this program lacks may be a
    /// restriction, so the run must not go on without it.
    pub(super) fn check_but_model(metadata: &BTreeMap<String, String>) -> Result<(), String> {
        let is_unknown =
            |key: &&String| key.starts_with(RESERVED_LABELS) && !KEYS.contains(&&***key);
        if let Some(key) = metadata.keys().find(is_unknown) {
            return Err(format!("the run has the unknown setting `{key}`; upgrade this program"));
        }
        valid::<SandboxChoice>(metadata, SANDBOX)?;
        valid::<ShellKind>(metadata, SHELL)
    }

    pub(super) fn is_hosted(&self) -> bool {
        self.sandbox.as_ref().is_some_and(SandboxChoice::is_hosted)
    }

    /// Refuses the flags that only a sandbox on this machine could honour.
    pub(super) fn check_hosted(&self, copies: bool) -> Result<(), String> {
        if self.is_hosted() && (copies || self.shell.is_some()) {
            return Err("--copy and --shell are for sandboxes on this machine".to_owned());
        }
        Ok(())
    }

    /// The file is read again on `resume`, and names commands that run outside every sandbox.
    pub(super) fn check_mcp_file(&self) -> Result<(), String> {
        let is_inside = |(file, workspace): (&String, &String)| {
            std::path::Path::new(file).starts_with(workspace)
        };
        if self.shell != Some(ShellKind::Host)
            && self.mcp.as_ref().zip(self.workspace.as_ref()).is_some_and(is_inside)
        {
            return Err("the agent could rewrite the --mcp file, and so run any command; copy it out of the workspace".to_owned());
        }
        Ok(())
    }

    /// Refuses a fork of `source`, which has these settings, whose files cannot be had.
    pub(super) fn check_can_fork(&self, source: &RunInfo, turn: u32) -> Result<(), String> {
        let run = &source.run_id;
        if self.workspace.is_some() {
            return Err(format!(
                "the run `{run}` worked in its directory itself, so its earlier files are gone; \
                 start runs that you may want to fork with --copy"
            ));
        }
        if self.is_hosted() && turn < source.turns {
            return Err(format!(
                "the run `{run}` worked in a hosted sandbox, which has no checkpoints; leave out --turn"
            ));
        }
        Ok(())
    }

    pub(super) fn store(&self, request: RunRequest) -> RunRequest {
        self.labels()
            .into_iter()
            .fold(request, |request, (key, value)| request.metadata(key, value))
    }

    pub(super) fn labels(&self) -> BTreeMap<String, String> {
        let model = self.model.as_ref().map(ToString::to_string);
        let shell = self.shell.map(|shell| shell.to_string());
        let labels = [
            (MODEL, model),
            (WORKSPACE, self.workspace.clone()),
            (SANDBOX, self.sandbox.as_ref().map(ToString::to_string)),
            (SHELL, shell),
            (MCP, self.mcp.clone()),
            (SKILLS, self.skills.clone()),
            (ASK, self.ask.then(|| true.to_string())),
            (FILES, self.files.clone()),
        ];
        labels.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }

    /// Fills in what is not given from an earlier run. A shell goes with its workspace, so that
    /// `host` never reaches a directory for which it was not named. Files stay where they are.
    pub(super) fn or(self, earlier: Self) -> Self {
        let (workspace, sandbox) = match (self.workspace, self.sandbox) {
            (None, None) => (earlier.workspace.clone(), earlier.sandbox),
            given => given,
        };
        let is_hosted = sandbox.as_ref().is_some_and(SandboxChoice::is_hosted);
        let is_same_place = workspace == earlier.workspace && !is_hosted;
        let shell = self.shell.or(earlier.shell.filter(|_| is_same_place));
        Self {
            model: self.model.or(earlier.model),
            workspace,
            sandbox,
            shell,
            ask: self.ask || earlier.ask,
            mcp: self.mcp.or(earlier.mcp),
            skills: self.skills.or(earlier.skills),
            files: earlier.files.or(self.files),
        }
    }

    /// For the commands that call no model, and so need no key, no skills and no MCP server.
    pub(super) fn without_model(self) -> Self {
        Self { model: None, skills: None, mcp: None, ..self }
    }

    /// Gives every top-level agent the skills, as they are now.
    pub(super) fn add_skills(&self, mut builder: RuntimeBuilder) -> Result<RuntimeBuilder, Error> {
        let Some(directory) = &self.skills else { return Ok(builder) };
        let skills = Skills::load(directory)?;
        for (agent, label) in builder.parts.top_level() {
            builder.parts.skills.give(agent, label, skills.clone());
        }
        Ok(builder)
    }
}

fn valid<T: FromStr<Err: Display>>(
    metadata: &BTreeMap<String, String>,
    key: &str,
) -> Result<(), String> {
    let parsed = metadata.get(key).map(|it| it.parse::<T>()).transpose();
    parsed.map(drop).map_err(|why| format!("the run's `{key}` is not valid: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_is_stored_with_what_a_run_keeps() {
        for label in KEYS {
            assert!(label.starts_with(RESERVED_LABELS), "{label}");
        }
    }
}
