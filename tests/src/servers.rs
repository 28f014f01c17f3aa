//! Where the servers of `tools/with-servers.sh` are, and which engine the tests are to use.

use std::time::Duration;

/// The address in `ZEITLICH_TEST_{name}`.
pub fn server(name: &str) -> String {
    let variable = format!("ZEITLICH_TEST_{name}");
    std::env::var(&variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run under tests/tools/with-servers.sh"))
}

/// Whether `ZEITLICH_TEST_ENGINE` is `temporal`, rather than unset or `embedded`.
pub fn on_temporal() -> bool {
    match std::env::var("ZEITLICH_TEST_ENGINE").as_deref() {
        Err(_) | Ok("embedded") => false,
        Ok("temporal") if cfg!(feature = "temporal") => true,
        Ok(other) => panic!("the engine `{other}` is unknown, or needs `--all-features`"),
    }
}

/// The URL of PostgreSQL, if `ZEITLICH_TEST_STORE` is `postgres` or `pgbouncer`. Without that, the
/// store is SQLite or, on Temporal, Redis.
pub fn postgres_under_test() -> Option<String> {
    match std::env::var("ZEITLICH_TEST_STORE").as_deref() {
        Err(_) => None,
        Ok(name @ ("postgres" | "pgbouncer")) if cfg!(feature = "postgres") => {
            Some(server(&name.to_uppercase()))
        }
        Ok(other) => panic!("the store `{other}` is unknown, or needs `--all-features`"),
    }
}

/// A time in which the embedded engine takes some steps, stretched for the engine under test.
pub fn paced(time: Duration) -> Duration {
    if on_temporal() { time * 10 } else { time }
}

/// A wait whose end [`outwait`] brings about, and that does not end before a test has looked.
pub fn long_wait() -> Duration {
    Duration::from_secs(if on_temporal() { 5 } else { 3600 })
}

/// Ends a [`long_wait`]. Temporal keeps timers by its own clock, so there it ends by itself.
pub fn outwait(clock: &zeitlich::testing::Clock) {
    if !on_temporal() {
        clock.advance(long_wait());
    }
}

/// Every case; but on Temporal and PostgreSQL, where a case costs far more, only `size` of them, which `seed`
/// chooses. `ZEITLICH_TEST_CASES=all` has all of them run there too.
pub fn sample<T>(mut cases: Vec<T>, size: usize, seed: u64) -> Vec<T> {
    let is_costly = on_temporal() || postgres_under_test().is_some();
    if is_costly && !std::env::var("ZEITLICH_TEST_CASES").is_ok_and(|it| it == "all") {
        fastrand::Rng::with_seed(seed).shuffle(&mut cases);
        cases.truncate(size);
    }
    assert!(!cases.is_empty());
    cases
}

/// A port that no other test gets, while a server on it starts, dies and starts again.
#[derive(Debug)]
pub struct HeldPort(tokio::net::TcpSocket);

impl HeldPort {
    /// It is bound but does not listen, so a server that sets `SO_REUSEADDR` can bind it too.
    #[expect(clippy::new_without_default)]
    pub fn new() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }
}

impl std::fmt::Display for HeldPort {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.0.local_addr().unwrap().port())
    }
}
