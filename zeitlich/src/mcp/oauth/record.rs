//! What a [`TokenStore`](super::TokenStore) holds for one account. This is a stored format.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::types::RunId;

/// A token is renewed this long before it expires, or after half of its life.
const MARGIN_SECONDS: u64 = 30;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) grant: Option<Grant>,
    /// The newest comes last.
    pub(super) sign_ins: Vec<SignIn>,
}

/// A client at one authorization server.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) id: String,
    /// Only that of a client which the library has registered.
    pub(super) secret: Option<String>,
    pub(super) redirect_url: Option<String>,
    /// The authorization server's, so that a code or a refresh token goes nowhere else.
    pub(super) metadata: Value,
    /// The MCP server's `WWW-Authenticate`.
    pub(super) challenge: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub(super) client: Client,
    /// Those that were asked for.
    pub(super) scopes: Vec<String>,
    /// The token endpoint's answer.
    pub(super) tokens: Value,
    pub(super) received_at: u64,
}

/// One that has begun.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SignIn {
    pub(super) client: Client,
    pub(super) scopes: Vec<String>,
    pub(super) url: String,
    /// What the browser brings back.
    pub(super) state: String,
    /// The verifier of its code, and the issuer to expect.
    pub(super) proof: Value,
    pub(super) begun_at: u64,
    /// The runs that have been given `url`.
    pub(super) runs: Vec<RunId>,
}

impl Record {
    pub(super) fn access_token(&self) -> Option<String> {
        self.grant.as_ref()?.tokens["access_token"].as_str().map(str::to_owned)
    }

    pub(super) fn is_expiring(&self) -> bool {
        let Some(grant) = &self.grant else { return false };
        grant.tokens["expires_in"].as_u64().is_some_and(|life| {
            now().saturating_sub(grant.received_at) >= life - MARGIN_SECONDS.min(life / 2)
        })
    }
}

/// In seconds since 1970.
pub(super) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
