//! Having the user sign in, and taking their browser back in on this machine.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::http::{StatusCode, Uri};
use reqwest::Url;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::servers::read;
use crate::Error;
use crate::cli::{CliError, terminal};
use crate::mcp::{McpCaller, McpErrorKind, McpServer};

/// Finishes the sign-in at `url`, if one of the file's servers has it open. `address` is where the
/// browser ended.
pub(in crate::cli) async fn sign_in_at(
    file: &str,
    namespace: &str,
    url: &str,
    address: Option<&str>,
) -> Result<bool, CliError> {
    let caller = McpCaller::new(namespace);
    for server in read(file, namespace).map_err(Error::from)? {
        if server.has_open_sign_in(&caller, url).await.map_err(Error::from)? {
            match address {
                Some(address) => {
                    server.finish_sign_in(&caller, address).await.map_err(Error::from)?
                }
                None => await_browser(server, caller, url).await?,
            }
            return Ok(true);
        }
    }
    Ok(false)
}

/// Signs in to each of the file's servers that lists its tools only then.
pub(in crate::cli) async fn sign_in_to_all(
    file: &str,
    namespace: &str,
    mut address: Option<&str>,
) -> Result<(), CliError> {
    for server in
        read(file, namespace).map_err(Error::from)?.into_iter().filter(McpServer::has_oauth)
    {
        let tools = loop {
            let error = match server.clone().connect().await {
                Ok(tools) => break tools,
                Err(error) => error,
            };
            let Some(url) = error.sign_in_url() else { return Err(Error::from(error).into()) };
            terminal::note(format_args!("{error}\n"));
            sign_in_at(file, namespace, url, address.take()).await?;
        };
        terminal::note(format_args!(
            "`{}` lists {} tools\n",
            tools.server_name(),
            tools.specs().count()
        ));
    }
    Ok(())
}

async fn await_browser(server: McpServer, caller: McpCaller, url: &str) -> Result<(), CliError> {
    const OTHERWISE: &str = "give the address at which the browser ends to `sign-in` as --address";

    let listener = match redirect_address(url) {
        Some(address) => TcpListener::bind(address)
            .await
            .map_err(|why| format!("cannot listen on {address}: {why}")),
        None => Err("the browser will not come back to this machine".to_owned()),
    };
    let listener =
        listener.map_err(|why| CliError::Usage(format!("{why}; open {url} and {OTHERWISE}")))?;
    terminal::note(format_args!(
        "open this address to sign in:\n{url}\nif the browser is on another machine, {OTHERWISE}\n"
    ));

    let (report, mut reports) = mpsc::unbounded_channel();
    let done = CancellationToken::new();
    let is_done = done.clone().cancelled_owned();
    let come_back = async move |back: Uri| {
        let finished = server.finish_sign_in(&caller, &back.to_string()).await;
        let page = match &finished {
            Ok(()) => (StatusCode::OK, "You are signed in, and can close this page."),
            // Any page can send a browser here.
            Err(error) if error.kind() == McpErrorKind::UnknownSignIn => {
                return (StatusCode::NOT_FOUND, "No such sign-in is open.");
            }
            Err(_) => (StatusCode::BAD_REQUEST, "The sign-in failed. The terminal says why."),
        };
        _ = report.send(finished);
        page
    };
    let serving = axum::serve(listener, axum::Router::new().fallback(come_back));
    let serving = tokio::spawn(serving.with_graceful_shutdown(is_done).into_future());
    let outcome = reports.recv().await;
    done.cancel();
    // This lets the page get out. A browser may also hold a spare connection open.
    _ = tokio::time::timeout(std::time::Duration::from_secs(1), serving).await;
    Ok(outcome.transpose().map(drop).map_err(Error::from)?)
}

/// Where a sign-in sends the browser afterwards, if that is on this machine.
fn redirect_address(sign_in: &str) -> Option<SocketAddr> {
    let sign_in = Url::parse(sign_in).ok()?;
    let (_, back) = sign_in.query_pairs().filter(|(name, _)| name == "redirect_uri").last()?;
    let back = Url::parse(&back).ok().filter(|back| back.scheme() == "http")?;
    let host = match back.host_str()? {
        "localhost" => Ipv4Addr::LOCALHOST.into(),
        host => host.trim_matches(['[', ']']).parse().ok().filter(IpAddr::is_loopback)?,
    };
    Some(SocketAddr::new(host, back.port_or_known_default()?))
}
