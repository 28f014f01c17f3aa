//! The flag `--mcp`.

use crate::{Error, RuntimeBuilder};

#[cfg(not(feature = "mcp"))]
const NOT_BUILT: &str = "this program was built without MCP; add the feature `mcp` of `zeitlich`";

/// The canonical path of a file that has been found sound.
#[cfg(feature = "mcp")]
pub(super) fn file(path: &str) -> Result<String, String> {
    crate::mcp::McpServer::from_file(path).map_err(|error| error.to_string())?;
    let path = std::fs::canonicalize(path).map_err(|error| error.to_string())?;
    path.into_os_string().into_string().map_err(|_| "its path is not UTF-8; rename it".to_owned())
}

#[cfg(not(feature = "mcp"))]
pub(super) fn file(_: &str) -> Result<String, String> {
    Err(NOT_BUILT.to_owned())
}

/// Connects to the file's servers, and gives their tools to each agent but not to its subagents.
#[cfg(feature = "mcp")]
pub(super) async fn add(
    mut builder: RuntimeBuilder,
    file: &str,
    workspace: Option<&str>,
) -> Result<RuntimeBuilder, Error> {
    use crate::mcp::McpServer;

    let servers = McpServer::from_file(file)?.into_iter().map(|server| match workspace {
        Some(workspace) => server.outside(workspace).connect(),
        None => server.connect(),
    });
    for tools in futures_util::future::try_join_all(servers).await? {
        builder = builder.mcp_for_agents(&tools);
    }
    Ok(builder)
}

#[cfg(not(feature = "mcp"))]
pub(super) async fn add(
    _: RuntimeBuilder,
    _: &str,
    _: Option<&str>,
) -> Result<RuntimeBuilder, Error> {
    Err(Error::Setup(NOT_BUILT.to_owned()))
}
