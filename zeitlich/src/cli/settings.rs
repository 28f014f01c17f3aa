//! The flags that are stored with a run, so that a later command needs none of them again.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::access::Access;
use super::allow::Pattern;
use super::args::{Equipment, Place};
use super::earlier::STARTED_IN;
use super::hosted::SandboxChoice;
use super::models::ModelChoice;
use super::tuning::Tuning;
use super::{CliError, Program};
use crate::sandbox::ShellKind;
use crate::skill::Skills;
use crate::types::RESERVED_LABELS;
use crate::{Error, RunInfo, RunRequest, RuntimeBuilder};

const MODEL: &str = "zeitlich.model";
const WORKSPACE: &str = "zeitlich.workspace";
const SANDBOX: &str = "zeitlich.sandbox";
const SKILLS: &str = "zeitlich.skills";
const SHELL: &str = "zeitlich.shell";
const ASK: &str = "zeitlich.ask";
const MCP: &str = "zeitlich.mcp";
const FILES: &str = "zeitlich.files";
const COPY_OF: &str = "zeitlich.copy_of";
const ALLOW: &str = "zeitlich.allow";
const ACCESS: &str = "zeitlich.access";
const TUNING: &str = "zeitlich.tuning";
const KEYS: &[&str] = &[
    MODEL, TUNING, WORKSPACE, COPY_OF, SANDBOX, SKILLS, SHELL, ACCESS, ASK, ALLOW, MCP, FILES,
    STARTED_IN,
];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Settings {
    pub(super) model: Option<ModelChoice>,
    pub(super) tuning: Tuning,
    /// A canonical path.
    pub(super) workspace: Option<String>,
    /// The canonical path of the directory that the thread's files began as.
    pub(super) copy_of: Option<String>,
    pub(super) sandbox: Option<SandboxChoice>,
    pub(super) shell: Option<ShellKind>,
    pub(super) access: Access,
    pub(super) ask: bool,
    pub(super) allow: Vec<Pattern>,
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
    ) -> Result<Self, CliError> {
        let Place { workspace, sandbox, skills, mcp } = place;
        let names_a_place = workspace.is_some() || sandbox.is_some();
        program.check_sandbox_flags(names_a_place || equipment.shell.is_some())?;
        Ok(Self {
            model: ModelChoice::of(&equipment.model),
            tuning: equipment.tuning.clone(),
            workspace: workspace.map(|path| program.workspace(&path)).transpose()?,
            copy_of: None,
            sandbox,
            shell: equipment.shell,
            access: program.offer.access.clone(),
            ask: equipment.ask || !equipment.allow.is_empty(),
            allow: equipment.allow.clone(),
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
            tuning: from_json(metadata, TUNING).unwrap_or_default(),
            copy_of: metadata.get(COPY_OF).cloned(),
            access: from_json(metadata, ACCESS).unwrap_or_default(),
            ask: metadata.contains_key(ASK),
            allow: from_json(metadata, ALLOW).unwrap_or_default(),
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
        from_json::<Tuning>(metadata, TUNING)?;
        from_json::<Access>(metadata, ACCESS)?;
        from_json::<Vec<Pattern>>(metadata, ALLOW)?;
        valid::<SandboxChoice>(metadata, SANDBOX)?;
        valid::<ShellKind>(metadata, SHELL)
    }

    pub(super) fn is_hosted(&self) -> bool {
        self.sandbox.as_ref().is_some_and(SandboxChoice::is_hosted)
    }

    /// Adds the defaults of a new run, and refuses settings that do not go together.
    pub(super) fn settle(mut self, program: &Program) -> Result<Self, CliError> {
        if self.model.is_none() {
            self.model = program.default_model()?;
        }
        if self.model.is_none() && !self.tuning.is_empty() {
            let problem = "--max-tokens, --effort and --body-field need --model";
            return Err(CliError::Usage(problem.to_owned()));
        }
        self.check_shell().and(self.check_mcp_file()).map_err(CliError::Usage)?;
        self.workspace.iter().try_for_each(|it| program.check_database_is_outside(it))?;
        if self.workspace.is_none() && (self.copy_of.is_some() || self.access.needs_real_shell()) {
            self.shell.get_or_insert(ShellKind::Isolated);
        }
        Ok(self)
    }

    /// Refuses the flags that the sandbox or its shell could not honour.
    fn check_shell(&self) -> Result<(), String> {
        let is_for_here = self.copy_of.is_some() || self.shell.is_some() || !self.access.is_empty();
        let problem = match self.shell {
            _ if self.is_hosted() && is_for_here => {
                "--read-only, --internet, --env, --copy and --shell are for sandboxes on this machine"
            }
            Some(ShellKind::Virtual) if self.access.needs_real_shell() => {
                "the virtual shell has no use for --read-only or --internet; add --shell isolated"
            }
            Some(ShellKind::Host) if !self.access.read_only.is_empty() => {
                "the host shell can keep nothing read-only; add --shell isolated"
            }
            _ => return Ok(()),
        };
        Err(problem.to_owned())
    }

    /// The file is read again on `resume`, and names commands that run outside every sandbox.
    fn check_mcp_file(&self) -> Result<(), String> {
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
            (COPY_OF, self.copy_of.clone()),
            (TUNING, to_json(&self.tuning)),
            (ACCESS, to_json(&self.access)),
            (ALLOW, to_json(&self.allow)),
        ];
        labels.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }

    /// Fills in what is not given from an earlier run. A shell and its access go with their
    /// workspace, so that neither reaches a directory for which it was not named. Files stay where
    /// they are.
    pub(super) fn or(self, earlier: Self) -> Self {
        let mut earlier = earlier.with_model(self.model);
        let (workspace, sandbox) = match (self.workspace, self.sandbox) {
            (None, None) => (earlier.workspace.clone(), earlier.sandbox),
            given => given,
        };
        let is_hosted = sandbox.as_ref().is_some_and(SandboxChoice::is_hosted);
        let is_same_place = workspace == earlier.workspace && !is_hosted;
        // `--ask` alone asks for everything again.
        if !is_same_place || self.ask && self.allow.is_empty() {
            earlier.allow.clear();
        }
        if !is_same_place {
            (earlier.shell, earlier.access, earlier.copy_of) = Default::default();
        }
        if self.shell.is_some_and(|shell| shell != ShellKind::Isolated) {
            (earlier.access.read_only, earlier.access.internet) = Default::default();
        }
        earlier.allow.retain(|pattern| !self.allow.contains(pattern));
        Self {
            model: earlier.model,
            tuning: self.tuning.or(earlier.tuning),
            workspace,
            copy_of: earlier.copy_of,
            sandbox,
            shell: self.shell.or(earlier.shell),
            access: self.access.and(earlier.access),
            ask: self.ask || earlier.ask,
            allow: [earlier.allow, self.allow].concat(),
            mcp: self.mcp.or(earlier.mcp),
            skills: self.skills.or(earlier.skills),
            files: earlier.files.or(self.files),
        }
    }

    /// With `model` in place of its own, if there is one. What tuned one model may not fit another.
    pub(super) fn with_model(self, model: Option<ModelChoice>) -> Self {
        match model {
            Some(_) if model != self.model => Self { model, tuning: Tuning::default(), ..self },
            _ => self,
        }
    }

    /// For the commands that call no model, and so need no key, skills, MCP server or access.
    pub(super) fn without_model(self) -> Self {
        Self { model: None, skills: None, mcp: None, access: Access::default(), ..self }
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

/// The default if there is no such label.
fn from_json<T: DeserializeOwned + Default>(
    metadata: &BTreeMap<String, String>,
    key: &str,
) -> Result<T, String> {
    let parsed = metadata.get(key).map_or_else(|| Ok(T::default()), |it| serde_json::from_str(it));
    parsed.map_err(|why| format!("the run's `{key}` is not valid: {why}"))
}

/// None for the default, which needs no label.
fn to_json<T: Serialize + Default + PartialEq>(value: &T) -> Option<String> {
    serde_json::to_string(value).ok().filter(|_| *value != T::default())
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
