//! The settings of the runs that the server's clients start.

use crate::cli::settings::{Labels, Settings};
use crate::server::NewRun;
use crate::{Description, Error, RequestError, RequestErrorKind};

pub(super) struct NewRunLabels {
    pub(super) is_built_in: bool,
    pub(super) description: Description,
    /// Those of a run on a new thread.
    pub(super) settings: Settings,
}

impl NewRunLabels {
    pub(super) fn of(&self, run: &NewRun<'_>) -> Result<Labels, Error> {
        let mut settings = self.settings.clone();
        // A thread stays where it is, so that no request moves it to this server's workspace.
        if let Some(earlier) = run.earlier {
            Settings::check_but_model(&earlier.metadata).map_err(Error::Setup)?;
            let stored = Settings::of(&earlier.metadata);
            settings = Settings { model: stored.model.or(settings.model), ..stored };
        }
        if self.settings.ask {
            settings.ask = true;
            settings.allow = self.settings.allow.clone();
        }
        if let (Some(source), Some(_)) = (run.earlier, run.fork_turn) {
            settings
                .check_can_fork(source)
                .map_err(|why| RequestError::new(RequestErrorKind::SandboxMismatch, why))?;
        }
        let coder = settings.coder();
        if self.is_built_in && run.agent != coder {
            let message = format!("the agent here is `{coder}`; leave `agent` out");
            return Err(RequestError::new(RequestErrorKind::UnknownAgent, message).into());
        }
        if settings.lacks_model(&self.description, run.agent) {
            return Err(Error::Setup("the server has no model; start it with --model".to_owned()));
        }
        Ok(settings.labels())
    }
}
