//! What AWS services have in common: signatures, errors and event streams.

use axum::response::Response;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::wire::{Answer, Call, Refusal, refuse, respond};
use super::{ACCESS_KEY_ID, KEY};

pub const EVENT_STREAM: &str = "application/vnd.amazon.eventstream";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn word(Refusal { status, code, message }: &Refusal) -> Response {
    let usual = match status {
        400 => "ValidationException",
        402 => "ServiceQuotaExceededException",
        401 | 403 => "AccessDeniedException",
        404 => "ResourceNotFoundException",
        409 => "ConflictException",
        429 => "ThrottlingException",
        _ => "InternalServerException",
    };
    let mut response =
        respond(*status, "application/json", json!({"message": message}).to_string());
    let code = if code.is_empty() { usual } else { code };
    response.headers_mut().insert("x-amzn-errortype", code.parse().unwrap());
    response
}

/// Signs the request again, by Signature Version 4.
pub fn check_signature(call: &Call, region: &str) -> Answer<()> {
    let (given, time) = (call.header("authorization"), call.header("x-amz-date"));
    let names = given.split_once("SignedHeaders=").and_then(|(_, rest)| rest.split(',').next());
    let names = names.unwrap_or("host");
    let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let path = Vec::from_iter(call.head.uri.path().split('/').map(encode)).join("/");
    let mut query =
        Vec::from_iter(call.query.iter().map(|(k, v)| format!("{}={}", encode(k), encode(v))));
    query.sort();
    let headers: String =
        names.split(';').map(|it| format!("{it}:{}\n", call.header(it))).collect();
    let (method, query, body) =
        (&call.head.method, query.join("&"), hex(&Sha256::digest(&call.body)));
    let request = format!("{method}\n{path}\n{query}\n{headers}\n{names}\n{body}");

    let scope = [time.get(..8).unwrap_or_default(), region, "bedrock-agentcore", "aws4_request"];
    let key = scope.iter().fold(format!("AWS4{KEY}").into_bytes(), |key, part| hmac(&key, part));
    let (scope, digest) = (scope.join("/"), hex(&Sha256::digest(request)));
    let signature = hex(&hmac(&key, &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{digest}")));
    let expected = format!(
        "AWS4-HMAC-SHA256 Credential={ACCESS_KEY_ID}/{scope}, SignedHeaders={names}, Signature={signature}"
    );
    if given == expected {
        Ok(())
    } else {
        refuse(403, "InvalidSignatureException", "wrong signature")
    }
}

/// For keys of at most one block.
fn hmac(key: &[u8], message: &str) -> Vec<u8> {
    let padded = |mask: u8| Vec::from_iter((0..64).map(|at| key.get(at).unwrap_or(&0) ^ mask));
    let inner = Sha256::new().chain_update(padded(0x36)).chain_update(message).finalize();
    Sha256::new().chain_update(padded(0x5c)).chain_update(inner).finalize().to_vec()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn event(name: &str, payload: Value) -> Vec<u8> {
    message(&[(":message-type", "event"), (":event-type", name)], &payload)
}

pub fn exception(name: &str) -> Response {
    let headers = [(":message-type", "exception"), (":exception-type", name)];
    respond(200, EVENT_STREAM, message(&headers, &json!({"message": "no"})))
}

fn message(headers: &[(&str, &str)], payload: &Value) -> Vec<u8> {
    const STRING: u8 = 7;
    let header = |(name, value): &(&str, &str)| {
        let length = (value.len() as u16).to_be_bytes();
        [&[name.len() as u8][..], name.as_bytes(), &[STRING], &length, value.as_bytes()].concat()
    };
    let all = headers.iter().chain(&[(":content-type", "application/json")]);
    let (headers, payload) = (Vec::from_iter(all.flat_map(header)), payload.to_string());
    let sealed = |bytes: Vec<u8>| [&bytes[..], &crc32fast::hash(&bytes).to_be_bytes()].concat();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let prelude = sealed(lengths.map(|it| (it as u32).to_be_bytes()).concat());
    sealed([prelude, headers, payload.into_bytes()].concat())
}
