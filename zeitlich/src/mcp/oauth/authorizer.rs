//! One account's tokens: when to renew them, and when to ask for a sign-in.

use std::io;

use reqwest::Url;
use rmcp::transport::auth::{AuthError, AuthorizationCallback};
use serde_json::json;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::protocol::{Authority, last_parameter};
use super::record::{Record, Waiter, now};
use super::{Account, OAuth};
use crate::mcp::error::root_cause;
use crate::mcp::{McpCaller, McpError, McpErrorKind};
use crate::types::RunId;
use crate::util::secrets::{DISTINCT_LENGTH, Secrets};
use crate::util::text::excerpt;

/// For this long, all that need the same sign-in get the same address.
const SHARED_SECONDS: u64 = 3600;
const MAX_SIGN_INS: usize = 16;
/// The words of a token endpoint for which trying again is no help.
const REFUSALS: [&str; 4] =
    ["invalid_grant", "invalid_request", "invalid_scope", "unsupported_grant_type"];
const REFUSALS_OF_A_CLIENT: [&str; 2] = ["invalid_client", "unauthorized_client"];

#[derive(Clone)]
pub(in crate::mcp) struct Authorizer {
    settings: OAuth,
    name: String,
    /// Without its query and password, since the authorization server is told of it.
    server: Url,
    account: Account,
}

/// A request that the server has refused for its token.
pub(in crate::mcp) struct Refused {
    pub(in crate::mcp) token: Option<String>,
    pub(in crate::mcp) challenge: String,
    pub(in crate::mcp) lacks_scope: bool,
    /// False if this was a new token already.
    pub(in crate::mcp) may_renew: bool,
    pub(in crate::mcp) run: Option<RunId>,
}

impl Authorizer {
    pub(in crate::mcp) fn new(
        settings: OAuth,
        name: &str,
        url: &str,
        caller: &McpCaller,
    ) -> Option<Self> {
        let account =
            Account::new(caller, &json!([name, url, settings.client_id, settings.scopes]));
        let url = Url::parse(url).ok()?;
        let server =
            Url::parse(&format!("{}{}", url.origin().ascii_serialization(), url.path())).ok()?;
        Some(Self { settings, name: name.to_owned(), server, account })
    }

    pub(in crate::mcp) fn unknown_sign_in(name: &str) -> McpError {
        let message = format_args!(
            "this caller has no such sign-in open at the MCP server `{name}`; begin it again"
        );
        McpError::new(McpErrorKind::UnknownSignIn, message)
    }

    /// The access token, renewed if it is about to expire.
    pub(in crate::mcp) async fn token(&self) -> Result<Option<String>, McpError> {
        let record = self.load().await?;
        if !record.is_expiring() {
            return Ok(record.access_token());
        }
        self.change(|this, mut record| async move {
            let renewed = if record.is_expiring() { this.renew(&mut record).await } else { Ok(()) };
            let token = record.access_token();
            (record, renewed.map(|()| token))
        })
        .await
    }

    /// Whether there is a better token now. If a person can get one, the error says where.
    pub(in crate::mcp) async fn recover(&self, refused: Refused) -> Result<bool, McpError> {
        self.change(|this, mut record| async move {
            let recovered = this.recover_in(&mut record, refused).await;
            (record, recovered)
        })
        .await
    }

    pub(in crate::mcp) async fn is_open(&self, url: &str) -> Result<bool, McpError> {
        Ok(self.load().await?.sign_ins.iter().any(|it| it.url == url && it.used_code.is_none()))
    }

    /// For runs that need no more waking.
    pub(in crate::mcp) async fn forget(&self, woken: Vec<Waiter>) -> Result<(), McpError> {
        self.change(|_, mut record| async move {
            record.forget(&woken);
            (record, Ok(()))
        })
        .await
    }

    /// Gives the runs that wait for the account.
    pub(in crate::mcp) async fn finish(
        &self,
        redirected_to: &str,
    ) -> Result<Vec<Waiter>, McpError> {
        // A web framework may give just the path and the query.
        let back = self
            .server
            .join(redirected_to.trim())
            .map_err(|_| Self::unknown_sign_in(&self.name))?;
        self.change(|this, mut record| async move {
            let finished = this.finish_in(&mut record, &back).await;
            (record, finished)
        })
        .await
    }

