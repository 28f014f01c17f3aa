//! Servers that one test may set up, fill, kill or cut off.

use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU16};

use redis::{FromRedisValue, ToRedisArgs};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::{ask, until};
use crate::store::redis::Redis;

pub(super) const PASSWORD: &str = "right-5f1c";

pub(super) struct OwnServer {
    directory: TempDir,
    pub(super) port: u16,
    /// Keeps the port from other tests while the server is down.
    _held: TcpSocket,
    options: &'static str,
    process: Option<Child>,
}

impl OwnServer {
    /// One that is set up as the manual says.
    pub(super) async fn new() -> Self {
        Self::with("--appendonly yes --appendfsync always").await
    }

    pub(super) async fn with(options: &'static str) -> Self {
        let held = TcpSocket::new_v4().unwrap();
        held.set_reuseaddr(true).and_then(|()| held.bind(([127, 0, 0, 1], 0).into())).unwrap();
        let (directory, port) = (tempfile::tempdir().unwrap(), held.local_addr().unwrap().port());
        let mut server = Self { directory, port, _held: held, options, process: None };
        server.start().await;
        server
    }

    pub(super) async fn start(&mut self) {
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &self.port.to_string()]);
        command.args(["--requirepass", PASSWORD]).args(self.options.split_whitespace());
        command.current_dir(&self.directory).stdout(Stdio::null());
        self.process = Some(command.spawn().expect("this test needs redis-server"));
        until(async || ask::<u64>(&self.url(PASSWORD), "DBSIZE").is_ok()).await;
    }

    pub(super) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    pub(super) fn url(&self, password: &str) -> String {
        format!("redis://:{password}@127.0.0.1:{}", self.port)
    }

    pub(super) fn options(&self) -> Redis {
        Redis::new(self.url(PASSWORD))
    }

    pub(super) fn ask<T: FromRedisValue>(&self, command: impl ToRedisArgs) -> T {
        ask(&self.url(PASSWORD), command).unwrap()
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// An address whose new connections lead to one server, as the name of a hosted Redis does.
pub(super) struct Front {
    port: u16,
    target: Arc<AtomicU16>,
    loses_answer: Arc<AtomicBool>,
}

impl Front {
    /// `marker` is in the request whose answer [`lose_answer`](Self::lose_answer) loses.
    pub(super) async fn of(server: &OwnServer, marker: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let front =
            Self { port, target: Arc::new(server.port.into()), loses_answer: Arc::default() };
        let (target, loses_answer) = (Arc::clone(&front.target), Arc::clone(&front.loses_answer));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, target.load(SeqCst), marker, Arc::clone(&loses_answer)));
            }
        });
        front
    }

    pub(super) fn options(&self) -> Redis {
        Redis::new(format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port))
    }

    pub(super) fn lead_to(&self, server: &OwnServer) {
        self.target.store(server.port, SeqCst);
    }

    /// The next request with the marker runs, and its connection then breaks.
    pub(super) fn lose_answer(&self) {
        assert!(!self.loses_answer.swap(true, SeqCst), "the last answer was not lost");
    }
}

async fn relay(
    mut client: TcpStream,
    port: u16,
    marker: &str,
    loses_answer: Arc<AtomicBool>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut request, mut answer) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let mut breaks = false;
    loop {
        tokio::select! {
            read = client.read(&mut request) => {
                let request @ [_, ..] = &request[..read?] else { return Ok(()) };
                breaks |= String::from_utf8_lossy(request).contains(marker)
                    && loses_answer.swap(false, SeqCst);
                server.write_all(request).await?;
            }
            read = server.read(&mut answer) => match &answer[..read?] {
                answer @ [_, ..] if !breaks => client.write_all(answer).await?,
                _ => return Ok(()),
            }
        }
    }
}
