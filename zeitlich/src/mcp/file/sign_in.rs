//! The fields of an entry that say how to sign in to its server.

use reqwest::Url;
use serde_json::Value;

use super::fields::Fields;
use crate::mcp::server::Address;
use crate::mcp::{McpServer, OAuth};
use crate::util::secrets::DISTINCT_LENGTH;

/// The server with `common` as its entry changes that, if it is one that may ask for a sign-in.
pub(super) fn add(
    server: McpServer,
    fields: &mut Fields<'_>,
    common: Option<&OAuth>,
) -> Result<McpServer, String> {
    let has_token =
        server.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    let may_ask = matches!(server.address, Address::Url(_)) && !has_token;
    let mut is_wanted = !may_have_key_in_path(&server, &fields.from_environment);
    let mut oauth = common.filter(|_| may_ask).cloned();
    if let Some(scopes) = scopes(fields)? {
        oauth = oauth.map(|oauth| oauth.scopes(scopes));
    }
    for name in ["oauth", "auth"] {
        match fields.take(name) {
            None => {}
            Some((_, Value::Bool(true))) => is_wanted = true,
            Some((_, Value::Bool(false))) => oauth = None,
            Some((name, own)) => {
                is_wanted = true;
                let changed =
                    Fields::of(own, fields.placeholders).and_then(|own| change(oauth, own));
                oauth = changed.map_err(|why| format!("in `{name}`, {why}"))?;
            }
        }
    }
    Ok(McpServer { oauth: oauth.filter(|_| is_wanted), ..server })
}

/// A sign-in's address names the server's path, and is stored.
fn may_have_key_in_path(server: &McpServer, variables: &[String]) -> bool {
    let Address::Url(url) = &server.address else { return false };
    let Ok(url) = Url::parse(url) else { return false };
    let overlap = |part: &str, value: &str| {
        part.len().min(value.len()) >= DISTINCT_LENGTH
            && (part.contains(value) || value.contains(part))
    };
    // A key may hold slashes.
    let is_whole = |value: &str| value.len() >= DISTINCT_LENGTH && url.path().contains(value);
    variables
        .iter()
        .any(|value| is_whole(value) || url.path().split('/').any(|part| overlap(part, value)))
}

fn change(oauth: Option<OAuth>, mut fields: Fields<'_>) -> Result<Option<OAuth>, String> {
    let is_on = fields.flag("enabled")?.unwrap_or(true);
    let (id, secret) = (fields.text("clientId")?, fields.text("clientSecret")?);
    let (issuer, scopes) = (fields.text("issuer")?, scopes(&mut fields)?);
    let is_private = fields.flag("privateNetwork")?.unwrap_or(false);
    let on_port =
        fields.number("callbackPort")?.map(|port| format!("http://localhost:{port}/callback"));
    let redirect_url = fields.text("redirectUri")?.or(on_port);
    if let Some(name) = fields.first_unread() {
        return Err(format!("the field `{name}` is not supported; remove it"));
    }
    let Some(mut oauth) = oauth.filter(|_| is_on) else { return Ok(None) };
    oauth.redirect_url = redirect_url.or(oauth.redirect_url);
    oauth = id.into_iter().fold(oauth, OAuth::client_id);
    oauth = secret.into_iter().fold(oauth, OAuth::client_secret);
    oauth = issuer.into_iter().fold(oauth, OAuth::issuer);
    oauth = scopes.into_iter().fold(oauth, OAuth::scopes);
    Ok(Some(if is_private { oauth.private_network() } else { oauth }))
}

/// They are a list, or one text with spaces between them.
fn scopes(fields: &mut Fields<'_>) -> Result<Option<Vec<String>>, String> {
    match fields.take("scopes").or_else(|| fields.take("scope")) {
        None => Ok(None),
        Some((name, list)) if list.is_array() => fields.list_in(name, list).map(Some),
        Some((name, text)) => {
            Ok(Some(fields.text_in(name, text)?.split_whitespace().map(str::to_owned).collect()))
        }
    }
}
