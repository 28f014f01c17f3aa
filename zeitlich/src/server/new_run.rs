//! The application's say in the runs that clients start.

use std::collections::BTreeMap;

use crate::{Description, Error, RequestError, RequestErrorKind, RunInfo};

/// A run's metadata.
pub(super) type Labels = BTreeMap<String, String>;
pub(super) type LabelRuns = dyn Fn(&NewRun<'_>) -> Result<Labels, Error> + Send + Sync;

/// A run that a client has asked for, as [`ApiBuilder::label_runs`](super::ApiBuilder::label_runs)
/// sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NewRun<'a> {
    /// The name of its agent.
    pub agent: &'a str,
    /// The run that it forks, or else the last run on the thread that it continues.
    pub earlier: Option<&'a RunInfo>,
    /// The last turn of `earlier` that it keeps, if it is a fork.
    pub fork_turn: Option<u32>,
}

/// Which runs clients can start, and with what labels.
pub(super) struct StartRules {
    pub(super) description: Description,
    /// Those that a client can choose.
    pub(super) agents: Vec<String>,
    pub(super) label_runs: Option<Box<LabelRuns>>,
}

impl StartRules {
    /// The agent that the request names, or else that of the earlier run, or else the only one.
    pub(super) fn choose_agent(
        &self,
        named: Option<String>,
        earlier: Option<&RunInfo>,
    ) -> Result<String, Error> {
        match (named, earlier, &self.agents[..]) {
            (Some(agent), ..) => Ok(agent),
            (None, Some(run), _) => Ok(run.agent.clone()),
            (None, None, [only]) => Ok(only.clone()),
            (None, None, all) => Err(unknown(format!("set `agent` to one of: {}", all.join(", ")))),
        }
    }

    /// Refuses the run, or gives the labels that the application adds to it.
    pub(super) fn admit(&self, run: &NewRun<'_>) -> Result<Labels, Error> {
        let labels = match &self.label_runs {
            Some(label_runs) => label_runs(run)?,
            None => Labels::new(),
        };
        let goes_on = run.earlier.is_some_and(|earlier| earlier.agent == run.agent);
        if !(goes_on || self.agents.iter().any(|agent| agent == run.agent)) {
            let (agent, all) = (run.agent, self.agents.join(", "));
            return Err(unknown(format!("there is no agent `{agent}`; they are: {all}")));
        }
        Ok(labels)
    }
}

fn unknown(message: String) -> Error {
    RequestError::new(RequestErrorKind::UnknownAgent, message).into()
}
