//! The `serve` command.

mod guard;
mod host;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use axum::{Router, middleware};
use futures_util::{FutureExt, StreamExt};
use guard::Guard;
use host::Runtimes;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::access::Offer;
use super::args::{Equipment, Place};
use super::settings::Settings;
use super::{CliError, Program, terminal, worker};
use crate::server::Api;

#[derive(Debug, clap::Args)]
pub(super) struct Serve {
    /// IP:PORT; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7878")]
    listen: String,
    /// A name by which clients reach the server, beside localhost and its address
    #[arg(long, value_name = "NAME", value_parser = guard::host_name)]
    allow_host: Vec<String>,
    #[command(flatten, next_help_heading = "New runs")]
    equipment: Equipment,
    #[command(flatten)]
    place: Place,
}

pub(super) async fn run(program: &Program, serve: Serve, json: bool) -> Result<u8, CliError> {
    let Serve { listen, allow_host, equipment, place } = serve;
    let program = &program.offering(Offer::of(&equipment.access)?)?;
    let settings = Settings::given(program, &equipment, place)?.settle(program)?;
    let (token, is_new) = guard::token()?;
    let unusable = |why| CliError::Usage(format!("--listen {listen}: {why}; name a free IP:PORT"));
    let listener = TcpListener::bind(&listen).await.map_err(unusable)?;
    let address = listener.local_addr().map_err(unusable)?;

    let mut signals = pin!(worker::stop_signals());
    let runtimes = Arc::new(Runtimes::open(program.clone(), settings.clone()).await?);
    let worker = match &program.servers {
        Some(servers) => Some(servers.worker(program, settings.model).await?),
        None => None,
    };
    let stop = CancellationToken::new();
    let guard = Arc::new(Guard::new(&token, address, allow_host, stop.clone()));
    let app = Router::new()
        .fallback_service(Api::of(Arc::clone(&runtimes) as _, false, stop.child_token()))
        .layer(middleware::from_fn_with_state(guard, guard::admit));
    announce(address, is_new.then_some(&token), json)?;

    let failure = async {
        match &worker {
            Some(worker) => worker.worker_failure().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        _ = signals.next() => {}
        _ = axum::serve(listener, app).into_future() => {}
        error = failure => return Err(error.into()),
    }
    stop.cancel();
    let finished = futures_util::future::join(runtimes.shut_down(), async {
        if let Some(worker) = worker {
            worker.shut_down().await;
        }
    });
    worker::finish(finished.map(drop), signals, worker::QUIET).await;
    Ok(0)
}

/// A token that the user chose is not printed, since a log may keep what is.
fn announce(address: SocketAddr, token: Option<&String>, json: bool) -> Result<(), CliError> {
    let url = format!("http://{address}/");
    if !address.ip().is_loopback() {
        terminal::note(
            "warning: other machines can reach this server, and its token travels unencrypted; \
             put it behind TLS\n",
        );
    }
    match token {
        _ if json => terminal::print_json(&json!({"url": url, "token": token})),
        Some(token) => terminal::print(&format!(
            "inspector: {url}#token={token}\napi:       {url}api/runs\ntoken:     {token}\n"
        )),
        None => terminal::print(&format!(
            "inspector: {url}\napi:       {url}api/runs\ntoken:     as in {}\n",
            guard::VARIABLE
        )),
    }
}
