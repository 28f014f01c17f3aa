//! The agents and the engine that the commands work with.

use std::path::{Path, PathBuf};

use super::access::Offer;
use super::approval::Always;
use super::coder::{Coder, WorkspaceCoder};
use super::database::Database;
use super::error::CliError;
use super::flags::{AgentFlags, EngineFlags, PlaceFlags};
use super::models::{Clients, ModelChoice, NoModel};
use super::rights::{Rights, RightsFlags};
use super::servers::Servers;
use super::settings::Settings;
use super::setup::Setup;
use super::tuning::Tuning;
use super::{hosted, traces};
use crate::sandbox::ShellKind;
use crate::{Description, Error, RunId, RunInfo, Runtime, RuntimeBuilder, StoreErrorKind};

const MODEL_VARIABLE: &str = "ZEITLICH_MODEL";

#[derive(Clone)]
pub(super) struct Program {
    /// The program's own, or that of the built-in coding agent.
    builder: RuntimeBuilder,
    pub(super) setup: Setup,
    pub(super) database: Database,
    creates_database: bool,
    /// None on the embedded engine.
    servers: Option<Servers>,
}

impl Program {
    pub(super) fn new(
        own: Option<RuntimeBuilder>,
        flags: EngineFlags,
        creates_database: bool,
    ) -> Result<Self, CliError> {
        let EngineFlags { database, namespace, max_requests, servers } = flags;
        let program = match own {
            Some(_) => {
                std::env::current_exe().ok().and_then(|it| it.file_stem().map(PathBuf::from))
            }
            None => Some("zeitlich".into()),
        };
        let database = Database::new(database, &servers, program.as_deref())?;
        let (namespace, servers) =
            (namespace.unwrap_or_default(), Servers::new(servers, &database)?);
        let setup = Setup {
            is_built_in: own.is_none(),
            files: database.files.clone(),
            clients: Clients::new(max_requests),
            namespace: namespace.clone(),
            default_model: None,
            replacement: None,
            offer: Offer::default(),
            rights: (servers.is_some() || database.postgres.is_some()).then(Rights::default),
            own_run: None,
            always: Always::default(),
            signed_in: Default::default(),
            new_runs: None,
        };
        let mut builder = own.unwrap_or_else(|| {
            let agents = hosted::add_agents(Runtime::builder());
            let agents = agents.agent::<Coder>().agent::<WorkspaceCoder>();
            setup.add_providers(agents, &Settings::default())
        });
        if traces::wants_content() {
            builder = builder.trace_content(true);
        }
        Ok(Self { builder, setup, database, creates_database, servers })
    }

    pub(super) fn is_built_in(&self) -> bool {
        self.setup.is_built_in
    }

    pub(super) fn is_on_temporal(&self) -> bool {
        self.servers.is_some()
    }

    /// Whether other machines can start runs.
    pub(super) fn is_shared(&self) -> bool {
        self.is_on_temporal() || self.database.postgres.is_some()
    }

    pub(super) fn describe(&self) -> Result<Description, Error> {
        self.builder.describe()
    }

    fn with_setup(&self, change: impl FnOnce(&mut Setup)) -> Self {
        let mut program = self.clone();
        change(&mut program.setup);
        program
    }

    pub(super) fn offering(&self, offer: Offer) -> Result<Self, CliError> {
        if !offer.access.is_empty() {
            self.check_takes_sandbox_flags()?;
        }
        Ok(self.with_setup(|setup| setup.offer = offer))
    }

    /// Also offers what a run or a thread that the user has chosen was started with.
    pub(super) fn trusting(&self, settings: &Settings) -> Result<Self, CliError> {
        let offer = self.setup.offer.clone().widened_to(&settings.access)?;
        Ok(self.with_setup(|setup| {
            setup.offer = offer;
            if let Some(rights) = &mut setup.rights {
                rights.widen_to(settings);
            }
        }))
    }

    pub(super) fn granting(&self, flags: RightsFlags) -> Result<Self, CliError> {
        let RightsFlags { workspace, shell, mcp, skills } = flags;
        if !workspace.is_empty() || shell.is_some() {
            self.check_takes_sandbox_flags()?;
        }
        let skills = skills.iter().map(|path| self.named_directory("--skills", path));
        let rights = Rights {
            host_shell: shell == Some(ShellKind::Host),
            directories: Result::from_iter(workspace.iter().map(|path| self.workspace(path)))?,
            mcp_files: mcp,
            skills: Result::from_iter(skills)?,
        };
        rights.check_together().map_err(CliError::Usage)?;
        Ok(self.with_setup(|setup| setup.rights = Some(rights)))
    }

    pub(super) fn working_for(&self, run: &RunId) -> Self {
        self.with_setup(|setup| setup.own_run = Some((self.setup.namespace.clone(), run.clone())))
    }

    pub(super) fn replacing(&self, model: Option<ModelChoice>, runs: &[RunInfo]) -> Self {
        let runs = runs.iter().map(|run| run.run_id.clone()).collect();
        self.with_setup(|setup| setup.replacement = model.map(|model| (model, runs)))
    }

