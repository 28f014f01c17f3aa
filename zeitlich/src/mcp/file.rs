//! Files in the `mcpServers` format.
//!
//! They hold keys, so no message quotes a value. That rules out serde's typed errors.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};

use super::{McpError, McpErrorKind, McpServer};

const MAX_BYTES: usize = 1 << 20;

impl McpServer {
    /// The servers in a file of the usual `mcpServers` format, in the order of their names.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is not in that format or names a variable that is not set.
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
    let mut servers: Vec<_> = servers.iter().filter(|(_, it)| it["disabled"] != true).collect();
    servers.sort_by_key(|(name, _)| *name);
    let one = |(name, entry): (&String, &Value)| {
        let entry = entry.as_object().ok_or_else(|| "it must be an object".to_owned());
        let server = entry.and_then(|entry| ServerFields(entry).server(directory));
        server.map(|it| it.name(name)).map_err(|why| format!("the server `{name}`: {why}"))
    };
    servers.into_iter().map(one).collect()
}

/// One server's fields. Other clients keep their own there too, so unknown ones are ignored.
struct ServerFields<'a>(&'a Map<String, Value>);

impl ServerFields<'_> {
    fn server(&self, base: &Path) -> Result<McpServer, String> {
        if self.text("type")?.is_some_and(|it| it == "sse") {
            return Err("the type `sse` is not supported; use its streamable HTTP URL".to_owned());
        }
        if self.field("disabled").is_some_and(|it| !it.is_boolean()) {
            return Err("`disabled` must be true or false".to_owned());
        }
        let mut server = match (self.text("command")?, self.text("url")?) {
            (Some(program), None) => {
                // A run may be resumed from anywhere, so paths start at the file.
                let directory = base.join(self.text("cwd")?.unwrap_or_default());
                let is_path = program.contains(std::path::is_separator);
                let program = if is_path { directory.join(program) } else { program.into() };
                McpServer::command(program).cwd(directory)
            }
            (None, Some(url)) => McpServer::url(url),
            _ => return Err("it needs either a `command` or a `url`".to_owned()),
        };
        for (name, value) in self.pairs("env")? {
            server = server.env(name, value);
        }
        for (name, value) in self.pairs("headers")? {
            server = server.header(name, value);
        }
        if let Some(tools) = self.list("only")? {
            server = server.only(tools);
        }
        Ok(server
            .args(self.list("args")?.unwrap_or_default())
            .idempotent(self.list("idempotent")?.unwrap_or_default())
            .prefix(self.text("prefix")?.unwrap_or_default()))
    }

    fn field(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    fn text(&self, key: &str) -> Result<Option<String>, String> {
        self.field(key).map(|value| text(key, value)).transpose()
    }

    fn list(&self, key: &str) -> Result<Option<Vec<String>>, String> {
        let Some(value) = self.field(key) else { return Ok(None) };
        let items = value.as_array().ok_or_else(|| format!("`{key}` must be a list"))?;
        items.iter().map(|item| text(key, item).map(Some)).collect()
    }

    fn pairs(&self, key: &str) -> Result<Vec<(&String, String)>, String> {
        let Some(value) = self.field(key) else { return Ok(Vec::new()) };
        let pairs = value.as_object().ok_or_else(|| format!("`{key}` must be an object"))?;
        pairs.iter().map(|(name, value)| Ok((name, text(key, value)?))).collect()
    }
}

fn text(key: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => expand(text),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(format!("`{key}` has something else where a string belongs")),
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`. Any other `$` is text.
fn expand(text: &str) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inside, after) = piece.split_once('}').unwrap_or_default();
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
        if name.is_empty() || name.contains(|it: char| !it.is_ascii_alphanumeric() && it != '_') {
            expanded.extend(["${", piece]);
            continue;
        }
        let value = std::env::var(name).ok().filter(|it| !it.is_empty() || default.is_none());
        let value = value.as_deref().or(default);
        expanded.extend([value.ok_or_else(|| format!("set the variable `{name}`"))?, after]);
    }
    Ok(expanded)
}
