//! What `serve` does with clients that hold on.

use std::time::Duration;

use axum::body::Body;
use axum::routing::get;
use futures_util::stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use super::*;

/// The clock moves only when the test moves it, since a paused one would jump while a socket is awaited.
async fn pass_a_minute() {
    tokio::time::sleep(Duration::from_millis(300)).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(60)).await;
    tokio::time::resume();
}

async fn connect(app: Router, request: &str) -> TcpStream {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    tokio::spawn(zeitlich::server::serve(listener, app));
    client.write_all(request.as_bytes()).await.unwrap();
    client
}

#[tokio::test]
async fn a_connection_that_sends_nothing_more_is_closed() {
    let runtime = Set::new().builder().embedded(zeitlich::Embedded::in_memory()).await.unwrap();
    let half_a_body =
        "POST /api/runs HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{";
    let whole = "GET /api/agents HTTP/1.1\r\n\r\n";
    for (request, expected) in
        [("", ""), ("GET /api", ""), (whole, "HTTP/1.1 200"), (half_a_body, "HTTP/1.1 408")]
    {
        let app = Router::new()
            .fallback_service(Api::builder(runtime.clone()).open().without_recovery().build());
        let (mut client, mut answer) = (connect(app, request).await, String::new());
        pass_a_minute().await;
        let closed =
            tokio::time::timeout(Duration::from_secs(20), client.read_to_string(&mut answer));
        closed.await.expect(request).unwrap();
        assert!(answer.starts_with(expected), "{answer}");
    }
}

#[tokio::test]
async fn a_reader_that_takes_nothing_is_dropped_and_a_patient_one_is_not() {
    for (piece, is_dropped) in [(1 << 20, true), (0, false)] {
        let (held, mut released) = mpsc::channel::<()>(1);
        let held = std::sync::Arc::new(std::sync::Mutex::new(Some(held)));
        let endless = get(async move || {
            Body::from_stream(stream::unfold(held.lock().unwrap().take(), move |held| async move {
                if piece == 0 {
                    std::future::pending::<()>().await;
                }
                Some((Ok::<_, std::io::Error>(vec![b'x'; piece]), held))
            }))
        });
        let _client = connect(Router::new().route("/", endless), "GET / HTTP/1.1\r\n\r\n").await;
        for _ in 0..3 {
            pass_a_minute().await;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
        assert_eq!(released.try_recv() == Err(mpsc::error::TryRecvError::Disconnected), is_dropped);
    }
}

#[tokio::test]
async fn a_body_that_would_swell_is_refused_in_few_words() {
    let set = Set::new();
    let (runtime, site) = set.serve().await;
    let many = json!({"prompt": "x", "attachments": [{"type": vec![0; 600_000]}]});
    site.api.post("runs", many).await.refused(413, "too_large", "JSON values");
    let long = json!({"prompt": "x", "max_turns": "\u{7f}".repeat(100_000)});
    site.api.post("runs", long).await.refused(400, "invalid_request", r#"string "...""#);
    runtime.shut_down().await;
}
