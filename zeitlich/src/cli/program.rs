//! The agents and the engine that the commands work with.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::access::{Access, Offer};
use super::approval::{Always, AskFirst};
use super::args::EngineFlags;
use super::models::{Clients, ModelChoice};
use super::servers::Servers;
use super::settings::Settings;
use super::{CliError, coder};
use crate::execution::registry::Registry;
use crate::sandbox::{Local, Workspace};
use crate::{Embedded, Error, RunId, RunInfo, Runtime, RuntimeBuilder, SandboxId};

const MODEL_VARIABLE: &str = "ZEITLICH_MODEL";

#[derive(Clone)]
pub(super) struct Program {
    /// None for the built-in coding agent.
    own: Option<RuntimeBuilder>,
    /// On Temporal it is never opened, and only says where the built-in agent's files go.
    database: PathBuf,
    database_was_named: bool,
    lease: Option<Duration>,
    namespace: String,
    clients: Clients,
    /// None on the embedded engine.
    pub(super) servers: Option<Servers>,
    /// What `resume --model` gives to these runs in place of their own.
    replacement: Option<(ModelChoice, Vec<RunId>)>,
    pub(super) offer: Offer,
    /// The run that the offer is for, in a command that also takes the steps of other runs.
    pub(super) own_run: Option<RunId>,
    pub(super) always: Always,
}

impl Program {
    pub(super) fn new(own: Option<RuntimeBuilder>, flags: EngineFlags) -> Result<Self, CliError> {
        let EngineFlags { db: named, lease, namespace, max_requests, servers } = flags;
        let (namespace, servers) = (namespace.unwrap_or_default(), Servers::new(servers, lease)?);
        let default = || {
            let program = match own {
                Some(_) => std::env::current_exe().ok()?.file_stem()?.to_owned(),
                None => "zeitlich".into(),
            };
            Some(dirs::data_local_dir()?.join(program).join("zeitlich.db"))
        };
        let database_was_named = named.is_some();
        let database = named.or_else(default).and_then(|path| std::path::absolute(path).ok());
        let database = database.ok_or_else(|| {
            CliError::Usage("there is no place for the database; name a file with --db".to_owned())
        })?;
        let clients = Clients::new(max_requests);
        Ok(Self {
            own,
            database,
            database_was_named,
            lease,
            namespace,
            clients,
            servers,
            replacement: None,
            offer: Offer::default(),
            own_run: None,
            always: Always::default(),
        })
    }

    pub(super) fn offering(&self, offer: Offer) -> Result<Self, CliError> {
        self.check_sandbox_flags(!offer.access.is_empty())?;
        Ok(Self { offer, ..self.clone() })
    }

    /// Also offers what a run or a thread that the user has chosen was started with.
    pub(super) fn trusting(&self, access: &Access) -> Result<Self, CliError> {
        Ok(Self { offer: self.offer.clone().widened_to(access)?, ..self.clone() })
    }

    pub(super) fn working_for(&self, run: &RunId) -> Self {
        Self { own_run: Some(run.clone()), ..self.clone() }
    }

    /// The one in `ZEITLICH_MODEL`, unless the program has a default model of its own.
    pub(super) fn default_model(&self) -> Result<Option<ModelChoice>, CliError> {
        let has_its_own = self.own.as_ref().is_some_and(|it| it.parts.models.contains_key(&None));
        let named = std::env::var_os(MODEL_VARIABLE).unwrap_or_default();
        let named = named.to_string_lossy();
        if has_its_own || named.trim().is_empty() {
            return Ok(None);
        }
        let refuse = |fix| CliError::Usage(format!("{MODEL_VARIABLE} names no model; {fix}"));
        named.parse().map(Some).map_err(refuse)
    }

    pub(super) fn replacing(&self, model: Option<ModelChoice>, runs: &[RunInfo]) -> Self {
        let runs = runs.iter().map(|run| run.run_id.clone()).collect();
        Self { replacement: model.map(|model| (model, runs)), ..self.clone() }
    }

    /// The model that replaces the one of the root run `run`.
    pub(super) fn replacement_in(&self, run: &RunId) -> Option<ModelChoice> {
        let (model, runs) = self.replacement.as_ref()?;
        runs.contains(run).then(|| model.clone())
    }

