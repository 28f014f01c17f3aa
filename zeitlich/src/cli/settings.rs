//! The flags that are stored with a run, so that a later command needs none of them again.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::hosted::SandboxChoice;
use crate::model::AnyService;
use crate::sandbox::ShellKind;
use crate::skill::Skills;
use crate::{Error, RunRequest, RuntimeBuilder};

const MODEL: &str = "zeitlich.model";
const WORKSPACE: &str = "zeitlich.workspace";
const SANDBOX: &str = "zeitlich.sandbox";
const SKILLS: &str = "zeitlich.skills";
const SHELL: &str = "zeitlich.shell";
const ASK: &str = "zeitlich.ask";
const MCP: &str = "zeitlich.mcp";
const FILES: &str = "zeitlich.files";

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

    /// Refuses a model, a sandbox or a shell that [`of`](Self::of) would pass over.
    pub(super) fn check(metadata: &BTreeMap<String, String>) -> Result<(), String> {
        Self::check_sandbox(metadata)?;
        let model = metadata.get(MODEL).and_then(|it| it.parse::<ModelChoice>().err());
        let shell = metadata.get(SHELL).and_then(|it| it.parse::<ShellKind>().err());
        match (model, shell) {
            (Some(why), _) => Err(format!("the run's `{MODEL}` is not valid: {why}")),
            (_, Some(why)) => Err(format!("the run's `{SHELL}` is not valid: {why}")),
            (None, None) => Ok(()),
        }
    }

    /// Refuses a run whose provider this program was built without.
    pub(super) fn check_sandbox(metadata: &BTreeMap<String, String>) -> Result<(), String> {
        let parsed = metadata.get(SANDBOX).map(|it| it.parse::<SandboxChoice>()).transpose();
        parsed.map(drop).map_err(|why| format!("the run's `{SANDBOX}` is not valid: {why}"))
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

    pub(super) fn store(&self, request: RunRequest) -> RunRequest {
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
        let labels = labels.into_iter().filter_map(|(key, value)| Some((key, value?)));
        labels.fold(request, |request, (key, value)| request.metadata(key, value))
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
        let agents = builder.parts.agents.iter().map(|definition| definition());
        let agents: BTreeMap<_, _> = agents.map(|it| (it.declared_as, it.outline.label)).collect();
        for (agent, label) in agents {
            builder.parts.skills.give(agent, label, skills.clone());
        }
        Ok(builder)
    }
}

/// The value of `--model`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ModelChoice(String);

impl ModelChoice {
    pub(super) fn add_to(&self, builder: RuntimeBuilder) -> Result<RuntimeBuilder, Error> {
        Ok(builder.model(AnyService::from_env(&self.0)?))
    }

    pub(super) fn forms() -> String {
        AnyService::forms()
    }
}

impl FromStr for ModelChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        AnyService::normalise(text).map(Self)
    }
}

impl fmt::Display for ModelChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