    /// `model` is for the runs that name none.
    pub(super) fn defaulting_to(&self, model: Option<ModelChoice>) -> Self {
        self.with_setup(|setup| setup.default_model = model)
    }

    /// The one in `ZEITLICH_MODEL`, unless the program has models of its own.
    pub(super) fn model_in_variable(&self) -> Result<Option<ModelChoice>, CliError> {
        let named = std::env::var_os(MODEL_VARIABLE).unwrap_or_default();
        let named = named.to_string_lossy();
        if named.trim().is_empty() {
            return Ok(None);
        }
        let own = self.describe()?;
        if own.has_default_model || own.configures_runs {
            return Ok(None);
        }
        let refuse = |fix| CliError::Usage(format!("{MODEL_VARIABLE} names no model; {fix}"));
        named.parse().map(Some).map_err(refuse)
    }

    /// On Temporal this is a client, which takes no steps.
    pub(super) async fn open(&self) -> Result<Runtime, Error> {
        let builder = self.builder.clone().configure_runs(self.setup.clone());
        let runtime = match &self.servers {
            Some(servers) => servers.client(builder).await?,
            None => {
                let must_exist = self.database.was_named() && !self.creates_database;
                // The paths in a command's flags are those of the machine that it is typed on.
                let names_files = |it: &Settings| it.workspace.is_some() || it.copy_of.is_some();
                let database =
                    self.database.embedded().keep_deadlines(false).must_exist(must_exist);
                let database = database
                    .start_on_this_machine(self.setup.new_runs.as_ref().is_some_and(names_files));
                builder.embedded(database).await.map_err(|error| self.with_advice(error))?
            }
        };
        Ok(runtime.any_namespace(&self.setup.namespace))
    }

    /// A runtime that changes nothing, not even the format of what is stored.
    pub(super) async fn open_to_read(&self) -> Result<Runtime, Error> {
        let builder = self.builder.clone().configure_runs(self.setup.clone());
        match &self.servers {
            Some(servers) => servers.reader(builder).await,
            None => {
                let runtime = builder.embedded(self.database.embedded().read_only(true)).await;
                runtime.map_err(|error| self.with_advice(error))
            }
        }
    }

    /// Whoever has not named the database may not know how to.
    fn with_advice(&self, error: Error) -> Error {
        match &error {
            Error::Store(why)
                if why.kind() == StoreErrorKind::Configuration && !self.database.was_named() =>
            {
                Error::Setup(format!("{why}; --db or ZEITLICH_DB names another file"))
            }
            _ => error,
        }
    }

    /// Refuses a missing key before a run uses up its id. Workers have sandbox keys of their own.
    pub(super) async fn open_for_new_runs(&self, settings: &Settings) -> Result<Runtime, Error> {
        if let (Some(sandbox), None) = (&settings.sandbox, &self.servers) {
            sandbox.check_key()?;
        }
        // Before the database is made.
        if let Some(model) = &settings.model {
            self.setup.clients.get(model, &settings.tuning)?;
        }
        let program = self.with_setup(|setup| setup.new_runs = Some(settings.clone()));
        let runtime = program.open().await?;
        runtime.prepare(&settings.labels()).await?;
        Ok(runtime)
    }

    /// Takes steps from Temporal from now on. None on the embedded engine.
    pub(super) async fn start_worker(&self) -> Result<Option<Runtime>, Error> {
        let Some(servers) = &self.servers else { return Ok(None) };
        self.check_default_model()?;
        let mut builder = self.builder.clone();
        if !self.describe()?.has_default_model {
            builder = builder.model(NoModel);
        }
        servers
            .worker(builder.configure_runs(self.setup.clone()), self.setup.own_run.as_ref())
            .await
            .map(Some)
    }

    /// A worker without the key could work on none of the runs that name no model.
    pub(super) fn check_default_model(&self) -> Result<(), Error> {
        if let Some(model) = &self.setup.default_model {
            self.setup.clients.get(model, &Tuning::default())?;
        }
        Ok(())
    }

    /// The settings that the flags of this command give.
    pub(super) fn settings(
        &self,
        agent: &AgentFlags,
        place: PlaceFlags,
    ) -> Result<Settings, CliError> {
        let PlaceFlags { workspace, sandbox, skills, mcp } = place;
        if workspace.is_some() || sandbox.is_some() || agent.shell.is_some() {
            self.check_takes_sandbox_flags()?;
        }
        Ok(Settings {
            model: ModelChoice::of(&agent.model),
            tuning: agent.tuning.clone(),
            workspace: workspace.map(|path| self.workspace(&path)).transpose()?,
            copy_of: None,
            sandbox,
            shell: agent.shell,
            access: self.setup.offer.access.clone(),
            ask: agent.ask || !agent.allow.is_empty(),
            allow: agent.allow.clone(),
            mcp,
            skills: skills.map(|path| self.named_directory("--skills", &path)).transpose()?,
            files: self.shared_files(),
        })
    }

