//! Reading a JSON body, in no more memory than its text needs.

use axum::extract::{FromRequest, Request};
use futures_util::StreamExt;
use http::StatusCode;
use http::header::{CONTENT_TYPE, ORIGIN};
use http_body::Body as _;
use serde::de::DeserializeOwned;

use super::connections::PATIENCE;
use super::error::ApiError;
use super::state::Shared;
use crate::RunRequest;

const MAX_BYTES: usize = RunRequest::MAX_PROMPT_BYTES;
/// A parsed value takes many times the two bytes that it may have in a body.
const MAX_VALUES: usize = 500_000;
/// A parser's error quotes a string whole, in up to six times its size.
const LONG_STRING: usize = 4096;

/// An empty one stands for `{}`.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<Shared> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &Shared) -> Result<Self, ApiError> {
        if request.body().size_hint().lower() > MAX_BYTES as u64 {
            return Err(too_many_bytes());
        }
        // A page of another site can post any other type without asking the server first.
        let is_bare = request.body().is_end_stream() && !request.headers().contains_key(ORIGIN);
        if !(is_bare || is_json(&request)) {
            let message = "send JSON, with the header `Content-Type: application/json`";
            return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json", message));
        }
        let bytes = read(request).await?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        parse_text(if json.is_empty() { b"{}" } else { json }).map(Self)
    }
}

/// Also for JSON that a body has in a string.
pub(super) fn parse_text<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> Result<T, ApiError> {
    if let Some(outline) = outline(json.as_ref())? {
        parse::<T>(&outline)?;
    }
    parse(json.as_ref())
}

async fn read(request: Request) -> Result<Vec<u8>, ApiError> {
    let (mut pieces, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
    let silent = |_| {
        ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            "too_slow",
            "the body stopped coming; send it again",
        )
    };
    while let Some(piece) = tokio::time::timeout(PATIENCE, pieces.next()).await.map_err(silent)? {
        let piece = piece
            .map_err(|why| ApiError::invalid(format_args!("the body cannot be read: {why}")))?;
        if bytes.len() + piece.len() > MAX_BYTES {
            return Err(too_many_bytes());
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes)
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, ApiError> {
    axum::Json::from_bytes(json)
        .map(|json| json.0)
        .map_err(|why| ApiError::invalid(why.body_text()))
}

/// The same JSON with a short stand-in for each long string, if it has any. Refuses too many values.
fn outline(json: &[u8]) -> Result<Option<Vec<u8>>, ApiError> {
    let (mut outline, mut copied, mut values) = (Vec::new(), 0, 0);
    let (mut bytes, mut opened) = (json.iter().enumerate(), None);
    while let Some((at, byte)) = bytes.next() {
        match (opened, byte) {
            (None, b'"') => opened = Some(at),
            (None, b',' | b'[' | b'{') => values += 1,
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(start), b'"') => {
                opened = None;
                if at - start > LONG_STRING {
                    outline.extend_from_slice(&json[copied..=start]);
                    outline.extend_from_slice(b"...");
                    copied = at;
                }
            }
            _ => {}
        }
    }
    if values > MAX_VALUES {
        return Err(too_large(format!(
            "a body may hold at most {MAX_VALUES} JSON values; send less"
        )));
    }
    Ok((copied > 0).then(|| [&outline, &json[copied..]].concat()))
}

fn too_many_bytes() -> ApiError {
    too_large(format!("a body may take at most {} MiB; send less", MAX_BYTES >> 20))
}

fn too_large(message: String) -> ApiError {
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
}

fn is_json(request: &Request) -> bool {
    let named = request.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let essence = named.and_then(|it| it.split(';').next());
    essence.is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn an_outline_differs_only_in_its_long_strings() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut whole, mut short) = (Vec::new(), Vec::new());
            for _ in 0..random.u8(..5) {
                let length = if random.bool() { 9 } else { 5000 };
                let text: String = (0..length)
                    .map(|_| random.choice(['"', '\\', ',', 'é', '[']).unwrap())
                    .collect();
                short.push(json!({"a": if length == 9 { &text } else { "..." }}));
                whole.push(json!({"a": text}));
            }
            let body = json!(whole).to_string().into_bytes();
            let outline = outline(&body).unwrap().unwrap_or(body);
            assert_eq!(serde_json::from_slice::<Value>(&outline).unwrap(), json!(short));
        }
    }
}
