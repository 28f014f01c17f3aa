//! A TCP proxy on loopback that can go away, or hold its server's answers back.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    Flows,
    /// Requests pass, and answers wait.
    #[cfg_attr(not(feature = "temporal"), expect(dead_code))]
    Held,
    /// The same on each connection, from when a request has these bytes.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    HeldAfter(&'static [u8]),
    /// Every connection is closed, old or new.
    Cut,
}

impl Traffic {
    fn marks(self, request: &[u8]) -> bool {
        matches!(self, Self::HeldAfter(mark) if request.windows(mark.len()).any(|it| it == mark))
    }

    fn lets_answer(self, is_marked: bool) -> bool {
        self == Self::Flows || matches!(self, Self::HeldAfter(_)) && !is_marked
    }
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

    #[cfg(feature = "temporal")]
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
    let (asked, is_marked) = (traffic.clone(), AtomicBool::new(false));
    let request = async {
        let mut bytes = Vec::with_capacity(1 << 16);
        while requests.read_buf(&mut bytes).await? > 0 {
            is_marked.fetch_or(asked.borrow().marks(&bytes), Ordering::SeqCst);
            to_server.write_all(&bytes).await?;
            bytes.clear();
        }
        Ok(())
    };
    let answer = async {
        let mut bytes = Vec::with_capacity(1 << 16);
        while answers.read_buf(&mut bytes).await? > 0 {
            drop(traffic.wait_for(|it| it.lets_answer(is_marked.load(Ordering::SeqCst))).await);
            to_client.write_all(&bytes).await?;
            bytes.clear();
        }
        Ok(())
    };
    tokio::select! {
        ended = request => ended,
        ended = answer => ended,
    }
}
