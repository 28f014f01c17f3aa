//! Who calls a server, with what credentials, and what to do when it refuses them.

use super::error::Refusal;
use super::oauth::{Authorizer, Waiter};
use super::server::Address;
use super::{Credentials, McpCaller, McpError, McpErrorKind, McpServer};
use crate::tool::{CallContext, ToolError};
use crate::types::RunId;

/// One caller's way in, for one call.
pub(super) struct Access<'a> {
    server: &'a McpServer,
    pub(super) caller: McpCaller,
    authorizer: Option<Authorizer>,
    /// The access token that was last shown.
    token: Option<String>,
    has_renewed: bool,
}

impl<'a> Access<'a> {
    pub(super) fn new(server: &'a McpServer, caller: McpCaller) -> Self {
        let authorizer = server.authorizer(&caller);
        Self { server, caller, authorizer, token: None, has_renewed: false }
    }

    pub(super) fn for_call(
        server: &'a McpServer,
        context: &CallContext,
    ) -> Result<Self, ToolError> {
        if server.is_shared {
            return Ok(Self::new(server, server.lister.clone()));
        }
        let user = server.user_of.as_ref().map(|user_of| {
            user_of(context.run()).ok_or_else(|| {
                ToolError::new(format_args!(
                    "the call was not run: the MCP server `{}` needs a user, and this run has none",
                    server.name
                ))
            })
        });
        Ok(Self::new(server, McpCaller::of(context.namespace(), user.transpose()?)))
    }

    /// What the application gives for this caller.
    pub(super) async fn given(&self) -> Result<Credentials, ToolError> {
        match &self.server.credentials_of {
            Some(credentials_of) => credentials_of(self.caller.clone()).await,
            None => Ok(Credentials::new()),
        }
    }

    /// `given`, with the caller's access token if there is one.
    pub(super) async fn complete(&mut self, given: Credentials) -> Result<Credentials, McpError> {
        match self.server.address {
            Address::Program(_) if !given.headers.is_empty() => {
                return Err(self
                    .server
                    .misconfigured("is a program, so its credentials are variables"));
            }
            Address::Url(_) if !given.env.is_empty() => {
                return Err(self.server.misconfigured("is a URL, so its credentials are headers"));
            }
            _ => {}
        }
        if let Some(authorizer) = &self.authorizer {
            self.token = authorizer.token().await?;
        }
        Ok(self.token.iter().fold(given, Credentials::bearer))
    }

    /// Succeeds if the caller now has a better token. Otherwise the error asks for a sign-in, or
    /// is `error` again.
    pub(super) async fn recover(
        &mut self,
        error: McpError,
        run: Option<&RunId>,
    ) -> Result<(), McpError> {
        let (Some(authorizer), Some(refusal)) = (&self.authorizer, &error.refusal) else {
            return Err(error);
        };
        let Refusal { status, challenge, .. } = &**refusal;
        let challenge = challenge.clone().unwrap_or_default();
        let lacks_scope = status.as_u16() == 403 && challenge.contains("insufficient_scope");
        if status.as_u16() != 401 && !lacks_scope {
            return Err(error);
        }
        let refused = super::oauth::Refused {
            token: self.token.clone(),
            challenge,
            lacks_scope,
            may_renew: !std::mem::replace(&mut self.has_renewed, true),
            run: run.cloned(),
        };
        match authorizer.recover(refused).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(error),
            // The server may have no OAuth at all, and have refused a key.
            Err(why) if why.kind() == McpErrorKind::Denied => {
                Err(McpError::new(why.kind(), format_args!("{error}; {why}")))
            }
            Err(why) => Err(why),
        }
    }
}

impl McpServer {
    /// Finishes a sign-in, and saves the tokens. [`Runtime::finish_sign_in`] also sets the runs going
    /// that wait for it.
    ///
    /// `caller` is whoever your own session says has come back. `redirected_to` is the address that
    /// their browser asked for, with its query.
    ///
    /// # Errors
    ///
    /// If that caller has no such sign-in, if it was denied, or if the authorization server or the
    /// [`TokenStore`](super::TokenStore) fails.
    ///
    /// [`Runtime::finish_sign_in`]: crate::Runtime::finish_sign_in
    pub async fn finish_sign_in(
        &self,
        caller: &McpCaller,
        redirected_to: &str,
    ) -> Result<(), McpError> {
        let waiters = self.finish_for_runs(caller, redirected_to).await?;
        self.forget_waiters(caller, waiters).await
    }

    /// Whether it has [`oauth`](Self::oauth).
    pub fn has_oauth(&self) -> bool {
        self.oauth.is_some()
    }

    /// Whether the caller has a sign-in at `url` that is not finished.
    ///
    /// # Errors
    ///
    /// If the [`TokenStore`](super::TokenStore) fails.
    pub async fn has_open_sign_in(&self, caller: &McpCaller, url: &str) -> Result<bool, McpError> {
        match self.authorizer(caller) {
            Some(authorizer) => authorizer.is_open(url).await,
            None => Ok(false),
        }
    }

    pub(crate) async fn finish_for_runs(
        &self,
        caller: &McpCaller,
        redirected_to: &str,
    ) -> Result<Vec<Waiter>, McpError> {
        match self.authorizer(caller) {
            Some(authorizer) => authorizer.finish(redirected_to).await,
            None => Err(Authorizer::unknown_sign_in(&self.name)),
        }
    }

    pub(crate) async fn forget_waiters(
        &self,
        caller: &McpCaller,
        woken: Vec<Waiter>,
    ) -> Result<(), McpError> {
        match self.authorizer(caller) {
            Some(authorizer) => authorizer.forget(woken).await,
            None => Ok(()),
        }
    }

    fn authorizer(&self, caller: &McpCaller) -> Option<Authorizer> {
        let Address::Url(url) = &self.address else { return None };
        Authorizer::new(self.oauth.clone()?, &self.name, url, caller)
    }
}
