/// On whose behalf a server is called. Each has its own connection and its own credentials.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct McpCaller {
    namespace: String,
    user: Option<String>,
}

impl McpCaller {
    /// A namespace as a whole. The default is the namespace `""`.
    pub fn new(namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), user: None }
    }

    /// One user in that namespace.
    #[must_use]
    pub fn with_user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    pub(crate) fn of(namespace: &str, user: Option<String>) -> Self {
        Self { user, ..Self::new(namespace) }
    }

    /// The run's [namespace](crate::Runtime::namespace), such as its tenant.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// What [`McpServer::per_user`](super::McpServer::per_user) gave for the run.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }
}
