//! The requests to an authorization server. Nothing outlives one but what it returns.

use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, AuthorizationManager, AuthorizationMetadata,
    ClientCredentialsConfig, CredentialStore, InMemoryCredentialStore, InMemoryStateStore,
    OAuthClientConfig, StateStore, StoredCredentials,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::OAuth;
use super::record::{Client, Grant, SignIn, now};
use crate::mcp::web_address;

/// The authorization server of one MCP server.
pub(super) struct Authority<'a> {
    settings: &'a OAuth,
    server: &'a Url,
    manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    challenge: String,
}

impl<'a> Authority<'a> {
    /// Asks the MCP server which that is.
    pub(super) async fn find(
        settings: &'a OAuth,
        server: &'a Url,
        challenge: &str,
    ) -> Result<Self, AuthError> {
        let mut manager = if settings.allows_private_network {
            AuthorizationManager::new_allowing_private_addresses(server.clone()).await?
        } else {
            AuthorizationManager::new(server.clone()).await?
        };
        if let Some(issuer) = &settings.issuer {
            manager.set_expected_issuer(issuer)?;
        }
        let found =
            manager.resolve_metadata_from_challenge(Some(challenge).filter(|it| !it.is_empty()));
        let metadata = found.await?.metadata;
        let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
        let is_refused = |endpoint: &String| web_address::checked(endpoint).is_none();
        if endpoints.into_iter().chain(&metadata.registration_endpoint).any(is_refused) {
            return Err(AuthError::MetadataError("an endpoint is not plain `https`".to_owned()));
        }
        manager.set_metadata(metadata.clone());
        Ok(Self { settings, server, manager, metadata, challenge: challenge.to_owned() })
    }

    /// The scopes that were `earlier` asked for, and those that the server asks for now.
    pub(super) async fn scopes(&self, earlier: &[String]) -> Vec<String> {
        if let Some(scopes) = &self.settings.scopes {
            return scopes.clone();
        }
        let mut scopes = self.manager.select_initial_scopes(&[]).await;
        scopes.retain(|scope| !earlier.contains(scope));
        [earlier, &scopes].concat()
    }

    /// Whether a client that was registered earlier still serves.
    pub(super) fn knows(&self, client: &Client) -> bool {
        client.metadata["token_endpoint"] == self.metadata.token_endpoint
            && client.redirect_url == self.settings.redirect_url
    }

    pub(super) async fn begin(
        mut self,
        known: Option<Client>,
        scopes: Vec<String>,
    ) -> Result<SignIn, AuthError> {
        let asked: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client = match known {
            Some(client) => client,
            None => self.new_client(&asked).await?,
        };
        self.act_as(&client)?;
        let proofs = InMemoryStateStore::new();
        self.manager.set_state_store(proofs.clone());
        let url = self.manager.get_authorization_url(&asked).await?;
        let state = last_parameter(&Url::parse(&url)?, "state").unwrap_or_default();
        let proof = json!(proofs.load(&state).await?);
        Ok(SignIn { client, scopes, url, state, proof, begun_at: now(), used_code: None })
    }

    pub(super) async fn finish(
        mut self,
        sign_in: SignIn,
        back: &AuthorizationCallback,
    ) -> Result<Grant, AuthError> {
        self.act_as(&sign_in.client)?;
        let proofs = InMemoryStateStore::new();
        proofs.save(&sign_in.state, stored(&sign_in.proof)?).await?;
        self.manager.set_state_store(proofs);
        let issuer = back.issuer.as_deref();
        let tokens =
            self.manager.exchange_code_for_token_with_issuer(&back.code, &sign_in.state, issuer);
        let tokens = json!(tokens.await?);
        Ok(Grant { client: sign_in.client, scopes: sign_in.scopes, tokens, received_at: now() })
    }

    pub(super) async fn refresh(mut self, grant: Grant) -> Result<Grant, AuthError> {
        self.act_as(&grant.client)?;
        let issuer = self.metadata.issuer.unwrap_or(self.metadata.token_endpoint);
        let tokens = Some(stored(&grant.tokens)?);
        let credentials = StoredCredentials::new(grant.client.id.clone(), tokens, Vec::new(), None);
        let store = InMemoryCredentialStore::new();
        store.save(credentials.with_issuer(Some(issuer))).await?;
        self.manager.set_credential_store(store);
        Ok(Grant {
            tokens: json!(self.manager.refresh_token().await?),
            received_at: now(),
            ..grant
        })
    }

    /// Gets a token for the client itself.
    pub(super) async fn grant_to_client(mut self, scopes: Vec<String>) -> Result<Grant, AuthError> {
        let client = self.client(self.settings.client_id.clone().unwrap_or_default(), None);
        let config = ClientCredentialsConfig::ClientSecret {
            client_id: client.id.clone(),
            client_secret: self.settings.client_secret.clone().unwrap_or_default(),
            scopes: scopes.iter().filter(|scope| *scope != "offline_access").cloned().collect(),
            resource: Some(self.server.to_string()),
        };
        self.manager.configure_client_credentials(&config)?;
        let tokens = json!(self.manager.exchange_client_credentials(&config).await?);
        Ok(Grant { client, scopes, tokens, received_at: now() })
    }

    async fn new_client(&mut self, scopes: &[&str]) -> Result<Client, AuthError> {
        let OAuth { client_id, client_metadata_url, client_name, .. } = self.settings;
        let takes_documents =
            self.metadata.additional_fields.get("client_id_metadata_document_supported");
        let document =
            client_metadata_url.as_ref().filter(|_| takes_documents == Some(&json!(true)));
        if let Some(id) = client_id.as_ref().or(document) {
            return Ok(self.client(id.clone(), None));
        }
        let redirect_url = self.settings.redirect_url.as_deref().unwrap_or_default();
        // The manager takes the type of the client to register from the one that it was last given.
        let is_native = Url::parse(redirect_url)
            .is_ok_and(|url| url.scheme() != "https" || web_address::is_loopback(&url));
        let kind = if is_native { "native" } else { "web" };
        self.manager.configure_client(
            OAuthClientConfig::new("", redirect_url).with_application_type(kind),
        )?;
        let registered = self.manager.register_client(client_name, redirect_url, scopes).await?;
        Ok(self.client(registered.client_id, registered.client_secret))
    }

    fn client(&self, id: String, secret: Option<String>) -> Client {
        let (redirect_url, challenge) =
            (self.settings.redirect_url.clone(), self.challenge.clone());
        Client { id, secret, redirect_url, metadata: json!(self.metadata), challenge }
    }

    fn act_as(&mut self, client: &Client) -> Result<(), AuthError> {
        self.metadata = stored(&client.metadata)?;
        self.manager.set_metadata(self.metadata.clone());
        let mut config =
            OAuthClientConfig::new(&client.id, client.redirect_url.as_deref().unwrap_or_default());
        config.client_secret = client.secret.clone().or(self.settings.client_secret.clone());
        self.manager.configure_client(config)
    }
}

/// The last, since an endpoint may bring parameters of its own.
pub(super) fn last_parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().filter(|(key, _)| key == name).last().map(|(_, value)| value.into_owned())
}

fn stored<T: DeserializeOwned>(value: &Value) -> Result<T, AuthError> {
    T::deserialize(value).map_err(|_| AuthError::AuthorizationRequired)
}
