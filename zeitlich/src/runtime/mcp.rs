//! Giving agents the tools of MCP servers, and going on after a sign-in.

use std::time::Duration;

use super::{RunHandle, RunStatus, Runtime, RuntimeBuilder};
use crate::agent::DeclaredAgent;
use crate::error::Error;
use crate::execution::registry::AgentType;
use crate::mcp::{McpCaller, McpServer, McpTools, Waiter};
use crate::types::{PendingKind, RunId};

/// How long a run is watched that was at work during its sign-in. Nobody may ever resume it.
const WATCH_TIME: Duration = Duration::from_secs(3600);

impl RuntimeBuilder {
    /// Gives the agent or subagent `A` the tools, resources and instructions of an MCP server.
    pub fn mcp<A: DeclaredAgent>(mut self, tools: &McpTools) -> Self {
        self.parts.mcp.push((AgentType::new::<A>(), tools.clone()));
        self
    }

    /// Gives those to each agent that has been added so far, and to those that it hands over to, but not
    /// to its subagents.
    pub fn mcp_for_agents(mut self, tools: &McpTools) -> Self {
        for agent in self.parts.speakers() {
            self.parts.mcp.push((agent, tools.clone()));
        }
        self
    }
}

impl Runtime {
    /// Finishes a sign-in of this namespace, and sets the runs going that wait for it.
    ///
    /// `user` is whoever your own session says has come back, if the server has
    /// [an account for each user](McpServer::per_user). `redirected_to` is the address that their
    /// browser asked for, with its query.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// # let calendar = zeitlich::mcp::McpServer::url("https://calendar.example/mcp");
    /// let redirected_to = "/back/calendar?code=…&state=…";
    /// for run in runtime.finish_sign_in(&calendar, Some("user-4"), redirected_to).await? {
    ///     println!("{} goes on", run.run_id());
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`McpServer::finish_sign_in`], or if a run cannot be set going. Call this again with
    /// the same address to wake those that still wait.
    pub async fn finish_sign_in(
        &self,
        server: &McpServer,
        user: Option<&str>,
        redirected_to: &str,
    ) -> Result<Vec<RunHandle>, Error> {
        let caller = McpCaller::of(&self.namespace, user.map(str::to_owned));
        let (mut handles, mut woken, mut failure) = (Vec::<RunHandle>::new(), Vec::new(), None);
        for waiter in server.finish_for_runs(&caller, redirected_to).await? {
            let Woken { handle, busy_root } = match self.wake(&waiter).await {
                Ok(woken) => woken,
                Err(error) => {
                    failure = failure.or(Some(error));
                    continue;
                }
            };
            if let Some(handle) = handle {
                handles.retain(|earlier| earlier.run_id() != handle.run_id());
                handles.push(handle);
            }
            if let Some(root) = busy_root {
                let (server, caller) = (server.clone(), caller.clone());
                tokio::spawn(self.clone().wake_once_stopped(root, waiter, server, caller));
            } else {
                woken.push(waiter);
            }
        }
        server.forget_waiters(&caller, woken).await?;
        failure.map_or(Ok(handles), Err)
    }

    async fn wake(&self, waiter: &Waiter) -> Result<Woken, Error> {
        let root = match self.run_info(&waiter.run).await {
            Err(Error::UnknownRun(_)) => return Ok(Woken::default()),
            run => self.run_info(run?.root).await?,
        };
        let is_busy = !matches!(root.status, RunStatus::Stopped(_));
        let mut woken = Woken { handle: None, busy_root: is_busy.then(|| root.run_id.clone()) };
        for item in &root.pending {
            if item.kind != PendingKind::SignIn || item.url.as_ref() != Some(&waiter.url) {
                continue;
            }
            match self.approve(&root.run_id, &item.id).await {
                // Somebody has denied it or cancelled the run meanwhile.
                Err(Error::Request(_) | Error::RunEnded(_)) => {}
                handle => woken.handle = Some(handle?),
            }
        }
        Ok(woken)
    }

    async fn wake_once_stopped(
        self,
        root: RunId,
        waiter: Waiter,
        server: McpServer,
        caller: McpCaller,
    ) {
        let woken = async {
            loop {
                self.follow(&root).await?.outcome().await?;
                if self.wake(&waiter).await?.busy_root.is_none() {
                    return Ok::<_, Error>(server.forget_waiters(&caller, vec![waiter]).await?);
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let why = match tokio::time::timeout(WATCH_TIME, woken).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it has not stopped since".to_owned(),
        };
        tracing::warn!("the run `{root}` may still wait for a sign-in that is done: {why}");
    }
}

#[derive(Default)]
struct Woken {
    handle: Option<RunHandle>,
    /// The run's root, if that is at work. An item may be on its way there, as from a subagent.
    busy_root: Option<RunId>,
}
