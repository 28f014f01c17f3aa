use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{self, HeaderMap, Uri};
use axum::response::Response;
use axum::serve::ListenerExt;
use futures_util::{StreamExt, stream};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::dialect::{Delivery, Dialect, Received, Refusal, Script, Trouble};
use crate::util::sync::lock;

/// A model service on loopback, which ends when this is dropped.
pub struct FakeService {
    url: String,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<io::Result<()>>,
}

struct Shared {
    dialect: Arc<dyn Dialect>,
    script: Box<dyn Fn(&Received) -> Script + Send + Sync>,
    received: Mutex<Vec<Received>>,
    refused: Mutex<Vec<String>>,
}

impl FakeService {
    /// The key that clients send.
    pub const KEY: &str = "sk-0123456789abcdef";

    /// Starts a service that answers each request with what `script` makes of it.
    ///
    /// # Errors
    ///
    /// If no port can be had.
    pub async fn start(
        dialect: impl Dialect,
        script: impl Fn(&Received) -> Script + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::speaking(Arc::new(dialect), Box::new(script)).await
    }

    pub(super) async fn speaking(
        dialect: Arc<dyn Dialect>,
        script: Box<dyn Fn(&Received) -> Script + Send + Sync>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let shared = Arc::new(Shared {
            dialect,
            script,
            received: Mutex::default(),
            refused: Mutex::default(),
        });
        let router = Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        let server = axum::serve(listener, router.with_state(Arc::clone(&shared)));
        Ok(Self {
            url,
            shared,
            _server: AbortOnDropHandle::new(tokio::spawn(server.into_future())),
        })
    }

    /// Its address, such as `http://127.0.0.1:4321`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The requests that have come since the last call.
    pub fn take_requests(&self) -> Vec<Received> {
        std::mem::take(&mut lock(&self.shared.received))
    }

    /// The reasons for which its dialect has refused requests.
    pub fn refusals(&self) -> Vec<String> {
        lock(&self.shared.refused).clone()
    }
}

impl fmt::Debug for FakeService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeService").field("url", &self.url).finish_non_exhaustive()
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    target: Uri,
    headers: HeaderMap,
    body: String,
) -> Result<Response, (http::StatusCode, String)> {
    let headers = headers.iter().map(|(name, value)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    let request = Received { target: target.to_string(), headers: headers.collect(), body };
    let dialect = &shared.dialect;
    let script = (shared.script)(&request);
    let stream = dialect.stream(&request, &script);
    lock(&shared.received).push(request);
    let response = match (stream, script.delivery) {
        (Err(why), _) => {
            lock(&shared.refused).push(why.clone());
            refuse(dialect.refuse(&Trouble::Invalid(why)))
        }
        (_, Delivery::Refused(trouble)) => refuse(dialect.refuse(&trouble)),
        (Ok(stream), delivery) => Response::builder()
            .header("content-type", dialect.content_type())
            .body(deliver(stream.into(), &delivery)),
    };
    response.map_err(|why| (http::StatusCode::NOT_IMPLEMENTED, format!("a bad dialect: {why}")))
}

fn refuse(Refusal { status, headers, body }: Refusal) -> http::Result<Response> {
    let mut response = Response::builder().status(status);
    for (name, value) in headers {
        response = response.header(name, value);
    }
    response.body(body.to_string().into())
}

fn deliver(bytes: Bytes, delivery: &Delivery) -> Body {
    match *delivery {
        Delivery::Whole | Delivery::Refused(_) => bytes.into(),
        Delivery::Cut(missing) => bytes.slice(..bytes.len().saturating_sub(missing)).into(),
        Delivery::Stalled => {
            let half = Ok::<_, Infallible>(bytes.slice(..bytes.len() / 2));
            Body::from_stream(stream::iter([half]).chain(stream::pending()))
        }
        Delivery::Split(size) => {
            // Each is a chunk of HTTP, which a client gets apart from the next.
            let pieces = bytes.chunks(size).map(|piece| Ok::<_, Infallible>(piece.to_vec()));
            Body::from_stream(stream::iter(pieces.collect::<Vec<_>>()))
        }
    }
}
