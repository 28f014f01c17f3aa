//! The fields of an entry that say how its server is reached.

use std::env;
use std::path::{Path, PathBuf};

use super::fields::Fields;
use super::syntax;
use crate::mcp::McpServer;

/// A run may be resumed from anywhere, so paths start at `base`.
pub(super) fn server(fields: &mut Fields<'_>, base: &Path) -> Result<McpServer, String> {
    for name in ["type", "transport", "transportType"] {
        if fields.text(name)?.is_some_and(|it| ["ws", "websocket"].contains(&&*it.to_lowercase())) {
            return Err("WebSocket is not supported; use its HTTP URL".to_owned());
        }
    }
    let directory = fields.text_of_any(&["cwd", "workingDirectory"])?;
    let directory = path(base, &directory.unwrap_or_default());
    let mut words = match fields.take("command") {
        Some((name, words)) if words.is_array() => fields.list_in(name, words)?,
        Some((name, program)) => vec![fields.text_in(name, program)?],
        None => Vec::new(),
    }
    .into_iter();
    let mut server = match (words.next(), fields.text_of_any(&["url", "httpUrl", "serverUrl"])?) {
        (Some(program), None) => {
            let is_path = program.contains(std::path::is_separator);
            let program = if is_path { path(&directory, &program) } else { program.into() };
            McpServer::command(program).cwd(directory).args(words)
        }
        (None, Some(url)) => McpServer::url(url),
        _ => return Err("it needs either a `command` or a `url`".to_owned()),
    };
    if let Some(file) = fields.text("envFile")? {
        server = with_env_file(server, path(base, &file))?;
    }
    let server = server.args(fields.list("args")?.unwrap_or_default());
    with_headers(with_variables(server, fields)?, fields)
}

fn path(base: &Path, written: &str) -> PathBuf {
    match (written.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => base.join(written),
    }
}

fn with_env_file(mut server: McpServer, file: PathBuf) -> Result<McpServer, String> {
    let text = syntax::text(&file).map_err(|(why, _)| format!("its `envFile`: {why}"))?;
    for pair in dotenvy::from_read_iter(text.as_bytes()) {
        let why =
            "its `envFile` has a line that is not `NAME=VALUE`; put a value with spaces in quotes";
        let (name, value) = pair.map_err(|_| why)?;
        server = server.env(name, value);
    }
    Ok(McpServer { env_file: Some(file), ..server })
}

fn with_variables(mut server: McpServer, fields: &mut Fields<'_>) -> Result<McpServer, String> {
    for name in fields.list("envVars")?.unwrap_or_default() {
        if let Ok(value) = fields.variable(&name) {
            server = server.env(name, value);
        }
    }
    for (name, value) in [fields.pairs("env")?, fields.pairs("environment")?].concat() {
        server = server.env(name, value);
    }
    Ok(server)
}

fn with_headers(mut server: McpServer, fields: &mut Fields<'_>) -> Result<McpServer, String> {
    for (name, value) in [fields.pairs("headers")?, fields.pairs("httpHeaders")?].concat() {
        server = server.header(name, value);
    }
    for (name, variable) in fields.pairs("envHttpHeaders")? {
        if let Ok(value) = fields.variable(&variable) {
            server = server.header(name, value);
        }
    }
    if let Some(variable) = fields.text("bearerTokenEnvVar")? {
        server = server.header("Authorization", format!("Bearer {}", fields.variable(&variable)?));
    }
    Ok(server)
}
