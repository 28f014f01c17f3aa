//! The commands that set PostgreSQL up, and that move a store there.

use std::fmt;

use super::{CliError, Program};

#[derive(clap::Subcommand)]
pub(super) enum PostgresCommand {
    /// Moves all runs and threads from SQLite or Redis to PostgreSQL
    Copy {
        /// The postgres:// URL; put one with a password in the variable
        #[arg(long, env = "ZEITLICH_COPY_TO", hide_env_values = true, value_name = "URL")]
        to: String,
    },
    /// Prints the SQL that sets PostgreSQL up, for a role that may not create tables
    Sql,
}

/// The URL may hold a password.
impl fmt::Debug for PostgresCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresCommand").finish_non_exhaustive()
    }
}

#[cfg(feature = "postgres")]
pub(super) async fn run(
    program: &Program,
    command: PostgresCommand,
    json: bool,
) -> Result<u8, CliError> {
    use serde_json::json;

    use super::{database, terminal};

    let needs_url = |what| CliError::Usage(format!("{what} postgres://USER@HOST/DATABASE"));
    let (shown, text) = match command {
        PostgresCommand::Sql => {
            let postgres =
                program.database.postgres.as_ref().ok_or_else(|| needs_url("`sql` needs --db"))?;
            let sql = postgres.set_up_sql().map_err(crate::Error::from)?;
            (json!({"sql": sql}), sql)
        }
        PostgresCommand::Copy { to } => {
            let target = database::postgres(&to, program.database.flags())
                .ok_or_else(|| needs_url("write --to"))?;
            let crate::Copied { threads, runs, open_runs, .. } =
                program.open().await?.copy_to(target).await?;
            let files = &program.database.files;
            let files = (program.is_built_in() && !program.is_on_temporal() && files.exists())
                .then(|| files.display().to_string());
            let flag = files
                .as_ref()
                .map(|it| format!(", and --files {it} on this machine"))
                .unwrap_or_default();
            let schema = program.database.flags().schema.as_ref();
            let schema = schema.map(|it| format!(", --schema {it}")).unwrap_or_default();
            terminal::note(format_args!(
                "the old store takes no more writes; give commands the URL with --db{schema}{flag}\n"
            ));
            let shown =
                json!({"threads": threads, "runs": runs, "open_runs": open_runs, "files": files});
            (shown, format!("threads: {threads}; runs: {runs}; of those open: {open_runs}\n"))
        }
    };
    if json { terminal::print_json(&shown) } else { terminal::print(&text) }.map(|()| 0)
}

#[cfg(not(feature = "postgres"))]
pub(super) async fn run(_: &Program, _: PostgresCommand, _: bool) -> Result<u8, CliError> {
    Err(super::servers::lacks("PostgreSQL", "postgres"))
}