    pub(super) fn is_built_in(&self) -> bool {
        self.own.is_none()
    }

    /// Refuses a missing sandbox key before a run uses up its id. Workers have keys of their own.
    pub(super) async fn open_for_new_runs(&self, settings: &Settings) -> Result<Runtime, Error> {
        if let (Some(sandbox), None) = (&settings.sandbox, &self.servers) {
            sandbox.check_key()?;
        }
        self.open(settings).await
    }

    /// On Temporal this is a client, which takes no steps.
    pub(super) async fn open(&self, settings: &Settings) -> Result<Runtime, Error> {
        let builder = self.equipped(settings).await?;
        let mut database =
            self.lease.into_iter().fold(Embedded::new(&self.database), Embedded::lease);
        database = database.keep_deadlines(false);
        let runtime = match &self.servers {
            Some(servers) => servers.client(builder).await?,
            None => builder.embedded(database).await?,
        };
        Ok(runtime.namespace(&self.namespace))
    }

    pub(super) fn registry(&self) -> Result<Registry, Error> {
        self.builder(&Settings::default()).parts.assemble().map_err(Error::Setup)
    }

    /// Refuses the flags that say where and how the built-in agent works.
    pub(super) fn check_sandbox_flags(&self, any_is_given: bool) -> Result<(), CliError> {
        if any_is_given && !self.is_built_in() {
            let problem = "--read-only, --internet, --env, --workspace, --copy, --sandbox and --shell are for the built-in coding agent";
            return Err(CliError::Usage(problem.to_owned()));
        }
        Ok(())
    }

    /// The agent that `run` starts, once it is known to have a model.
    pub(super) fn agent(
        &self,
        named: Option<String>,
        settings: &Settings,
    ) -> Result<String, CliError> {
        let registry = self.registry()?;
        let agent = match (named, &registry.top_level_names()[..]) {
            (Some(_), _) if self.is_built_in() => {
                return Err(CliError::Usage("--agent is for a program's own agents".to_owned()));
            }
            (None, _) if self.is_built_in() => coder::name(settings).to_owned(),
            (Some(named), _) => named,
            (None, [only]) => (*only).to_owned(),
            (None, all) => {
                return Err(CliError::Usage(format!(
                    "choose with --agent among: {}",
                    all.join(", ")
                )));
            }
        };
        if self.lacks_model(&agent, settings)? {
            return Err(CliError::Usage(format!(
                "choose a model with --model {}, or set {MODEL_VARIABLE}",
                ModelChoice::forms()
            )));
        }
        Ok(agent)
    }

    pub(super) fn lacks_model(&self, agent: &str, settings: &Settings) -> Result<bool, Error> {
        if settings.model.is_some() {
            return Ok(false);
        }
        let registry = self.registry()?;
        let definition = registry.agent(agent).map(|agent| &agent.definition);
        Ok(definition.is_ok_and(|it| registry.lacks_default_model(it)))
    }

    /// The canonical path of the directory that `flag` names.
    pub(super) fn directory(&self, flag: &str, path: &Path) -> Result<String, CliError> {
        let refuse = |why: &dyn std::fmt::Display| {
            CliError::Usage(format!("{flag} {}: {why}", path.display()))
        };
        let found = path.read_dir().and_then(|_| path.canonicalize());
        let found = found.map_err(|error| refuse(&format_args!("{error}; name a directory")))?;
        let mut places = self.database.ancestors().filter_map(|it| it.canonicalize().ok());
        if !self.database_was_named && places.any(|place| place == found) {
            return Err(refuse(&"it holds the default database; name one outside it with --db"));
        }
        found
            .into_os_string()
            .into_string()
            .map_err(|_| refuse(&"its path is not UTF-8; rename it"))
    }

    /// The canonical path of `--workspace`. It is checked before a database is made inside it.
    pub(super) fn workspace(&self, path: &Path) -> Result<String, CliError> {
        let directory = self.directory("--workspace", path)?;
        self.check_database_is_outside(&directory).map(|()| directory)
    }

