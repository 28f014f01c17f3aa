//! Where the routes get their runtimes. The command line has one for each set of flags.

use std::collections::BTreeMap;

use crate::{Error, RequestError, RequestErrorKind, RunInfo, Runtime};

/// A run's metadata.
pub(crate) type Labels = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Work,
    /// No model is called, so no key is needed.
    Cancel,
    /// Nothing is set going.
    Watch,
}

/// What a new run goes on from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Earlier<'a> {
    Nothing,
    /// The last run on its thread.
    Thread(&'a RunInfo),
    /// The run to branch off, and the last turn to keep.
    Fork(&'a RunInfo, u32),
}

impl<'a> Earlier<'a> {
    pub(crate) fn run(self) -> Option<&'a RunInfo> {
        match self {
            Self::Nothing => None,
            Self::Thread(run) | Self::Fork(run, _) => Some(run),
        }
    }
}

#[async_trait::async_trait]
pub(crate) trait Host: Send + Sync {
    fn reader(&self) -> &Runtime;

    /// The runtime for the runs with these labels.
    async fn runtime(&self, _: &Labels, _: Purpose) -> Result<Runtime, Error> {
        Ok(self.reader().clone())
    }

    /// The agents that a client can start.
    fn agents(&self) -> Vec<&'static str> {
        self.reader().agent_names()
    }

    /// The agent of a new run, and its reserved labels.
    fn new_run(
        &self,
        named: Option<String>,
        earlier: Earlier<'_>,
    ) -> Result<(String, Labels), Error> {
        Ok((choose_agent(&self.agents(), named, earlier)?, Labels::new()))
    }

    /// Tells the operator of something that no request asked about.
    fn report(&self, news: &str) {
        tracing::warn!("{news}");
    }
}

impl Host for Runtime {
    fn reader(&self) -> &Runtime {
        self
    }
}

pub(crate) fn choose_agent(
    agents: &[&str],
    named: Option<String>,
    earlier: Earlier<'_>,
) -> Result<String, Error> {
    match (named.or_else(|| Some(earlier.run()?.agent.clone())), agents) {
        (Some(agent), _) => Ok(agent),
        (None, [only]) => Ok((*only).to_owned()),
        (None, all) => {
            let message = format!("set `agent` to one of: {}", all.join(", "));
            Err(RequestError::new(RequestErrorKind::UnknownAgent, message).into())
        }
    }
}
