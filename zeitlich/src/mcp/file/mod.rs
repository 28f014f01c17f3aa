//! Files in the `mcpServers` format.
//!
//! They hold keys, so no message quotes a value. That rules out serde's typed errors.

mod entry;
mod fields;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use fields::Fields;
use serde_json::{Value, json};

use super::{McpError, McpErrorKind, McpServer};
use crate::util::wildcard::fits;

const MAX_BYTES: usize = 1 << 20;

/// Fields beside `mcpServers`, with `.` between the levels.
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
    "disabledTools",
    "disallowedTools",
    "excludeTools",
    "permissions.ask",
    "permissions.deny",
    "tools.exclude",
];

impl McpServer {
    /// The servers in a file of the usual `mcpServers` format, in the order of their names.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is not in that format, names a variable that is not set, or has a
    /// field that may restrict a server and cannot be honoured.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Vec<Self>, McpError> {
        read(path.as_ref())
    }
}

fn read(path: &Path) -> Result<Vec<McpServer>, McpError> {
    let refuse = |why: &str| {
        McpError::new(McpErrorKind::Configuration, format_args!("{}: {why}", path.display()))
    };
    let path = path.canonicalize();
    let path = path.map_err(|why| refuse(&format!("{why}; name a JSON file")).with_source(why))?;
    let Some(directory) = path.parent().filter(|_| path.is_file()) else {
        return Err(refuse("it is not a regular file; name a JSON file"));
    };
    let mut bytes = Vec::new();
    let read =
        File::open(&path).and_then(|it| it.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|why| refuse(&why.to_string()).with_source(why))? > MAX_BYTES {
        return Err(refuse(&format!("it is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| refuse("it is not UTF-8; save it in that encoding"))?;
    let json: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|why| refuse(&format!("it is not JSON: {why}")).with_source(why))?;
    servers(&json, directory).map_err(|why| refuse(&why))
}

fn servers(json: &Value, directory: &Path) -> Result<Vec<McpServer>, String> {
    let servers = json["mcpServers"].as_object().ok_or("it needs an object `mcpServers`")?;
    let rules = ServerRules::of(json)?;
    let mut servers: Vec<_> = servers.iter().filter(|(name, _)| rules.allow(name)).collect();
    servers.sort_by_key(|(name, _)| *name);
    let one = |(name, entry): (&String, &Value)| {
        let server = Fields::of(entry).and_then(|fields| entry::server(fields, directory));
        let server = server.map_err(|why| format!("the server `{name}`: {why}"));
        server.map(|it| it.map(|it| it.name(name))).transpose()
    };
    servers.into_iter().filter_map(one).collect()
}

/// What the rest of another client's settings says about the servers.
struct ServerRules<'a> {
    allowed: Vec<Vec<&'a str>>,
    excluded: Vec<Vec<&'a str>>,
}

impl<'a> ServerRules<'a> {
    fn of(json: &'a Value) -> Result<Self, String> {
        let field = |path: &str| path.split('.').fold(json, |object, key| &object[key]);
        let is_set = |path: &&&str| !(field(path).is_null() || *field(path) == json!([]));
        if let Some(path) = TOOL_RULES.iter().find(is_set) {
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
