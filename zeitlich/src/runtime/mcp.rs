//! Giving agents the tools of MCP servers, and going on after a sign-in.

use super::{RunHandle, Runtime, RuntimeBuilder};
use crate::agent::DeclaredAgent;
use crate::error::Error;
use crate::execution::registry::AgentType;
use crate::mcp::{McpCaller, McpServer, McpTools};
use crate::types::PendingKind;

impl RuntimeBuilder {
    /// Gives the agent or subagent `A` the tools, resources and instructions of an MCP server.
    pub fn mcp<A: DeclaredAgent>(mut self, tools: &McpTools) -> Self {
        self.parts.mcp.push((AgentType::new::<A>(), tools.clone()));
        self
    }

    /// Gives those to each agent that has been added so far, but not to its subagents.
    pub fn mcp_for_agents(mut self, tools: &McpTools) -> Self {
        for agent in self.parts.top_level() {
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
    /// # Errors
    ///
    /// As for [`McpServer::finish_sign_in`], or if the store fails. The runs then go on waiting.
    pub async fn finish_sign_in(
        &self,
        server: &McpServer,
        user: Option<&str>,
        redirected_to: &str,
    ) -> Result<Vec<RunHandle>, Error> {
        let caller = McpCaller::of(&self.namespace, user.map(str::to_owned));
        let signed_in = server.finish_for_runs(&caller, redirected_to).await?;
        let mut handles: Vec<RunHandle> = Vec::new();
        for run in signed_in.runs {
            let root = match self.run_info(run).await {
                Err(Error::UnknownRun(_)) => continue,
                run => self.run_info(run?.root).await?,
            };
            for item in &root.pending {
                if item.kind != PendingKind::SignIn || item.url.as_ref() != Some(&signed_in.url) {
                    continue;
                }
                match self.approve(&root.run_id, &item.id).await {
                    // Somebody has denied it or cancelled the run meanwhile.
                    Err(Error::Request(_) | Error::RunEnded(_)) => {}
                    handle => {
                        handles.retain(|earlier| *earlier.run_id() != root.run_id);
                        handles.push(handle?);
                    }
                }
            }
        }
        Ok(handles)
    }
}
