use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::Tool;
use serde_json::json;

use super::link::Link;
use super::{McpError, McpErrorKind, McpTool, McpTools, file, names};
use crate::tool::ToolSpec;

/// How to reach an MCP server, and how to treat its tools.
///
/// Settings name a tool as the server does, without the prefix.
#[derive(Clone)]
#[must_use = "call `.connect().await` to get its tools"]
pub struct McpServer {
    pub(super) name: String,
    pub(super) address: Address,
    pub(super) args: Vec<OsString>,
    pub(super) env: BTreeMap<OsString, OsString>,
    pub(super) directory: Option<PathBuf>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) connect_timeout: Duration,
    timeout: Option<Duration>,
    prefix: String,
    only: Option<BTreeSet<String>>,
    idempotent: BTreeSet<String>,
    trusts_hints: bool,
}

#[derive(Clone)]
pub(super) enum Address {
    Program(PathBuf),
    Url(String),
}

impl McpServer {
    /// A program that speaks MCP on its standard input and output. It runs outside any sandbox.
    ///
    /// Of this process's environment it gets only `PATH`, `HOME` and a few such variables.
    pub fn command(program: impl Into<PathBuf>) -> Self {
        let program = program.into();
        Self::new(program.display().to_string(), Address::Program(program))
    }

    /// A server that speaks streamable HTTP.
    pub fn url(url: impl Into<String>) -> Self {
        let url = url.into();
        // Any other part of it may hold a key.
        let origin = reqwest::Url::parse(&url).ok().map(|url| url.origin());
        let origin = origin.filter(|it| it.is_tuple()).map(|it| it.ascii_serialization());
        Self::new(origin.unwrap_or_else(|| "url".to_owned()), Address::Url(url))
    }

    /// The servers in a file of the usual `mcpServers` format, in the order of their names.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is not in that format or names a variable that is not set.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Vec<Self>, McpError> {
        file::read(path.as_ref())
    }

    fn new(name: String, address: Address) -> Self {
        Self {
            name,
            address,
            args: Vec::new(),
            env: BTreeMap::new(),
            directory: None,
            headers: Vec::new(),
            connect_timeout: Duration::from_secs(60),
            timeout: None,
            prefix: String::new(),
            only: None,
            idempotent: BTreeSet::new(),
            trusts_hints: false,
        }
    }

    /// Sets what messages call it. Unless set, that is its program or its host.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Adds arguments for the program. No shell interprets them.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable for the program.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets the directory in which the program starts.
    pub fn cwd(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    /// Sets a header of every HTTP request, such as `Authorization`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Puts this, such as `github_`, before each tool's name, so that none clashes with another's.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Takes these tools and no others.
    pub fn only(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { only: Some(tools.into_iter().map(Into::into).collect()), ..self }
    }

    /// Lets a call of these tools run again if a crash on either side interrupted it.
    pub fn idempotent(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.idempotent.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Does so for every tool that the server calls read-only or idempotent.
    pub fn trust_hints(self) -> Self {
        Self { trusts_hints: true, ..self }
    }

    /// Sets how long a call may take. Ten minutes unless set.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets how long it may take to start and to list its tools. One minute unless set.
    pub fn connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// Starts or reaches the server, and asks for its tools.
    ///
    /// # Errors
    ///
    /// If a setting is wrong or names a tool that it lacks, or if it does not answer.
    pub async fn connect(self) -> Result<McpTools, McpError> {
        self.check()?;
        let (link, offered) = Link::open(self.clone()).await?;
        let (link, tools) = (Arc::new(link), self.choose(offered)?);
        let names = names::valid(&self.prefix, tools.keys().map(String::as_str));
        let tools = tools.into_iter().zip(names).map(|((own_name, tool), name)| {
            Arc::new(McpTool { spec: self.spec(name, &tool), own_name, link: Arc::clone(&link) })
        });
        Ok(McpTools(tools.collect()))
    }

    fn check(&self) -> Result<(), McpError> {
        let for_program = !self.args.is_empty() || !self.env.is_empty() || self.directory.is_some();
        let why = match self.address {
            Address::Program(_) if !self.headers.is_empty() => {
                "is a program, so it takes no headers; give it variables"
            }
            Address::Url(_) if for_program => {
                "is a URL, so it takes no arguments, variables or directory; give it headers"
            }
            _ if !names::is_prefix(&self.prefix) => {
                "needs a prefix of up to 32 ASCII letters, digits, `_` and `-` that starts with a \
                 letter or `_`"
            }
            _ => return Ok(()),
        };
        Err(self.misconfigured(why))
    }

    fn choose(&self, offered: Vec<Tool>) -> Result<BTreeMap<String, Tool>, McpError> {
        let mut tools: BTreeMap<_, _> =
            offered.into_iter().map(|tool| (tool.name.to_string(), tool)).collect();
        let mut named = self.only.iter().flatten().chain(&self.idempotent);
        if let Some(unknown) = named.find(|name| !tools.contains_key(*name)) {
            let known = tools.into_keys().collect::<Vec<_>>().join(", ");
            return Err(self.misconfigured(format!("has no tool `{unknown}`; it has: {known}")));
        }
        tools.retain(|name, _| self.only.as_ref().is_none_or(|only| only.contains(name)));
        Ok(tools)
    }

    fn spec(&self, name: String, tool: &Tool) -> ToolSpec {
        // Servers leave these out for a tool without arguments, and model services insist on them.
        let mut schema = (*tool.input_schema).clone();
        schema.entry("type").or_insert(json!("object"));
        schema.entry("properties").or_insert(json!({}));
        schema.remove("$schema");
        let description = tool.description.as_deref().or(tool.title.as_deref());
        let spec = ToolSpec::new(name, description.unwrap_or(&tool.name), schema);
        let spec = self.timeout.into_iter().fold(spec, ToolSpec::timeout);

        let mut hints =
            tool.annotations.iter().flat_map(|it| [it.read_only_hint, it.idempotent_hint]);
        let trusted = self.trusts_hints && hints.any(|hint| hint == Some(true));
        if trusted || self.idempotent.contains(&*tool.name) { spec.idempotent() } else { spec }
    }

    pub(super) fn misconfigured(&self, how: impl Display) -> McpError {
        let message = format!("the MCP server `{}` {how}", self.name);
        McpError::new(McpErrorKind::Configuration, message)
    }

    pub(super) fn unavailable(&self, why: impl Display) -> McpError {
        let message = format!("cannot connect to the MCP server `{}`: {why}", self.name);
        McpError::new(McpErrorKind::Unavailable, message)
    }
}

/// Arguments, variables, headers and the URL may all hold keys.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").field("name", &self.name).finish_non_exhaustive()
    }
}
