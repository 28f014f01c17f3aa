//! A TCP proxy on loopback that can go away, or hold its server's answers back.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    Flows,
    /// Requests pass, and answers wait.
    Held,
    /// Every connection is closed, old or new.
    Cut,
}

pub struct Proxy {
    pub address: SocketAddr,
    traffic: watch::Sender<Traffic>,
    _tasks: Runtime,
}

impl Proxy {
    /// `server` is `HOST:PORT`, with or without `http://`.
    pub fn to(server: &str) -> Self {
        let server: SocketAddr = server.trim_start_matches("http://").parse().unwrap();
        let tasks = Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let listener = tasks.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, (traffic, seen)) =
            (listener.local_addr().unwrap(), watch::channel(Traffic::Flows));
        tasks.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut traffic = seen.clone();
                tokio::spawn(async move {
                    let relay = relay(client, server, traffic.clone());
                    tokio::select! {
                        biased;
                        _ = traffic.wait_for(|it| *it == Traffic::Cut) => {}
                        _ = relay => {}
                    }
                });
            }
        });
        Self { address, traffic, _tasks: tasks }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn set(&self, traffic: Traffic) {
        self.traffic.send_replace(traffic);
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    mut traffic: watch::Receiver<Traffic>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut requests, mut to_client), (mut answers, mut to_server)) =
        (client.split(), server.split());
    let answer = async {
        let mut bytes = Vec::with_capacity(1 << 16);
        while answers.read_buf(&mut bytes).await? > 0 {
            drop(traffic.wait_for(|it| *it == Traffic::Flows).await);
            to_client.write_all(&bytes).await?;
            bytes.clear();
        }
        Ok(())
    };
    tokio::select! {
        ended = tokio::io::copy(&mut requests, &mut to_server) => ended.map(drop),
        ended = answer => ended,
    }
}
