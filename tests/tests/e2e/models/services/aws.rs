//! AWS's frames and signatures, written without the crates that the client uses.

use serde_json::Value;
use sha2::{Digest, Sha256};
use zeitlich::testing::conformance::Received;

use super::rules::{Checked, require};

pub const KEY_ID: &str = "AKIDOFTHEFAKE";
pub const SECRET: &str = "the/secret+of/the/fake";

/// An event, or an exception if `kind` names one.
pub fn frame(kind: &str, payload: &Value) -> Vec<u8> {
    let class = if kind.ends_with("Exception") { "exception" } else { "event" };
    let kind_header = format!(":{class}-type");
    let mut headers = Vec::new();
    for (name, value) in
        [(&*kind_header, kind), (":content-type", "application/json"), (":message-type", class)]
    {
        headers.extend(
            [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()]
                .concat(),
        );
    }
    let payload = payload.to_string();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let prelude = with_checksum(lengths.map(|it| (it as u32).to_be_bytes()).concat());
    with_checksum([prelude, headers, payload.into_bytes()].concat())
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let step = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xEDB8_8320);
    let crc = bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step));
    bytes.extend((!crc).to_be_bytes());
    bytes
}

pub fn check_signature(request: &Received) -> Checked {
    let header = |name: &str| request.header(name).ok_or(format!("`{name}` is missing"));
    let fields =
        header("authorization")?.strip_prefix("AWS4-HMAC-SHA256 ").ok_or("a bad scheme")?;
    let field = |name: &str| {
        fields.split(", ").find_map(|it| it.strip_prefix(name)).ok_or("a field is missing")
    };
    let (time, signed) = (header("x-amz-date")?, field("SignedHeaders=")?);
    let scope = format!("{}/eu-west-1/bedrock/aws4_request", &time[..8]);
    require(
        field("Credential=")? == format!("{KEY_ID}/{scope}"),
        "the credential or its scope is wrong",
    )?;
    let is_covered = |name| request.header(name).is_none() || signed.contains(name);
    require(
        ["host", "x-amz-date", "x-amz-security-token"].into_iter().all(is_covered),
        "a header is unsigned",
    )?;

    let lines = signed.split(';').map(|name| Ok(format!("{name}:{}\n", header(name)?)));
    let (headers, path) = (lines.collect::<Checked<String>>()?, request.target.replace('%', "%25"));
    let canonical =
        format!("POST\n{path}\n\n{headers}\n{signed}\n{}", hex(&Sha256::digest(&request.body)));
    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex(&Sha256::digest(canonical)));
    let signature =
        scope.split('/').chain([&*text]).fold(format!("AWS4{SECRET}").into_bytes(), hmac);
    require(field("Signature=")? == hex(&signature), "the signature does not match")
}

fn hmac(mut key: Vec<u8>, text: &str) -> Vec<u8> {
    key.resize(64, 0);
    let padded =
        |pad: u8| Sha256::new_with_prefix(Vec::from_iter(key.iter().map(|byte| byte ^ pad)));
    padded(0x5c).chain_update(padded(0x36).chain_update(text).finalize()).finalize().to_vec()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
