use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Credentials, McpCaller, McpError, McpErrorKind, OAuth};
use crate::tool::ToolError;
use crate::types::RunContext;

type UserOf = dyn Fn(&RunContext) -> Option<String> + Send + Sync;
type CredentialsOf =
    dyn Fn(McpCaller) -> BoxFuture<'static, Result<Credentials, ToolError>> + Send + Sync;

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
    pub(super) timeout: Option<Duration>,
    pub(super) prefix: String,
    pub(super) only: Option<BTreeSet<String>>,
    pub(super) except: BTreeSet<String>,
    pub(super) idempotent: BTreeSet<String>,
    pub(super) trusts_hints: bool,
    pub(super) is_shared: bool,
    pub(super) user_of: Option<Arc<UserOf>>,
    pub(super) credentials_of: Option<Arc<CredentialsOf>>,
    pub(super) oauth: Option<OAuth>,
    /// Who lists the tools.
    pub(super) lister: McpCaller,
    /// None leaves it to `only` and `except`.
    pub(super) takes_resources: Option<bool>,
    pub(super) takes_instructions: bool,
    pub(super) takes_questions: bool,
    /// The file that its variables came from.
    pub(super) env_file: Option<PathBuf>,
    /// Where an agent can write.
    pub(super) workspaces: Vec<PathBuf>,
    /// Whether its file lets it use those all the same.
    pub(super) trusts_workspace: bool,
    /// What its file took from the environment.
    pub(super) secrets: Vec<String>,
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

    /// A server that speaks streamable HTTP, or the older HTTP with SSE.
    pub fn url(url: impl Into<String>) -> Self {
        let url = url.into();
        // Any other part of it may hold a key.
        let origin = reqwest::Url::parse(&url).ok().map(|url| url.origin());
        let origin = origin.filter(|it| it.is_tuple()).map(|it| it.ascii_serialization());
        Self::new(origin.unwrap_or_else(|| "url".to_owned()), Address::Url(url))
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
            except: BTreeSet::new(),
            trusts_hints: false,
            is_shared: false,
            user_of: None,
            credentials_of: None,
            oauth: None,
            lister: McpCaller::default(),
            takes_resources: None,
            takes_instructions: true,
            takes_questions: true,
            env_file: None,
            workspaces: Vec::new(),
            trusts_workspace: false,
            secrets: Vec::new(),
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

    /// Takes these tools and no others. In a name, `*` stands for any text.
    pub fn only(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { only: Some(tools.into_iter().map(Into::into).collect()), ..self }
    }

    /// Leaves these tools out, also if [`only`](Self::only) names them. `*` stands for any text.
    pub fn except(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.except.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Has all namespaces use one connection. Otherwise each has its own, and its own process, so
    /// that a server which remembers things does not mix up tenants.
    pub fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    /// Gives each user of a namespace a connection and credentials of their own.
    ///
    /// `user_of` names a run's user. A call is refused if it names none.
    pub fn per_user(
        self,
        user_of: impl Fn(&RunContext) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { user_of: Some(Arc::new(user_of)), ..self }
    }

    /// Asks for the caller's credentials before each call. They are never stored.
    ///
    /// An error is the call's result, or makes it try again if it is
    /// [transient](ToolError::transient).
    pub fn credentials<F>(self, of: impl Fn(McpCaller) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credentials, ToolError>> + Send + 'static,
    {
        Self { credentials_of: Some(Arc::new(move |caller| of(caller).boxed())), ..self }
    }

    /// Has each caller sign in when the server asks for that.
    pub fn oauth(self, oauth: OAuth) -> Self {
        Self { oauth: Some(oauth), ..self }
    }

    /// Sets whose credentials [`connect`](Self::connect) lists the tools with. Unless set, those
    /// of the namespace `""`.
    pub fn list_as(self, lister: McpCaller) -> Self {
        Self { lister, ..self }
    }

    /// Sets whether the model can list and read the server's resources. Unless set it can, but not
    /// after [`only`](Self::only) or [`except`](Self::except).
    pub fn resources(self, on: bool) -> Self {
        Self { takes_resources: Some(on), ..self }
    }

    /// Sets whether the server's instructions go into the system prompt. Unless set they do.
    pub fn instructions(self, on: bool) -> Self {
        Self { takes_instructions: on, ..self }
    }

    /// Sets whether the server may make a call wait for a form or a visit. Unless set it may.
    pub fn elicitation(self, on: bool) -> Self {
        Self { takes_questions: on, ..self }
    }

    /// Names a directory that an agent can write to, and that the program must therefore not run
    /// code from.
    ///
    /// [`connect`](Self::connect) refuses a program, an argument, a variable or a directory that
    /// leads there. What lies there is taken out of the `PATH` that the program inherits.
    pub fn outside(mut self, workspace: impl Into<PathBuf>) -> Self {
        self.workspaces.push(workspace.into());
        self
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
