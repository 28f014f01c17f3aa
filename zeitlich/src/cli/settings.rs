//! The flags that are stored with a run, so that a later command needs none of them again.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::access::Grants;
use super::allow::Pattern;
use super::coder::{Coder, WorkspaceCoder};
use super::hosted::SandboxChoice;
use super::models::ModelChoice;
use super::tuning::Tuning;
use crate::sandbox::ShellKind;
use crate::{Description, RunInfo};

/// A run's metadata.
pub(super) type Labels = BTreeMap<String, String>;

/// The start of each key. The library keeps such labels with what outlives a run.
const PREFIX: &str = "zeitlich.";
/// The directory in which a run's command was typed.
pub(super) const STARTED_IN: &str = "zeitlich.started_in";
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
/// An application's `Api` sets it. It restricts nothing here.
const USER: &str = "zeitlich.user";
const KEYS: &[&str] = &[
    MODEL, TUNING, WORKSPACE, COPY_OF, SANDBOX, SKILLS, SHELL, ACCESS, ASK, ALLOW, MCP, FILES,
    STARTED_IN, USER,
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
    pub(super) access: Grants,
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
    pub(super) fn of(metadata: &Labels) -> Self {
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

    /// Refuses a model that [`of`](Self::of) would pass over.
    pub(super) fn check_model(metadata: &Labels) -> Result<(), String> {
        valid::<ModelChoice>(metadata, MODEL)
    }

    /// The same for all else. A setting that this program lacks may be a restriction, so the run
    /// must not go on without it.
    pub(super) fn check_but_model(metadata: &Labels) -> Result<(), String> {
        let is_unknown = |key: &&String| key.starts_with(PREFIX) && !KEYS.contains(&key.as_str());
        if let Some(key) = metadata.keys().find(is_unknown) {
            return Err(format!("the run has the unknown setting `{key}`; upgrade this program"));
        }
        from_json::<Tuning>(metadata, TUNING)?;
        from_json::<Grants>(metadata, ACCESS)?;
        from_json::<Vec<Pattern>>(metadata, ALLOW)?;
        valid::<SandboxChoice>(metadata, SANDBOX)?;
        valid::<ShellKind>(metadata, SHELL)
    }

    pub(super) fn is_hosted(&self) -> bool {
        self.sandbox.as_ref().is_some_and(SandboxChoice::is_hosted)
    }

    /// Refuses settings that do not go together.
    pub(super) fn check_together(&self) -> Result<(), String> {
        if self.model.is_none() && !self.tuning.is_empty() {
            return Err(
                "a model's settings, such as --effort and --web-search, need --model".to_owned()
            );
        }
        self.check_shell()?;
        self.check_mcp_file()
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

    /// The workspace, unless commands can leave it anyway.
    pub(super) fn confining_workspace(&self) -> Option<&str> {
        self.workspace.as_deref().filter(|_| self.shell != Some(ShellKind::Host))
    }

    /// The file is read again on `resume`, and names commands that run outside every sandbox.
    fn check_mcp_file(&self) -> Result<(), String> {
        if let (Some(file), Some(workspace)) = (&self.mcp, self.confining_workspace())
            && std::path::Path::new(file).starts_with(workspace)
        {
            return Err("the agent could rewrite the --mcp file, and so run any command; copy it out of the workspace".to_owned());
        }
        Ok(())
    }

    /// Refuses a fork of `source`, which has these settings, if both would work in one directory.
    pub(super) fn check_can_fork(&self, source: &RunInfo) -> Result<(), String> {
        let run = &source.run_id;
        if self.workspace.is_some() {
            return Err(format!(
                "the run `{run}` worked in its directory itself, so its earlier files are gone; \
                 start runs that you may want to fork with --copy"
            ));
        }
        Ok(())
    }

    pub(super) fn labels(&self) -> Labels {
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

    /// The labels that these flags would change in a run that has `stored`. Another model is no
    /// change, since it takes the place of the run's own, as with `resume`.
    pub(super) fn labels_beside(&self, stored: &Labels) -> Labels {
        let stored = Self::of(stored);
        let flags = Self { model: None, ..self.clone() };
        let copy_of = self.copy_of.clone().or_else(|| stored.copy_of.clone());
        let mut changed = Self { copy_of, ..flags.or(stored.clone()) };
        changed.allow.retain(|pattern| !stored.allow.contains(pattern));
        let (stored, mut changed) = (stored.labels(), changed.labels());
        changed.retain(|key, value| stored.get(key) != Some(value));
        changed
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
            earlier.shell = None;
            earlier.access = Grants::default();
            earlier.copy_of = None;
        }
        if self.shell.is_some_and(|shell| shell != ShellKind::Isolated) {
            earlier.access.read_only.clear();
            earlier.access.internet = false;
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
    pub(super) fn for_clean_up(self) -> Self {
        Self { model: None, skills: None, mcp: None, access: Grants::default(), ..self }
    }

    /// The name of the built-in agent that works where these settings say.
    pub(super) fn coder(&self) -> &'static str {
        match (&self.workspace, &self.sandbox) {
            (Some(_), _) => WorkspaceCoder::NAME,
            (None, Some(choice)) => choice.agent,
            (None, None) => Coder::NAME,
        }
    }

    /// Whether neither these settings nor the program have a model for `agent`.
    pub(super) fn lacks_model(&self, program: &Description, agent: &str) -> bool {
        self.model.is_none()
            && !(program.has_default_model || program.configures_runs)
            && program.agent(agent).is_some_and(|agent| agent.uses_default_model)
    }
}

fn valid<T: FromStr<Err: Display>>(metadata: &Labels, key: &str) -> Result<(), String> {
    match metadata.get(key).map(|value| value.parse::<T>()) {
        Some(Err(why)) => Err(format!("the run's `{key}` is not valid: {why}")),
        Some(Ok(_)) | None => Ok(()),
    }
}

/// The default if there is no such label.
fn from_json<T: DeserializeOwned + Default>(metadata: &Labels, key: &str) -> Result<T, String> {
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
        let description = crate::Runtime::builder().describe().unwrap();
        for label in KEYS {
            assert!(label.starts_with(PREFIX) && description.is_setting(label), "{label}");
        }
    }
}
