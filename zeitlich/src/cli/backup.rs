//! The commands that copy the database, and that put a copy in its place.

use std::path::PathBuf;

use serde_json::json;

use super::{CliError, Program, terminal};
use crate::Embedded;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Backups {
    /// Copies the database and its files, while runs work
    Backup {
        /// The new database; its files go to FILE-files
        file: PathBuf,
    },
    /// Declares that this copy of a database replaces its original, or takes back a `copy`
    Promote,
}

pub(super) async fn run(program: &Program, command: Backups, json: bool) -> Result<u8, CliError> {
    let runtime = program.open().await?;
    let (shown, text) = match command {
        Backups::Backup { file } => {
            runtime.backup(&file).await?;
            let files = Some(Embedded::new(&file).files()?).filter(|it| it.exists());
            let [database, files] =
                [Some(file), files].map(|path| Some(path?.display().to_string()));
            let text = [&database, &files].into_iter().flatten().map(|it| format!("wrote {it}\n"));
            (json!({"database": database, "files": files}), text.collect())
        }
        Backups::Promote => {
            runtime.promote().await?;
            (json!({"promoted": true}), "this database is now the original\n".to_owned())
        }
    };
    if json { terminal::print_json(&shown) } else { terminal::print(&text) }.map(|()| 0)
}
