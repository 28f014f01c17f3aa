//! Serves the inspector's files from the binary. They hold no data.

use axum::extract::Request;
use axum::response::{Html, IntoResponse, Response};
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};

use super::error::ApiError;

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("inspector/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "app.js",
    "calls.js",
    "changes.js",
    "chart.js",
    "dom.js",
    "format.js",
    "history.js",
    "icon.svg",
    "list.js",
    "pending.js",
    "prompt.js",
    "prose.js",
    "run.js",
    "side.js",
    "stream.js",
    "style.css",
    "transcript.js"
];

/// The policy lets the page load nothing from elsewhere, and turn no text into markup.
pub(super) async fn page() -> impl IntoResponse {
    let nonce = crate::util::random::token();
    let policy = format!(
        "default-src 'none'; script-src 'self' 'nonce-{nonce}'; style-src 'self'; \
         img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    );
    let page = include_str!("inspector/index.html").replace("NONCE", &nonce);
    ([(CONTENT_SECURITY_POLICY, policy), (REFERRER_POLICY, "no-referrer".to_owned())], Html(page))
}

pub(super) async fn file(request: Request) -> Result<Response, ApiError> {
    let wanted = request.uri().path().rsplit('/').next();
    let found = FILES.iter().find(|(name, _)| Some(*name) == wanted);
    let (name, text) = found.ok_or_else(ApiError::no_route)?;
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Ok(([(CONTENT_TYPE, media_type)], *text).into_response())
}