    /// One `git clean` in the workspace would take every run with it.
    pub(super) fn check_database_is_outside(&self, workspace: &str) -> Result<(), CliError> {
        let is_inside = |path: &&PathBuf| {
            // A link in the workspace can be removed too, so the directory that holds it counts.
            let mut ends = [Some(path.as_path()), path.parent()].into_iter().flatten();
            ends.any(|end| {
                let nearest = end.ancestors().find_map(|it| it.canonicalize().ok());
                nearest.is_some_and(|it| it.starts_with(workspace))
            })
        };
        let files = self.own_files();
        let Some(inside) = [&self.database, &files].into_iter().find(is_inside) else {
            return Ok(());
        };
        Err(CliError::Usage(format!(
            "{} is inside the workspace, where the agent could delete it; name a database outside \
             it with --db, and move an existing one there with the files whose names start like its own",
            inside.display()
        )))
    }

    /// Where the files of a built-in agent's run are.
    pub(super) fn files(&self, run: &RunInfo) -> Option<PathBuf> {
        let settings = Settings::of(&run.metadata);
        let local = |id: &SandboxId| self.local(&settings).path(id);
        let workspace = settings.workspace.as_ref().map(PathBuf::from);
        let is_here = self.is_built_in() && !settings.is_hosted();
        workspace.or_else(|| run.sandbox_id.as_ref().map(local)).filter(|_| is_here)
    }

    /// What commands of a built-in agent's run have left in their `/tmp` and `HOME`.
    pub(super) fn scratch_files(&self, run: &RunInfo) -> Vec<PathBuf> {
        let settings = Settings::of(&run.metadata);
        match (&settings.workspace, &run.sandbox_id) {
            _ if !self.is_built_in() || settings.is_hosted() => Vec::new(),
            (Some(_), _) => self.in_place(&settings).scratch_files().unwrap_or_default(),
            (None, Some(id)) => self.local(&settings).scratch_files(id),
            (None, None) => Vec::new(),
        }
    }

    /// The place that a new run names for its files, so that all workers use the same one.
    pub(super) fn shared_files(&self) -> Option<String> {
        let is_shared = self.is_built_in() && self.servers.is_some();
        self.own_files().into_os_string().into_string().ok().filter(|_| is_shared)
    }

    /// With the model, the skills and the MCP servers that `settings` name.
    pub(super) async fn equipped(&self, settings: &Settings) -> Result<RuntimeBuilder, Error> {
        self.offer.check(&settings.access).map_err(Error::Setup)?;
        let builder = settings.add_skills(self.builder(settings))?;
        let builder = match &settings.model {
            Some(model) => builder.model(self.clients.get(model, &settings.tuning)?),
            None => builder,
        };
        super::mcp::add(builder, settings.mcp.as_deref()).await
    }

    /// Has no model from `settings` yet.
    pub(super) fn builder(&self, settings: &Settings) -> RuntimeBuilder {
        let mut builder = self.own.clone().unwrap_or_else(|| {
            coder::builder(self.local(settings), self.in_place(settings), settings)
        });
        builder.parts.limits.trace_content |= super::traces::wants_content();
        if settings.ask {
            let ask = AskFirst { allowed: settings.allow.clone(), always: self.always.clone() };
            builder.parts.shared_hooks.push(Arc::new(ask));
        }
        builder
    }

    pub(super) fn local(&self, settings: &Settings) -> Local {
        let Offer { access, values } = self.offer.meet(&settings.access).0;
        let local = Local::new(self.files_root(settings));
        let local = access.read_only.into_iter().fold(local, Local::read_only);
        let local = values.into_iter().fold(local, |local, (name, value)| local.env(name, value));
        if access.internet { local.internet(true) } else { local }
    }

    pub(super) fn in_place(&self, settings: &Settings) -> Workspace {
        let Offer { access, values } = self.offer.meet(&settings.access).0;
        let workspace = Workspace::new(settings.workspace.as_deref().unwrap_or("."))
            .data_dir(self.files_root(settings).join("workspaces"));
        let workspace = access.read_only.into_iter().fold(workspace, Workspace::read_only);
        let workspace = values.into_iter().fold(workspace, |it, (name, value)| it.env(name, value));
        if access.internet { workspace.internet(true) } else { workspace }
    }

    fn files_root(&self, settings: &Settings) -> PathBuf {
        settings.files.as_ref().map_or_else(|| self.own_files(), PathBuf::from)
    }

    fn own_files(&self) -> PathBuf {
        let mut root = self.database.clone().into_os_string();
        root.push("-files");
        root.into()
    }
}
