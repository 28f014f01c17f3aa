use std::fmt;
use std::sync::Arc;

use super::TokenStore;
use super::store::AnyTokenStore;

/// How callers get their tokens for a server.
///
/// The server names its authorization server. Unless it is given a client, the library registers one
/// there.
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    pub(super) store: Arc<dyn AnyTokenStore>,
    /// None if the client acts for itself.
    pub(in crate::mcp) redirect_url: Option<String>,
    pub(super) client_id: Option<String>,
    pub(super) client_secret: Option<String>,
    pub(super) client_name: String,
    pub(super) client_metadata_url: Option<String>,
    pub(super) scopes: Option<Vec<String>>,
    pub(super) issuer: Option<String>,
    pub(super) allows_private_network: bool,
}

impl OAuth {
    /// Has a person sign in. Their browser then comes back to `redirect_url`, where your program
    /// calls [`Runtime::finish_sign_in`](crate::Runtime::finish_sign_in).
    pub fn new(redirect_url: impl Into<String>, store: impl TokenStore) -> Self {
        Self { redirect_url: Some(redirect_url.into()), ..Self::with(store) }
    }

    /// Has the program act for itself, with no person and no wait.
    pub fn client_credentials(
        id: impl Into<String>,
        secret: impl Into<String>,
        store: impl TokenStore,
    ) -> Self {
        Self::with(store).client_id(id).client_secret(secret)
    }

    fn with(store: impl TokenStore) -> Self {
        Self {
            store: Arc::new(store),
            redirect_url: None,
            client_id: None,
            client_secret: None,
            client_name: env!("CARGO_PKG_NAME").to_owned(),
            client_metadata_url: None,
            scopes: None,
            issuer: None,
            allows_private_network: false,
        }
    }

    /// Uses a client that you have registered.
    pub fn client_id(self, id: impl Into<String>) -> Self {
        Self { client_id: Some(id.into()), ..self }
    }

    /// Sets that client's secret. It is not saved with the tokens.
    pub fn client_secret(self, secret: impl Into<String>) -> Self {
        Self { client_secret: Some(secret.into()), ..self }
    }

    /// Sets the name that people see for a client that the library registers.
    pub fn client_name(self, name: impl Into<String>) -> Self {
        Self { client_name: name.into(), ..self }
    }

    /// Names your client's metadata document. Where that is accepted, nothing is registered.
    pub fn client_metadata_url(self, url: impl Into<String>) -> Self {
        Self { client_metadata_url: Some(url.into()), ..self }
    }

    /// Asks for these scopes and never for more. Unless set, for those that the server asks for.
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: Some(scopes.into_iter().map(Into::into).collect()), ..self }
    }

    /// Refuses any other authorization server, so that no other gets the client's secret.
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Lets the server name an authorization server at a private address.
    pub fn private_network(self) -> Self {
        Self { allows_private_network: true, ..self }
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}
