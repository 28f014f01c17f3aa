//! Requests that cannot be carried out.

use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

const LIMIT: usize = 32 << 20;

#[tokio::test]
async fn a_bad_request_is_told_why_and_starts_nothing() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    let deep = format!(r#"{{"prompt": "x", "attachments": [{{"type": {}"#, "[".repeat(100_000));
    for (body, says) in [
        ("", "missing field `prompt`"),
        ("{", "EOF"),
        (r#"{"promt": "x"}"#, "unknown field `promt`"),
        (r#"{"prompt": " "}"#, "blank"),
        (r#"{"prompt": "x", "max_turns": -1}"#, "max_turns"),
        (r#"{"prompt": "x", "max_turns": 51}"#, "only lower the agent's own, which is 50"),
        (r#"{"prompt": "x", "agent": "Helper"}"#, "they are: Desk"),
        (r#"{"prompt": "x", "turn": 1}"#, "fork"),
        (r#"{"prompt": "x", "metadata": {"zeitlich.shell": "host"}}"#, "the server's to set"),
        (
            r#"{"prompt": "x", "attachments": [{"type": "pdf", "name": "a", "data": "?"}]}"#,
            "base64",
        ),
        (&deep, "attachments"),
    ] {
        let request = api.request(Method::POST, "runs").header("content-type", "application/json");
        Reply::to(request.body(body.to_owned())).await.refused(400, "invalid_request", says);
    }
    api.get("runs?limit=0").await.refused(400, "invalid_request", "from 1 to 1000");
    api.get("runs?limit=many").await.refused(400, "invalid_request", "limit");
    api.get("runs?page=2").await.refused(400, "invalid_request", "`before`");
    api.get("runs?before=gone").await.refused(404, "unknown_run", "`gone`");
    api.get("runs/%FF").await.refused(400, "invalid_request", "UTF-8");
    api.get("run").await.refused(404, "no_route", "/api/runs");
    api.get("runs/r/cancel").await.refused(405, "wrong_method", "Allow");
    assert_eq!(api.get("runs").await.ok()["runs"], json!([]));
    api.post("runs?wait=true", starting("r", [])).await.ok();
    api.with("last-event-id", "x").get("runs/r/events").await.refused(400, "invalid_request", "id");
}

#[tokio::test]
async fn a_body_as_an_editor_saves_it_is_taken() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    let request = api.request(Method::POST, "runs?wait=true");
    let request = request.header("content-type", "Application/JSON; charset=UTF-8");
    let reply = Reply::to(request.body("\u{feff}{\r\n  \"prompt\": \"[]\"\r\n}\r\n\r\n")).await;
    assert_eq!(reply.ok()["text"], "done");
}

#[tokio::test]
async fn a_form_on_another_site_cannot_post() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    api.post("runs?wait=true", starting("r", [paying("x")])).await.ok();
    let plain = api.request(Method::POST, "runs").header("content-type", "text/plain");
    Reply::to(plain.body(r#"{"prompt": "x"}"#)).await.refused(415, "not_json", "Content-Type");
    let empty = api.request(Method::POST, "runs/r/cancel").header("origin", "null");
    Reply::to(empty).await.refused(415, "not_json", "Content-Type");
    assert_eq!(column(&api.get("runs").await.ok()["runs"], "status"), ["waiting_for_input"]);
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_whether_or_not_it_says_its_length() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    let address = api.url.trim_start_matches("http://").trim_end_matches("/agents");
    let chunked =
        format!("Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{}", LIMIT + 1, " ".repeat(LIMIT + 1));
    for rest in [format!("Content-Length: {}\r\n\r\n", LIMIT + 1), chunked] {
        let head =
            "POST /agents/api/runs HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json";
        let mut socket = TcpStream::connect(address).await.unwrap();
        socket.write_all(format!("{head}\r\n{rest}").as_bytes()).await.unwrap();
        let mut status = [0; 12];
        socket.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    }
    let request = api.request(Method::POST, "runs").header("content-type", "application/json");
    Reply::to(request.body(" ".repeat(LIMIT))).await.refused(400, "invalid_request", "`prompt`");
}
