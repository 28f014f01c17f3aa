//! The servers of a file.

use crate::mcp::{McpCaller, McpError, McpErrorKind, McpServer, McpTools, OAuth, TokenFiles};
use crate::{Error, RuntimeBuilder};

/// A fixed port, since a sign-in may be finished days after it began.
const REDIRECT_URL: &str = "http://127.0.0.1:27184/callback";

/// The canonical path of a file that has been found sound.
pub(in crate::cli) fn file(path: &str) -> Result<String, String> {
    McpServer::from_file(path).map_err(|error| error.to_string())?;
    let path = std::fs::canonicalize(path).map_err(|error| error.to_string())?;
    path.into_os_string().into_string().map_err(|_| "its path is not UTF-8; rename it".to_owned())
}

pub(super) fn read(file: &str, namespace: &str) -> Result<Vec<McpServer>, McpError> {
    let servers = match super::token_directory() {
        Some(tokens) => McpServer::from_file_with_oauth(
            file,
            &OAuth::new(REDIRECT_URL, TokenFiles::new(tokens)),
        )?,
        None => McpServer::from_file(file)?,
    };
    Ok(servers.into_iter().map(|server| server.list_as(McpCaller::new(namespace))).collect())
}

/// Connects to the file's servers, and gives their tools to each agent but not to its subagents.
pub(in crate::cli) async fn add(
    builder: RuntimeBuilder,
    file: &str,
    namespace: &str,
    workspace: Option<&str>,
) -> Result<RuntimeBuilder, Error> {
    let servers = read(file, namespace)?.into_iter().map(|server| match workspace {
        Some(workspace) => server.outside(workspace).connect(),
        None => server.connect(),
    });
    let servers = futures_util::future::try_join_all(servers).await.map_err(|error| {
        if error.kind() != McpErrorKind::SignIn {
            return error.into();
        }
        Error::Setup(format!("{error} to list its tools; use `sign-in --mcp {file}`"))
    })?;

    // Other clients put a server's name before each of its tools, so their files have no `prefix`.
    let agents = builder.describe()?.agents;
    let own = agents.iter().flat_map(|agent| &agent.tools);
    let all: Vec<_> =
        own.chain(servers.iter().flat_map(McpTools::specs)).map(|it| it.name()).collect();
    let is_taken = |name: &str| all.iter().filter(|other| **other == name).count() > 1;
    Ok(servers.iter().fold(builder, |builder, tools| {
        if tools.specs().any(|spec| is_taken(spec.name())) {
            builder.mcp_for_agents(&tools.with_prefix(&format!("{}_", tools.server_name())))
        } else {
            builder.mcp_for_agents(tools)
        }
    }))
}
