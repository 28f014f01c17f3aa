//! The `serve` command.

mod guard;
mod labels;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use axum::{Router, middleware};
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use guard::Guard;
use labels::NewRunLabels;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::access::Offer;
use super::flags::{AgentFlags, PlaceFlags};
use super::settings::Settings;
use super::{CliError, Program, terminal, worker};
use crate::server::Api;
use crate::{Error, Runtime};

#[derive(Debug, clap::Args)]
pub(super) struct Serve {
    /// IP:PORT; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7878")]
    listen: String,
    /// A name by which clients reach the server, beside localhost and its address
    #[arg(long, value_name = "NAME", value_parser = guard::host_name)]
    allow_host: Vec<String>,
    /// Tells clients the causes of failures, which otherwise go to stderr under an id
    #[arg(long)]
    show_causes: bool,
    #[command(flatten, next_help_heading = "New runs")]
    agent: AgentFlags,
    #[command(flatten)]
    place: PlaceFlags,
}

pub(super) async fn run(program: &Program, serve: Serve, json: bool) -> Result<u8, CliError> {
    let Serve { listen, allow_host, show_causes, agent, place } = serve;
    let program = &program.offering(Offer::of(&agent.access)?)?;
    let settings = program.with_defaults(program.settings(&agent, place)?)?;
    let program = &program.trusting(&settings)?;
    let (token, is_new) = guard::token()?;
    let unusable = |why| CliError::Usage(format!("--listen {listen}: {why}; name a free IP:PORT"));
    let listener = TcpListener::bind(&listen).await.map_err(unusable)?;
    let address = listener.local_addr().map_err(unusable)?;

    let mut signals = pin!(worker::stop_signals());
    let program = &program.defaulting_to(settings.model.clone());
    if let Some(sandbox) = &settings.sandbox {
        sandbox.check_key().map_err(Error::from)?;
    }
    let runtime = program.open_for_new_runs(&settings).await?;
    let worker = program.start_worker().await?;
    let stop = CancellationToken::new();
    let guard = Arc::new(Guard::new(&token, address, allow_host, stop.clone()));
    let app = Router::new()
        .fallback_service(api(program, runtime.clone(), settings, show_causes)?)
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
        never = crate::server::serve(listener, app) => match never {},
        never = recover(&runtime) => match never {},
        error = failure => return Err(error.into()),
    }
    stop.cancel();
    let finished = async {
        let worker = OptionFuture::from(worker.map(Runtime::shut_down));
        tokio::join!(runtime.drain(), worker);
    };
    worker::finish(finished, signals, worker::QUIET).await;
    Ok(0)
}

/// The server recovers runs itself, so that it can stop that while connections are still open.
fn api(
    program: &Program,
    runtime: Runtime,
    settings: Settings,
    show_causes: bool,
) -> Result<Api, Error> {
    let log = |id: &str, cause: &str| terminal::note(format_args!("error {id}: {cause}\n"));
    // The guard has checked the token.
    let mut api = Api::builder(runtime).open().without_recovery().log_causes(log);
    if show_causes {
        api = api.show_causes();
    }
    if program.is_built_in() {
        api = api.agents([settings.coder()]);
    }
    let (is_built_in, description) = (program.is_built_in(), program.describe()?);
    let labels = NewRunLabels { is_built_in, description, settings };
    Ok(api.label_runs(move |run| labels.of(run)).build())
}

/// Resumes interrupted runs until it is dropped, and reports those that cannot go on here.
async fn recover(runtime: &Runtime) -> Infallible {
    let mut recovery = runtime.recover_namespace();
    loop {
        let (run, why) = recovery.next_failure().await;
        terminal::note(format_args!("the run `{run}` cannot be resumed here: {why}\n"));
    }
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
