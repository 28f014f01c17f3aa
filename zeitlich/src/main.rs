//! The `zeitlich` command.

#[tokio::main]
async fn main() -> std::process::ExitCode {
    zeitlich::cli::coder().await
}
