//! Gives each run the model, the sandbox and the tools that its settings name.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::access::{Grants, Offer};
use super::approval::{Always, AskFirst};
use super::models::{Clients, ModelChoice, NoModel};
use super::rights::Rights;
use super::settings::{Labels, Settings};
use super::{hosted, mcp};
use crate::sandbox::{Local, ShellKind, Workspace};
use crate::skill::Skills;
use crate::{Configuration, Error, Purpose, RunId, RunLabels, RuntimeBuilder};

/// What this process has for its runs.
#[derive(Clone)]
pub(super) struct Setup {
    /// Whether the runs are the built-in coding agent's, whose providers the settings choose.
    pub(super) is_built_in: bool,
    /// Where that agent's files go, unless a run names another place.
    pub(super) files: PathBuf,
    pub(super) clients: Clients,
    /// The command's own, whose sign-ins list the tools of MCP servers.
    pub(super) namespace: String,
    /// For the runs that name none.
    pub(super) default_model: Option<ModelChoice>,
    /// What `resume --model` gives to these runs in place of their own.
    pub(super) replacement: Option<(ModelChoice, Vec<RunId>)>,
    pub(super) offer: Offer,
    /// None on SQLite, where only the database's owner starts runs.
    pub(super) rights: Option<Rights>,
    /// The run that the offer and the rights are for, with its namespace, in a command that is a
    /// worker while it waits.
    pub(super) own_run: Option<(String, RunId)>,
    pub(super) always: Always,
    /// The addresses of the sign-ins that this command has finished.
    pub(super) signed_in: Arc<Mutex<Vec<String>>>,
    /// The settings of the runs that this command starts.
    pub(super) new_runs: Option<Settings>,
}

impl Configuration for Setup {
    type Choice = (Settings, Purpose);

    fn choose(&self, run: &RunLabels<'_>) -> Result<Self::Choice, Error> {
        let labels: Labels = run.iter().map(|(key, value)| (key.into(), value.into())).collect();
        let stored = Settings::of(&labels);
        if run.purpose() == Purpose::CleanUp {
            return Ok((stored.for_clean_up(), Purpose::CleanUp));
        }
        let replacement = self.replacement_in(run.root());
        Settings::check_but_model(&labels).map_err(Error::Setup)?;
        if replacement.is_none() {
            Settings::check_model(&labels).map_err(Error::Setup)?;
        }
        mcp::check_hides_tokens(&stored)?;
        let mut settings = stored.with_model(replacement);
        settings.model = settings.model.or_else(|| self.default_model.clone());
        if run.purpose() == Purpose::Check {
            // Rights and variables come with the flags of whatever takes the run.
            let access = Grants::default();
            return Ok((Settings { mcp: None, access, ..settings }, Purpose::Check));
        }
        if let Some((namespace, own)) = &self.own_run
            && (namespace.as_str(), Some(own)) != (run.namespace(), run.root())
        {
            return Err(Error::Setup(format!("this command works only on the run `{own}`")));
        }
        if let Some(flags) = self.lacking(&settings) {
            return Err(Error::Setup(format!(
                "the run asks for {flags}; start each worker or server that takes it with that"
            )));
        }
        Ok((settings, Purpose::Work))
    }

    async fn configure(
        &self,
        mut builder: RuntimeBuilder,
        (settings, purpose): &Self::Choice,
    ) -> Result<RuntimeBuilder, Error> {
        if self.is_built_in {
            builder = self.add_providers(builder, settings);
        }
        if settings.ask {
            let ask = AskFirst { allowed: settings.allow.clone(), always: self.always.clone() };
            builder = builder.hooks_for_all(ask);
        }
        if let Some(directory) = &settings.skills {
            builder = builder.skills_for_agents(Skills::load(directory)?);
        }
        if let Some(model) = &settings.model {
            builder = match purpose {
                Purpose::Check => builder.model(NoModel),
                _ => builder.model(self.clients.get(model, &settings.tuning)?),
            };
            if let Some(price) = settings.tuning.price() {
                builder =
                    model.to_string().split(',').fold(builder, |it, name| it.price(name, price));
            }
        }
        if let Some(file) = &settings.mcp {
            builder =
                mcp::add(builder, file, &self.namespace, settings.confining_workspace()).await?;
        }
        // A run that has begun goes on, also if a tool has gone since.
        let is_new = |new: &Settings| (&new.allow, &new.mcp) == (&settings.allow, &settings.mcp);
        if !settings.allow.is_empty() && self.new_runs.as_ref().is_some_and(is_new) {
            let agents = builder.describe()?.agents;
            let tools =
                agents.iter().flat_map(|agent| &agent.tools).map(|tool| tool.name()).collect();
            settings.allow.iter().try_for_each(|it| it.check_tool(&tools)).map_err(Error::Setup)?;
        }
        Ok(builder)
    }
}

impl Setup {
    /// The flags that this process would need for a run with these settings.
    pub(super) fn lacking(&self, settings: &Settings) -> Option<String> {
        let mut flags = self.rights.as_ref().map(|it| it.lacking(settings)).unwrap_or_default();
        let access = self.offer.lacking(&settings.access);
        flags.extend((!access.is_empty()).then(|| access.flags()));
        (!flags.is_empty()).then(|| flags.join(" "))
    }

    /// The model that replaces that of a root run. With no run, the one that any of them gets.
    pub(super) fn replacement_in(&self, run: Option<&RunId>) -> Option<ModelChoice> {
        let (model, runs) = self.replacement.as_ref()?;
        run.is_none_or(|run| runs.contains(run)).then(|| model.clone())
    }

    /// Adds those of the built-in agent.
    pub(super) fn add_providers(
        &self,
        builder: RuntimeBuilder,
        settings: &Settings,
    ) -> RuntimeBuilder {
        hosted::add_providers(builder, settings.sandbox.as_ref())
            .provider(self.local(settings).shell(settings.shell.unwrap_or(ShellKind::Virtual)))
            .provider(self.workspace(settings).shell(settings.shell.unwrap_or(ShellKind::Isolated)))
    }

    pub(super) fn local(&self, settings: &Settings) -> Local {
        let Offer { access, values } = self.offer.part_for(&settings.access);
        let mut local = Local::new(self.files_of(settings));
        for path in access.read_only {
            local = local.read_only(path);
        }
        for (name, value) in values {
            local = local.env(name, value);
        }
        if access.internet { local.internet(true) } else { local }
    }

    pub(super) fn workspace(&self, settings: &Settings) -> Workspace {
        let Offer { access, values } = self.offer.part_for(&settings.access);
        // A request that names no workspace must not get the directory that a worker started in.
        let unnamed = if self.rights.is_some() { "" } else { "." };
        let mut workspace = Workspace::new(settings.workspace.as_deref().unwrap_or(unnamed))
            .data_dir(self.files_of(settings).join("workspaces"));
        for path in access.read_only {
            workspace = workspace.read_only(path);
        }
        for (name, value) in values {
            workspace = workspace.env(name, value);
        }
        if access.internet { workspace.internet(true) } else { workspace }
    }

    fn files_of(&self, settings: &Settings) -> PathBuf {
        settings.files.as_ref().map_or_else(|| self.files.clone(), PathBuf::from)
    }
}
