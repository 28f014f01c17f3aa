//! Where the application keeps tokens.

use std::io;

use sha2::{Digest, Sha256};

use crate::mcp::McpCaller;
use crate::util::text::hex;

/// Keeps one record for each [`Account`], with its tokens and its open sign-ins.
///
/// A record is a secret. Every process that works on runs or finishes sign-ins needs the same
/// records. To sign a caller out, delete theirs. [`TokenFiles`](super::TokenFiles) is a store for one
/// machine.
pub trait TokenStore: Send + Sync + 'static {
    /// Holds an account's lock until it is dropped.
    type Lock: Send + 'static;

    /// The record that was saved last, if any.
    fn load(&self, account: &Account) -> impl Future<Output = io::Result<Option<String>>> + Send;

    /// Replaces the record as a whole. It is called only under the account's lock.
    fn save(&self, account: &Account, record: &str) -> impl Future<Output = io::Result<()>> + Send;

    /// Waits until nobody else has the account's lock, in any process.
    ///
    /// Many refresh tokens work only once, so two renewals at a time would sign the caller out.
    fn lock(&self, account: &Account) -> impl Future<Output = io::Result<Self::Lock>> + Send;
}

/// One caller at one server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    caller: McpCaller,
    key: String,
}

impl Account {
    /// A change of `settings` makes another account, which starts without tokens.
    pub(super) fn new(caller: &McpCaller, settings: &serde_json::Value) -> Self {
        let all = serde_json::json!([caller.namespace(), caller.user(), settings]);
        Self { caller: caller.clone(), key: hex(&Sha256::digest(all.to_string())) }
    }

    /// Whose it is.
    pub fn caller(&self) -> &McpCaller {
        &self.caller
    }

    /// 64 hexadecimal digits that no other account has.
    pub fn key(&self) -> &str {
        &self.key
    }
}

/// [`TokenStore`], usable behind a pointer.
#[async_trait::async_trait]
pub(super) trait AnyTokenStore: Send + Sync {
    async fn load(&self, account: &Account) -> io::Result<Option<String>>;
    async fn save(&self, account: &Account, record: &str) -> io::Result<()>;
    async fn lock(&self, account: &Account) -> io::Result<Box<dyn Send>>;
}

#[async_trait::async_trait]
impl<S: TokenStore> AnyTokenStore for S {
    async fn load(&self, account: &Account) -> io::Result<Option<String>> {
        TokenStore::load(self, account).await
    }

    async fn save(&self, account: &Account, record: &str) -> io::Result<()> {
        TokenStore::save(self, account, record).await
    }

    async fn lock(&self, account: &Account) -> io::Result<Box<dyn Send>> {
        Ok(Box::new(TokenStore::lock(self, account).await?))
    }
}
