//! Requests and answers, as the fakes see them.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use super::machine::Happening;

pub struct Call {
    pub head: Parts,
    pub body: Bytes,
    pub path: Vec<String>,
    pub query: Vec<(String, String)>,
}

/// An error, which each service words in its own way.
pub struct Refusal {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

pub type Answer<T = Response> = Result<T, Refusal>;

pub fn refuse<T>(status: u16, code: &'static str, message: impl ToString) -> Answer<T> {
    Err(Refusal { status, code, message: message.to_string() })
}

/// Refuses a request that breaks the service's format.
pub fn require(holds: bool, rule: &str) -> Answer<()> {
    if holds { Ok(()) } else { refuse(400, "", format!("invalid request: {rule}")) }
}

pub fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Call {
    pub async fn read(request: Request) -> Option<Self> {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.ok()?;
        let path = head.uri.path().split('/').skip(1).map(decode).collect();
        let pairs =
            head.uri.query().unwrap_or_default().split('&').filter_map(|it| it.split_once('='));
        let query = pairs.map(|(name, value)| (decode(name), decode(&value.replace('+', " "))));
        Some(Self { path, query: query.collect(), head, body })
    }

    pub fn route(&self) -> (&str, Vec<&str>) {
        (self.head.method.as_str(), self.path.iter().map(String::as_str).collect())
    }

    pub fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn query(&self, name: &str) -> &str {
        self.query.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    /// A JSON object with no fields but these.
    pub fn json(&self, fields: &[&str]) -> Answer<Value> {
        require(self.header("content-type").starts_with("application/json"), "the content type")?;
        object(&self.body, fields)
    }

    /// The content of a form's one field, `file`.
    pub fn uploaded(&self) -> Answer<&[u8]> {
        let boundary = self.header("content-type").strip_prefix("multipart/form-data; boundary=");
        let boundary = boundary.unwrap_or_default();
        let start = self.body.windows(4).position(|it| it == b"\r\n\r\n").unwrap_or_default();
        let head = String::from_utf8_lossy(&self.body[..start]);
        require(head.starts_with(&format!("--{boundary}\r\n")), "the form's boundary")?;
        require(head.contains(r#" name="file"; filename="#), "the form's field")?;
        let content =
            self.body[start + 4..].strip_suffix(format!("\r\n--{boundary}--\r\n").as_bytes());
        require(content.is_some(), "the form's end").map(|()| content.unwrap())
    }
}

pub fn object(json: &[u8], fields: &[&str]) -> Answer<Value> {
    let value: Value = serde_json::from_slice(json).unwrap_or_default();
    only(&value, fields).map(|()| value)
}

pub fn only(value: &Value, fields: &[&str]) -> Answer<()> {
    let known =
        value.as_object().is_some_and(|it| it.keys().all(|it| fields.contains(&it.as_str())));
    require(known, &format!("an object with only {fields:?}"))
}

pub fn respond(status: u16, content_type: &str, body: impl Into<Body>) -> Response {
    let response = Response::builder().status(status).header("content-type", content_type);
    response.body(body.into()).unwrap()
}

pub fn json(status: u16, value: Value) -> Answer {
    Ok(respond(status, "application/json", value.to_string()))
}

pub fn done() -> Answer {
    Ok(respond(204, "application/json", ()))
}

/// `first`, and then the frames for what a command does. Chunks end in the middle of frames.
pub fn streamed(
    content_type: &str,
    first: Vec<u8>,
    mut happenings: UnboundedReceiver<Happening>,
    frames: impl FnMut(Happening) -> Vec<u8> + Send + 'static,
) -> Answer {
    let rest = stream::poll_fn(move |task| happenings.poll_recv(task)).map(frames);
    let chunks = stream::iter([first]).chain(rest).flat_map(|mut start| {
        let end = start.split_off(start.len().min(3));
        stream::iter([start, end].map(Ok::<_, Infallible>))
    });
    Ok(respond(200, content_type, Body::from_stream(chunks)))
}
