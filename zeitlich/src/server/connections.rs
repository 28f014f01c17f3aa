//! Accepting connections, so that no client can hold the process's descriptors or its memory.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutStream;
use tower_service::Service;

/// How long a client may send nothing of a request, or take nothing of an answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Serves HTTP/1.1 until it is dropped, as `axum::serve` does, and guards the runs of this process.
///
/// It closes a connection that sends no request or takes nothing for 30 seconds. Connections get at
/// most three quarters of the descriptors that the process may open, and further ones wait.
///
/// ```no_run
/// # async fn listen(app: axum::Router) -> std::io::Result<()> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:7878").await?;
/// match zeitlich::server::serve(listener, app).await {}
/// # }
/// ```
pub async fn serve<S, B>(listener: TcpListener, service: S) -> Infallible
where
    S: Service<Request<Incoming>, Response = Response<B>, Error = Infallible>
        + Clone
        + Send
        + 'static,
    S::Future: Send,
    B: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    let room = Arc::new(Semaphore::new(most_connections()));
    loop {
        let place = Arc::clone(&room).acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        // Events are small, and each is wanted at once.
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(PATIENCE));
        let (stream, service) =
            (TokioIo::new(Box::pin(stream)), TowerToHyperService::new(service.clone()));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(PATIENCE)
            .serve_connection(stream, service)
            .with_upgrades();
        tokio::spawn(async move {
            // What a client does wrong concerns only itself.
            let _ = connection.await;
            drop(place);
        });
    }
}

fn most_connections() -> usize {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return usize::try_from(limit / 4 * 3)
            .unwrap_or(usize::MAX)
            .clamp(1, Semaphore::MAX_PERMITS);
    }
    Semaphore::MAX_PERMITS
}