    /// Changes the record under its lock.
    ///
    /// That is a task of its own, since a refresh token that is spent and not replaced signs the
    /// caller out. It has no log, since the client would write the authorization code there.
    async fn change<T, F>(
        &self,
        work: impl FnOnce(Self, Record) -> F + Send + 'static,
    ) -> Result<T, McpError>
    where
        T: Send + 'static,
        F: Future<Output = (Record, Result<T, McpError>)> + Send,
    {
        let this = self.clone();
        let task = tokio::spawn(async move {
            let store = &this.settings.store;
            let _lock = store.lock(&this.account).await.map_err(|why| this.store_failed(why))?;
            let record = this.load().await?;
            let before = json!(record);
            let work = Box::pin(work(this.clone(), record));
            let (record, outcome) = work.with_subscriber(NoSubscriber::new()).await;
            let after = json!(record);
            if after != before {
                store
                    .save(&this.account, &after.to_string())
                    .await
                    .map_err(|why| this.store_failed(why))?;
            }
            outcome
        });
        task.await.map_err(|why| self.store_failed(why.into()))?
    }

    /// A record that cannot be read costs a new sign-in.
    async fn load(&self) -> Result<Record, McpError> {
        let text =
            self.settings.store.load(&self.account).await.map_err(|why| self.store_failed(why))?;
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
    }

    /// Replaces the grant, or drops it if it can no longer be renewed.
    async fn renew(&self, record: &mut Record) -> Result<(), McpError> {
        let Some(grant) = record.grant.clone().filter(|it| it.tokens["refresh_token"].is_string())
        else {
            record.grant = None;
            return Ok(());
        };
        let authority = self.authority(&grant.client.challenge, record).await?;
        // A client that the program names can be mended, and its users then stay signed in.
        let can_be_mended = |why: &AuthError| {
            self.settings.client_id.is_some() && has_word(why, &REFUSALS_OF_A_CLIENT)
        };
        record.grant = match authority.refresh(grant).await {
            Ok(renewed) => Some(renewed),
            Err(why) if is_refusal(&why) && !can_be_mended(&why) => None,
            Err(why) => return Err(self.failed(&why, record)),
        };
        Ok(())
    }

    async fn recover_in(&self, record: &mut Record, refused: Refused) -> Result<bool, McpError> {
        if refused.may_renew {
            // Another call may have got a new one meanwhile.
            if record.access_token() == refused.token && !refused.lacks_scope {
                self.renew(record).await?;
            }
            if record.access_token().is_some_and(|token| Some(token) != refused.token) {
                return Ok(true);
            }
        }
        let authority = self.authority(&refused.challenge, record).await?;
        let grant = record.grant.clone().filter(|grant| authority.knows(&grant.client));
        let earlier = grant.as_ref().map(|grant| &grant.scopes[..]).unwrap_or_default();
        let scopes = authority.scopes(earlier).await;
        if refused.lacks_scope && grant.is_some() && scopes == earlier {
            return Ok(false);
        }
        if self.settings.redirect_url.is_none() {
            if refused.may_renew {
                let granted = authority.grant_to_client(scopes).await;
                record.grant = Some(granted.map_err(|why| self.failed(&why, record))?);
            }
            return Ok(refused.may_renew);
        }

        let shared = record.sign_ins.iter().rposition(|open| {
            now().saturating_sub(open.begun_at) < SHARED_SECONDS
                && open.used_code.is_none()
                && authority.knows(&open.client)
                && scopes.iter().all(|scope| open.scopes.contains(scope))
        });
        let sign_in = match shared {
            Some(at) => record.sign_ins.remove(at),
            None => {
                let begun = authority.begin(grant.map(|grant| grant.client), scopes).await;
                begun.map_err(|why| self.failed(&why, record))?
            }
        };
        let waiter = refused.run.map(|run| Waiter { run, url: sign_in.url.clone() });
        record.waiters.extend(waiter.filter(|waiter| !record.waiters.contains(waiter)));
        let error = McpError::sign_in(&self.name, sign_in.url.clone());
        record.sign_ins.push(sign_in);
        record.sign_ins.drain(..record.sign_ins.len().saturating_sub(MAX_SIGN_INS));
        Err(error)
    }