    /// Adds the defaults of a new run, and refuses settings that do not go together.
    pub(super) fn with_defaults(&self, mut settings: Settings) -> Result<Settings, CliError> {
        if settings.model.is_none() {
            settings.model = self.model_in_variable()?;
        }
        settings.check_together().map_err(CliError::Usage)?;
        match &settings.workspace {
            Some(workspace) => self.check_database_is_outside(workspace)?,
            None if settings.copy_of.is_some() || settings.access.needs_real_shell() => {
                settings.shell.get_or_insert(ShellKind::Isolated);
            }
            None => {}
        }
        Ok(settings)
    }

    /// Refuses the flags that say where and how the built-in agent works.
    pub(super) fn check_takes_sandbox_flags(&self) -> Result<(), CliError> {
        if !self.is_built_in() {
            let problem = "--read-only, --internet, --env, --workspace, --copy, --sandbox and --shell are for the built-in coding agent";
            return Err(CliError::Usage(problem.to_owned()));
        }
        Ok(())
    }

    pub(super) fn starts_a_workflow(&self, named: Option<&str>) -> Result<bool, Error> {
        let description = self.describe()?;
        let names = description.top_level_names();
        let name = named.or(names.first().copied().filter(|_| names.len() == 1));
        Ok(description.agents.iter().any(|it| it.is_workflow && Some(it.name) == name))
    }

    /// The agent that `run` starts, once it is known to have a model.
    pub(super) fn agent(
        &self,
        named: Option<String>,
        settings: &Settings,
    ) -> Result<String, CliError> {
        let description = self.describe()?;
        let agent = match (named, &description.top_level_names()[..]) {
            (Some(_), _) if self.is_built_in() => {
                return Err(CliError::Usage("--agent is for a program's own agents".to_owned()));
            }
            (None, _) if self.is_built_in() => settings.coder().to_owned(),
            (Some(named), _) => named,
            (None, [only]) => (*only).to_owned(),
            (None, all) => {
                return Err(CliError::Usage(format!(
                    "choose with --agent among: {}",
                    all.join(", ")
                )));
            }
        };
        if settings.lacks_model(&description, &agent) {
            return Err(CliError::Usage(format!(
                "choose a model with --model {}, or set {MODEL_VARIABLE}",
                ModelChoice::forms()
            )));
        }
        Ok(agent)
    }

    /// The canonical path of the directory that `flag` names.
    pub(super) fn named_directory(&self, flag: &str, path: &Path) -> Result<String, CliError> {
        let refuse = |why: &dyn std::fmt::Display| {
            CliError::Usage(format!("{flag} {}: {why}", path.display()))
        };
        let found = path.read_dir().and_then(|_| path.canonicalize());
        let found = found.map_err(|error| refuse(&format_args!("{error}; name a directory")))?;
        let mut places = self.database.file.ancestors().filter_map(|it| it.canonicalize().ok());
        if !self.database.was_named() && places.any(|place| place == found) {
            return Err(refuse(&"it holds the default database; name one outside it with --db"));
        }
        found
            .into_os_string()
            .into_string()
            .map_err(|_| refuse(&"its path is not UTF-8; rename it"))
    }

    /// The canonical path of `--workspace`. It is checked before a database is made inside it.
    fn workspace(&self, path: &Path) -> Result<String, CliError> {
        let directory = self.named_directory("--workspace", path)?;
        self.check_database_is_outside(&directory).map(|()| directory)
    }

    /// One `git clean` in the workspace would take every run with it.
    fn check_database_is_outside(&self, workspace: &str) -> Result<(), CliError> {
        let is_inside = |path: &&PathBuf| {
            // A link in the workspace can be removed too, so the directory that holds it counts.
            let mut ends = [Some(path.as_path()), path.parent()].into_iter().flatten();
            ends.any(|end| {
                let nearest = end.ancestors().find_map(|it| it.canonicalize().ok());
                nearest.is_some_and(|it| it.starts_with(workspace))
            })
        };
        if self.database.postgres.is_some() {
            return Some(&self.setup.files).filter(is_inside).map_or(Ok(()), |files| {
                let files = files.display();
                Err(CliError::Usage(format!(
                    "{files} is inside the workspace; name a directory outside it with --files"
                )))
            });
        }
        let Some(inside) = [&self.database.file, &self.setup.files].into_iter().find(is_inside)
        else {
            return Ok(());
        };
        Err(CliError::Usage(format!(
            "{} is inside the workspace, where the agent could delete it; name a database outside \
             it with --db, and move an existing one there with the files whose names start like its own",
            inside.display()
        )))
    }

    /// The place that a new run names for its files, so that all workers use the same one.
    fn shared_files(&self) -> Option<String> {
        let is_shared = self.is_built_in() && self.is_on_temporal();
        self.setup.files.to_str().filter(|_| is_shared).map(str::to_owned)
    }
}
