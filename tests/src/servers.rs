//! Where the servers of `tools/with-servers.sh` are, and which engine the tests are to use.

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
