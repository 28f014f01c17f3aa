//! A server on loopback that gives prepared answers and records what it is asked.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::serve::ListenerExt;
use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub struct Fake {
    pub url: String,
    exchanges: Arc<Mutex<Exchanges>>,
    server: JoinHandle<()>,
}

#[derive(Default)]
struct Exchanges {
    answers: VecDeque<Response>,
    seen: Vec<Seen>,
}

#[derive(Clone)]
pub struct Seen {
    pub peer: SocketAddr,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
}

impl Fake {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
        let exchanges = Arc::default();
        let router = Router::new().fallback(handle).with_state(Arc::clone(&exchanges));
        let service = router.into_make_service_with_connect_info::<SocketAddr>();
        let server = tokio::spawn(async { axum::serve(listener, service).await.unwrap() });
        Self { url, exchanges, server }
    }

    pub fn answer(&self, response: Response) {
        self.exchanges.lock().unwrap().answers.push_back(response);
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.exchanges.lock().unwrap().seen.clone()
    }

    pub fn last(&self) -> Seen {
        self.exchanges.lock().unwrap().seen.last().unwrap().clone()
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn handle(
    State(exchanges): State<Arc<Mutex<Exchanges>>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
    text: String,
) -> Response {
    let body = serde_json::from_str(&text).unwrap();
    let mut exchanges = exchanges.lock().unwrap();
    exchanges.seen.push(Seen { peer, uri, headers, text, body });
    exchanges.answers.pop_front().expect("no answer is prepared")
}

pub fn status(code: u16, headers: &[(&str, &str)], body: impl Into<Body>) -> Response {
    let mut response = Response::builder().status(code);
    for (name, value) in headers {
        response = response.header(*name, *value);
    }
    response.body(body.into()).unwrap()
}

pub fn events(body: impl Into<Body>) -> Response {
    status(200, &[("content-type", "text/event-stream")], body)
}

/// A body whose pieces are written one by one.
pub fn pieces(pieces: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    Body::from_stream(pieces.then(|piece| async {
        tokio::task::yield_now().await;
        piece
    }))
}

pub fn then_silence(start: String) -> Body {
    pieces(stream::iter([Ok(start.into())]).chain(stream::pending()))
}

pub fn then_reset(start: String) -> Body {
    pieces(stream::iter([Ok(start.into()), Err(io::ErrorKind::ConnectionReset.into())]))
}

pub fn then_forever(start: &str, repeated: String) -> Body {
    let rest = stream::repeat(Bytes::from(repeated));
    pieces(stream::iter([start.to_owned().into()]).chain(rest).map(Ok))
}
