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
    /// Any sign-in of the account sets them all going.
    pub(super) waiters: Vec<Waiter>,
}

/// A run that has been given the address of a sign-in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Waiter {
    pub(crate) run: RunId,
    pub(crate) url: String,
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
    /// The code that has finished it. It stays while runs wait, so that a repeat can wake them.
    pub(super) used_code: Option<String>,
}

impl Record {
    pub(super) fn forget(&mut self, woken: &[Waiter]) {
        self.waiters.retain(|waiter| !woken.contains(waiter));
        if self.waiters.is_empty() {
            self.sign_ins.retain(|sign_in| sign_in.used_code.is_none());
        }
    }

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
