//! Who may use `serve`: whoever has its token, under a name of its own, from its own page.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use http::uri::Authority;
use http::{HeaderName, StatusCode};
use serde_json::Value;
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use crate::cli::error::CliError;
use crate::server::json;

pub(super) const VARIABLE: &str = "ZEITLICH_TOKEN";
const SHORTEST: usize = 16;

/// The token, and whether it was made here.
pub(super) fn token() -> Result<(String, bool), CliError> {
    let chosen = std::env::var_os(VARIABLE).unwrap_or_default();
    match chosen.to_string_lossy().trim() {
        "" => Ok((crate::util::random::token(), true)),
        token if token.len() >= SHORTEST && token.bytes().all(|it| it.is_ascii_graphic()) => {
            Ok((token.to_owned(), false))
        }
        _ => Err(CliError::Usage(format!(
            "{VARIABLE} needs at least {SHORTEST} characters of ASCII, and no space"
        ))),
    }
}

/// The name in a value of `--allow-host`.
pub(super) fn host_name(given: &str) -> Result<String, &'static str> {
    let host = given.parse::<Authority>().ok().filter(|_| !given.contains(['@', '*']));
    let name = host.map(|it| it.host().to_owned()).filter(|it| !it.is_empty());
    name.ok_or("give one name, such as agents.example.com, with no scheme, path or wildcard")
}

type Refusal = (StatusCode, Json<Value>);

fn refusal(status: StatusCode, code: &str, message: &str) -> Refusal {
    (status, Json(json::refusal(code, message)))
}

/// Not `Debug`, since it holds the token.
pub(super) struct Guard {
    token: String,
    is_loopback: bool,
    names: Vec<String>,
    stopping: CancellationToken,
}

impl Guard {
    pub(super) fn new(
        token: &str,
        address: SocketAddr,
        mut names: Vec<String>,
        stopping: CancellationToken,
    ) -> Self {
        names.push("localhost".to_owned());
        Self { token: token.to_owned(), is_loopback: address.ip().is_loopback(), names, stopping }
    }

    /// Any other name may be one that a hostile page has pointed at this machine. The port does
    /// not count, so that a tunnel works.
    fn is_own(&self, host: &Authority) -> bool {
        let is_named = |name: &String| name.eq_ignore_ascii_case(host.host());
        let address = host.host().trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|it| it.is_loopback() || !self.is_loopback)
            || self.names.iter().any(is_named)
    }

    fn check(&self, request: &Request) -> Result<(), Refusal> {
        let header = |name: HeaderName| {
            request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
        };
        let host = header(HOST).and_then(|host| host.parse::<Authority>().ok());
        let host =
            host.filter(|it| !it.as_str().contains('@') && self.is_own(it)).ok_or_else(|| {
                let message =
                    "the `Host` is not this server's; to add a name, serve with --allow-host";
                refusal(StatusCode::FORBIDDEN, "foreign_host", message)
            })?;
        let is_own_page = |origin: &str| origin.split_once("://").is_some_and(|(_, it)| host == it);
        if !header(ORIGIN).is_none_or(is_own_page) {
            let message = "pages of other sites may not use this server";
            return Err(refusal(StatusCode::FORBIDDEN, "foreign_origin", message));
        }
        let path = request.uri().path();
        // A browser loads these before the page can read the token from its address.
        let is_static = path == "/" || path.starts_with("/inspector/");
        let has_token = header(AUTHORIZATION).and_then(|it| it.split_once(' ')).is_some_and(
            |(scheme, token)| {
                scheme.eq_ignore_ascii_case("bearer")
                    && token.trim().as_bytes().ct_eq(self.token.as_bytes()).into()
            },
        );
        if !(is_static || has_token) {
            let message = "send the token that `serve` printed, as `Authorization: Bearer TOKEN`";
            return Err(refusal(StatusCode::UNAUTHORIZED, "no_token", message));
        }
        // Connections that are open outlive the listener.
        if self.stopping.is_cancelled() {
            let message = "the server is stopping; try again once it is back";
            return Err(refusal(StatusCode::SERVICE_UNAVAILABLE, "stopping", message));
        }
        Ok(())
    }
}

pub(super) async fn admit(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    match guard.check(&request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response(),
    }
}