    async fn finish_in(&self, record: &mut Record, back: &Url) -> Result<Vec<Waiter>, McpError> {
        let state = last_parameter(back, "state");
        let at = record.sign_ins.iter().position(|open| Some(&open.state) == state.as_ref());
        let at = at.ok_or_else(|| Self::unknown_sign_in(&self.name))?;
        let Ok(callback) = AuthorizationCallback::from_redirect_url(back.as_str()) else {
            let why =
                last_parameter(back, "error").unwrap_or_else(|| "no code came back".to_owned());
            let why = excerpt(&why, 100);
            let message =
                format_args!("the sign-in to the MCP server `{}` was denied: {why}", self.name);
            return Err(McpError::new(McpErrorKind::Denied, message));
        };
        let sign_in = record.sign_ins[at].clone();
        match &sign_in.used_code {
            // An authorization server that sees a code twice takes its tokens back.
            Some(used) if *used == callback.code => {}
            Some(_) => return Err(Self::unknown_sign_in(&self.name)),
            None => {
                let authority = self.authority(&sign_in.client.challenge, record).await?;
                let grant = authority.finish(sign_in, &callback).await;
                record.grant = Some(grant.map_err(|why| self.failed(&why, record))?);
                record.sign_ins[at].used_code = Some(callback.code);
            }
        }
        Ok(record.waiters.clone())
    }

    async fn authority(&self, challenge: &str, record: &Record) -> Result<Authority<'_>, McpError> {
        Authority::find(&self.settings, &self.server, challenge)
            .await
            .map_err(|why| self.failed(&why, record))
    }

    fn failed(&self, why: &AuthError, record: &Record) -> McpError {
        let (kind, hint) = match why {
            AuthError::RegistrationFailed(words) if !words.starts_with("HTTP request error") => {
                (McpErrorKind::Denied, "; register a client there, and set its id".to_owned())
            }
            AuthError::DiscoveryRequestFailed { .. } => {
                (McpErrorKind::Unavailable, format!(": {}", root_cause(why)))
            }
            AuthError::RegistrationFailed(_) => (McpErrorKind::Unavailable, String::new()),
            AuthError::TokenExchangeFailed(_)
            | AuthError::TokenRefreshFailed(_)
            | AuthError::ClientCredentialsError(_)
                if !is_refusal(why) =>
            {
                (McpErrorKind::Unavailable, String::new())
            }
            _ => (McpErrorKind::Denied, String::new()),
        };
        let tokens = record
            .grant
            .iter()
            .flat_map(|it| ["access_token", "refresh_token"].map(|name| &it.tokens[name]));
        let secrets = tokens.filter_map(|token| token.as_str().map(str::to_owned));
        // The server's path may hold a key.
        let path = self.server.path_segments().into_iter().flatten();
        let secrets =
            secrets.chain(path.filter(|it| it.len() >= DISTINCT_LENGTH).map(str::to_owned));
        let secrets = Secrets::new(secrets.chain(self.settings.client_secret.clone()).collect());
        let why = secrets.redact(&why.to_string());
        let why = excerpt(&why, 1000);
        McpError::new(
            kind,
            format_args!("cannot get a token for the MCP server `{}`: {why}{hint}", self.name),
        )
    }

    fn store_failed(&self, why: io::Error) -> McpError {
        let message =
            format_args!("the store of tokens for the MCP server `{}` failed: {why}", self.name);
        McpError::new(McpErrorKind::Unavailable, message).with_source(why)
    }
}

fn is_refusal(why: &AuthError) -> bool {
    matches!(why, AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_))
        || has_word(why, &REFUSALS)
        || has_word(why, &REFUSALS_OF_A_CLIENT)
}

fn has_word(why: &AuthError, words: &[&str]) -> bool {
    words.iter().any(|word| why.to_string().contains(word))
}
