//! The command `import`.

use std::fs::File;
use std::path::PathBuf;

use serde_json::json;

use super::{CliError, Program, terminal};
use crate::import::TypeScriptThread;

#[derive(Debug, clap::Args)]
pub(super) struct Import {
    /// An archive (.json or .json.gz), or the redis:// URL of the package's Redis
    source: PathBuf,
    /// The thread's id [default: the archive's name]
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// The thread's key in Redis
    #[arg(long, default_value = "messages")]
    key: String,
    /// Stores the thread under another id
    #[arg(long = "as", value_name = "ID")]
    new_id: Option<String>,
}

pub(super) async fn run(program: &Program, import: Import, json: bool) -> Result<u8, CliError> {
    let (id, thread) = match import.source.to_str().filter(|source| source.contains("://")) {
        Some(url) => import.read_redis(url).await?,
        None => import.read_archive()?,
    };
    let id = import.new_id.unwrap_or(id);
    program.open().await?.import_thread(&id, &thread).await?;
    let (messages, omissions) = (thread.messages().len(), thread.omissions());
    for omission in omissions {
        terminal::note(format_args!("warning: {omission}\n"));
    }
    if json {
        terminal::print_json(
            &json!({"thread_id": id, "messages": messages, "omissions": omissions}),
        )?;
    } else {
        terminal::print(&format!("Imported the thread `{id}` (messages: {messages}).\n"))?;
    }
    Ok(0)
}

impl Import {
    fn read_archive(&self) -> Result<(String, TypeScriptThread), CliError> {
        let refuse = |why| CliError::Usage(format!("{}: {why}", self.source.display()));
        let file =
            File::open(&self.source).map_err(|why| refuse(format!("{why}; name an archive")))?;
        let thread = TypeScriptThread::from_archive(file).map_err(|why| refuse(why.to_string()))?;
        let name = self.source.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.strip_suffix(".gz").unwrap_or(&name);
        let stem = stem.strip_suffix(".json").unwrap_or(stem);
        Ok((self.thread.as_deref().unwrap_or(stem).to_owned(), thread))
    }

    /// No message shows the URL, which may hold a password.
    async fn read_redis(&self, url: &str) -> Result<(String, TypeScriptThread), CliError> {
        let problem = match &self.thread {
            _ if !url.starts_with("redis") => "only a Redis URL can be read; download the archive",
            None => "name the thread to import with --thread",
            #[cfg(feature = "redis")]
            Some(id) => {
                return Ok((id.clone(), TypeScriptThread::from_redis(url, &self.key, id).await?));
            }
            #[cfg(not(feature = "redis"))]
            Some(_) => "this program cannot read Redis; build it with the feature `redis`",
        };
        Err(CliError::Usage(problem.to_owned()))
    }
}
