//! Files of servers, in the `mcpServers` format and those like it.
//!
//! They hold keys, so no message quotes a value. That rules out serde's typed errors.

mod address;
mod entry;
mod fields;
mod placeholders;
mod sign_in;
mod syntax;

use std::path::Path;

use fields::Fields;
use placeholders::Placeholders;
use serde_json::{Map, Value, json};

use super::{McpError, McpErrorKind, McpServer, OAuth};
use crate::util::wildcard::fits;

/// Where clients keep their servers, with `.` between the levels. The first that is there counts.
const SERVERS: &[&str] =
    &["mcpServers", "servers", "mcp.servers", "mcp_servers", "context_servers", "mcp"];
/// The folders in which editors keep a project's settings.
const SETTINGS_FOLDERS: &[&str] = &[".codex", ".cursor", ".gemini", ".roo", ".vscode", ".zed"];

/// Fields beside the servers.
const ALLOWED_SERVERS: &[&str] = &["mcp.allowed", "allowMCPServers", "allowedMcpServers"];
const EXCLUDED_SERVERS: &[&str] = &[
    "mcp.excluded",
    "excludeMCPServers",
    "deniedMcpServers",
    "disabledMcpServers",
    "disabledMcpjsonServers",
];
/// These name the other client's own tools too, and each client spells a server's differently.
const TOOL_RULES: &[&str] = &[
    "agent.tool_permissions",
    "disabledTools",
    "disallowedTools",
    "excludeTools",
    "permission",
    "permissions.ask",
    "permissions.deny",
    "tools.exclude",
];

impl McpServer {
    /// The servers in a file of the usual `mcpServers` format or one like it, in the order of their
    /// names. The file is JSON, with comments or not, or TOML if its name ends so.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is not in that format, names a variable that is not set, or has a
    /// field that may restrict a server and cannot be honoured.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Vec<Self>, McpError> {
        read(path.as_ref(), None)
    }

    /// The same, with `oauth` for each URL that has no `Authorization` header. An entry's own
    /// `oauth` changes it, or switches it off.
    ///
    /// # Errors
    ///
    /// As for [`from_file`](Self::from_file).
    pub fn from_file_with_oauth(
        path: impl AsRef<Path>,
        oauth: &OAuth,
    ) -> Result<Vec<Self>, McpError> {
        read(path.as_ref(), Some(oauth))
    }
}

fn read(path: &Path, oauth: Option<&OAuth>) -> Result<Vec<McpServer>, McpError> {
    let refuse = |why: &str| {
        McpError::new(McpErrorKind::Configuration, format_args!("{}: {why}", path.display()))
    };
    let real = path.canonicalize();
    let real = real.map_err(|why| refuse(&format!("{why}; name a JSON file")).with_source(why))?;
    let Some(directory) = real.parent().filter(|_| real.is_file()) else {
        return Err(refuse("it is not a regular file; name a JSON file"));
    };
    let text = syntax::text(&real)
        .map_err(|(why, source)| source.into_iter().fold(refuse(&why), McpError::with_source))?;
    syntax::data(&real, &text)
        .and_then(|json| servers(&json, directory, oauth))
        .map_err(|why| refuse(&why))
}

fn servers(
    json: &Value,
    directory: &Path,
    oauth: Option<&OAuth>,
) -> Result<Vec<McpServer>, String> {
    let (key, servers) = entries(json)?;
    let is_settings = SETTINGS_FOLDERS.iter().any(|name| directory.ends_with(name));
    let project = directory.parent().filter(|_| is_settings).unwrap_or(directory);
    let base = if key == "mcpServers" { directory } else { project };
    let inputs = json.get("inputs").unwrap_or(field(json, "mcp.inputs"));

    let rules = ServerRules::of(json)?;
    let mut servers: Vec<_> = servers.iter().filter(|(name, _)| rules.allow(name)).collect();
    servers.sort_by_key(|(name, _)| *name);
    let one = |(name, entry): (&String, &Value)| {
        let fields = Fields::of(entry, Placeholders { project, inputs });
        let server = fields.and_then(|fields| entry::server(fields, base, oauth));
        let server = server.map_err(|why| format!("the server `{name}`: {why}"));
        server.map(|it| it.map(|it| it.name(name))).transpose()
    };
    servers.into_iter().filter_map(one).collect()
}

fn entries(json: &Value) -> Result<(&'static str, &Map<String, Value>), String> {
    let mut found = SERVERS.iter().filter_map(|key| Some((*key, field(json, key).as_object()?)));
    found.next().ok_or_else(|| "it needs an object `mcpServers`".to_owned())
}

fn field<'a>(json: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(json, |object, key| &object[key])
}

/// What the rest of another client's settings says about the servers.
struct ServerRules<'a> {
    allowed: Vec<Vec<&'a str>>,
    excluded: Vec<Vec<&'a str>>,
}

impl<'a> ServerRules<'a> {
    fn of(json: &'a Value) -> Result<Self, String> {
        let field = |path: &str| field(json, path);
        let is_set = |path: &&&str| ![json!(null), json!([]), json!({})].contains(field(path));
        // OpenCode switches a server's tools off by patterns such as `github_*`.
        let has_switch = json["mcp_servers"].is_null()
            && json["tools"].as_object().is_some_and(|tools| {
                tools.iter().any(|(name, on)| name.contains(['*', '_']) && *on == false)
            });
        let has_list = json["permissions"].as_array().is_some_and(|rules| !rules.is_empty());
        let by_shape = [(has_switch, &"tools"), (has_list, &"permissions")];
        let by_shape = by_shape.into_iter().find_map(|(is_set, path)| is_set.then_some(path));
        if let Some(path) = TOOL_RULES.iter().find(is_set).or(by_shape) {
            return Err(format!(
                "`{path}` restricts tools in another client's terms; put `mcpServers` in a file of \
                 its own, and give each server `only` or `except`"
            ));
        }
        let lists = |paths: &[&str]| -> Result<Vec<_>, String> {
            let names = |path: &&str| {
                let list = field(path).as_array();
                let names = list.and_then(|list| list.iter().map(Value::as_str).collect());
                names.ok_or_else(|| format!("`{path}` must be a list of servers' names"))
            };
            paths.iter().filter(|path| !field(path).is_null()).map(names).collect()
        };
        Ok(Self { allowed: lists(ALLOWED_SERVERS)?, excluded: lists(EXCLUDED_SERVERS)? })
    }

    fn allow(&self, server: &str) -> bool {
        let names_it = |list: &Vec<&str>| list.iter().any(|pattern| fits(pattern, server));
        self.allowed.iter().all(names_it) && !self.excluded.iter().any(names_it)
    }
}
