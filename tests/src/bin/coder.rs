//! The `zeitlich` command, built here since cargo tells a test only of its own package's binaries.

#[tokio::main]
async fn main() -> std::process::ExitCode {
    zeitlich::cli::coder().await
}
