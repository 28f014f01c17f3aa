//! Gives each run that is served the settings that it was started with.

use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use crate::cli::settings::Settings;
use crate::cli::{Program, coder, terminal};
use crate::server::host::{Earlier, Host, Labels, Purpose, choose_agent};
use crate::util::sync::lock;
use crate::{Error, RequestError, RequestErrorKind, Runtime};

pub(super) struct Runtimes {
    program: Program,
    /// Those of a run on a new thread.
    settings: Settings,
    reader: Runtime,
    /// Clients cannot choose settings, so there are only as many as the operator has used.
    opened: Mutex<Vec<(Settings, Arc<OnceCell<Runtime>>)>>,
}

impl Runtimes {
    /// Fails now if new runs would, as for lack of a key.
    pub(super) async fn open(program: Program, settings: Settings) -> Result<Self, Error> {
        settings.sandbox.iter().try_for_each(|sandbox| sandbox.check_key())?;
        let reader = program.open(&Settings::default()).await?;
        let runtimes = Self { program, settings, reader, opened: Mutex::default() };
        runtimes.with(runtimes.settings.clone()).await?;
        Ok(runtimes)
    }

    pub(super) async fn shut_down(&self) {
        let opened = std::mem::take(&mut *lock(&self.opened));
        for runtime in opened.iter().filter_map(|(_, cell)| cell.get()) {
            runtime.clone().shut_down().await;
        }
    }

    fn cell(&self, settings: &Settings) -> Arc<OnceCell<Runtime>> {
        let mut opened = lock(&self.opened);
        let known = opened.iter().find(|(known, _)| known == settings).map(|it| Arc::clone(&it.1));
        known.unwrap_or_else(|| Arc::clone(&opened.push_mut((settings.clone(), Arc::default())).1))
    }

    async fn with(&self, settings: Settings) -> Result<Runtime, Error> {
        self.cell(&settings).get_or_try_init(|| self.program.open(&settings)).await.cloned()
    }

    fn stored(&self, labels: &Labels) -> Settings {
        let stored = Settings::of(labels);
        Settings { model: stored.model.or_else(|| self.settings.model.clone()), ..stored }
    }
}

#[async_trait::async_trait]
impl Host for Runtimes {
    fn reader(&self) -> &Runtime {
        &self.reader
    }

    async fn runtime(&self, labels: &Labels, purpose: Purpose) -> Result<Runtime, Error> {
        if matches!(purpose, Purpose::Work | Purpose::Cancel) {
            Settings::check_but_model(labels).map_err(Error::Setup)?;
        }
        let settings = self.stored(labels);
        // The one that drives a run has its events first, and cancels it at once.
        match (self.cell(&settings).get(), purpose) {
            (Some(runtime), _) => Ok(runtime.clone()),
            (None, Purpose::Watch) => Ok(self.reader.clone()),
            (None, Purpose::Cancel) => self.with(settings.without_model()).await,
            (None, Purpose::Work) => self.with(settings).await,
        }
    }

    fn agents(&self) -> Vec<&'static str> {
        match self.program.is_built_in() {
            true => vec![coder::name(&self.settings)],
            false => self.reader.agent_names(),
        }
    }

    /// A thread stays where it is, so that no request moves it to this server's workspace.
    fn new_run(
        &self,
        named: Option<String>,
        earlier: Earlier<'_>,
    ) -> Result<(String, Labels), Error> {
        if let Some(run) = earlier.run() {
            Settings::check_but_model(&run.metadata).map_err(Error::Setup)?;
        }
        let mut settings =
            earlier.run().map_or_else(|| self.settings.clone(), |run| self.stored(&run.metadata));
        if self.settings.ask {
            (settings.ask, settings.allow) = (true, self.settings.allow.clone());
        }
        if let Earlier::Fork(source, turn) = earlier {
            settings
                .check_can_fork(source, turn)
                .map_err(|why| RequestError::new(RequestErrorKind::SandboxMismatch, why))?;
        }
        let agent = choose_agent(&self.agents(), named, earlier)?;
        let built_in = Some(coder::name(&settings)).filter(|_| self.program.is_built_in());
        if let Some(only) = built_in.filter(|only| *only != agent) {
            let message = format!("the agent here is `{only}`; leave `agent` out");
            return Err(RequestError::new(RequestErrorKind::UnknownAgent, message).into());
        }
        if self.program.lacks_model(&agent, &settings)? {
            return Err(Error::Setup("the server has no model; start it with --model".to_owned()));
        }
        Ok((agent, settings.labels()))
    }

    fn report(&self, news: &str) {
        terminal::note(format_args!("{news}\n"));
    }
}
