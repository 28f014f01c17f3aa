//! File operations by way of commands. `files.sh` has their other half.

use std::io::{self, ErrorKind};
use std::time::Duration;

use super::io_errors::io_error;
use super::{LARGEST_FILE, Remote, Transport, listing};
use crate::sandbox::files::check_path;
use crate::sandbox::providers::script::quote;
use crate::sandbox::{DirEntry, FileSystem, Metadata, SandboxError, SandboxErrorKind};

const LONGEST_CHANGE: Duration = Duration::from_secs(600);

/// What kept a request from being answered is never the fault of a path.
fn unanswered(error: SandboxError) -> io::Error {
    match error.kind() {
        SandboxErrorKind::Transient => io::Error::new(ErrorKind::NetworkUnreachable, error),
        _ => io::Error::other(error),
    }
}

impl<M: Transport> Remote<M> {
    fn absolute(&self, path: &str) -> io::Result<String> {
        check_path(path.as_bytes())?;
        match path {
            "" => Err(ErrorKind::NotFound.into()),
            _ if path.starts_with('/') => Ok(path.to_owned()),
            _ => Ok(format!("{}/{path}", self.workspace)),
        }
    }

    /// Shell code that defines `function` as `operation` on `paths`.
    fn define(&self, function: &str, operation: &str, paths: &[&str]) -> io::Result<String> {
        let words = paths.iter().map(|path| Ok(quote(&self.absolute(path)?)));
        let words = words.collect::<io::Result<Vec<_>>>()?.join(" ");
        let library = include_str!("files.sh");
        Ok(format!("{function}() {{\nlargest={LARGEST_FILE}\n{library}\n{operation} {words}\n}}"))
    }

    async fn query(&self, operation: &str, path: &str) -> io::Result<Vec<u8>> {
        let reply = self.ask(&self.define("ask", operation, &[path])?).await;
        reply.map_err(unanswered)?.map_err(|text| io_error(&text))
    }

    /// One request for all of `paths`. `parse` gets the request's id and what follows the verdicts.
    async fn query_all<T>(
        &self,
        operation: &str,
        paths: &[String],
        parse: impl FnOnce(&str, &[u8]) -> Option<Vec<T>>,
    ) -> Vec<io::Result<T>> {
        let checked = Vec::from_iter(paths.iter().map(|path| self.absolute(path)));
        let sent = Vec::from_iter(checked.iter().flatten());
        let answers = async {
            if sent.is_empty() {
                return Ok(Vec::new());
            }
            let input: String = sent.iter().flat_map(|path| [path.as_str(), "\0"]).collect();
            let id = crate::util::random::random();
            let code = self.define("ask", operation, &[])?;
            let reply = self.ask_about(&id, &code, input.as_bytes()).await.map_err(unanswered)?;
            let reply = reply.map_err(|text| io_error(&text))?;
            listing::pair_up(&reply, sent.len(), |rest| parse(&id, rest)).ok_or_else(|| {
                unanswered(M::SERVICE.unusable_answer("a listing is incomplete").into())
            })
        };
        let mut answers = answers.await.map(Vec::into_iter);
        let mut next = || match &mut answers {
            Ok(answers) => answers.next().unwrap_or_else(|| Err(ErrorKind::UnexpectedEof.into())),
            // The kind may be that of another path.
            Err(error) if paths.len() > 1 && error.kind() != ErrorKind::NetworkUnreachable => Err(
                io::Error::other(format!("a request for {} paths failed: {error}", paths.len())),
            ),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
        };
        checked.into_iter().map(|path| path.and_then(|_| next())).collect()
    }

    async fn change(&self, operation: &str, paths: &[&str], bytes: &[u8]) -> io::Result<()> {
        if bytes.len() > LARGEST_FILE {
            let message =
                format!("a hosted sandbox takes at most {} MiB at once", LARGEST_FILE >> 20);
            return Err(io::Error::new(ErrorKind::FileTooLarge, message));
        }
        let code = self.define("work", operation, paths)?;
        match self.once(&code, bytes, LONGEST_CHANGE, None).await.map_err(unanswered)? {
            output if output.timed_out => Err(ErrorKind::TimedOut.into()),
            output if output.exit_code != 0 => Err(io_error(&output.stderr)),
            _ => Ok(()),
        }
    }
}

fn only<T>(mut results: Vec<io::Result<T>>) -> io::Result<T> {
    results.pop().unwrap_or_else(|| Err(ErrorKind::UnexpectedEof.into()))
}

impl<M: Transport> FileSystem for Remote<M> {
    fn workspace(&self) -> &str {
        &self.workspace
    }

    async fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.query("read_one", path).await
    }

    async fn stat(&self, path: &str) -> io::Result<Metadata> {
        only(self.stat_many(&[path.to_owned()]).await)
    }

    async fn list(&self, path: &str) -> io::Result<Vec<DirEntry>> {
        only(self.list_many(&[path.to_owned()]).await)
    }

    async fn read_link(&self, path: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.query("read_link", path).await?).into_owned())
    }

    async fn read_many(&self, paths: &[String]) -> Vec<io::Result<Vec<u8>>> {
        self.query_all("read_many", paths, listing::contents).await
    }

    async fn stat_many(&self, paths: &[String]) -> Vec<io::Result<Metadata>> {
        self.query_all("stat_many", paths, |_, rest| listing::metadata(rest)).await
    }

    async fn list_many(&self, paths: &[String]) -> Vec<io::Result<Vec<DirEntry>>> {
        self.query_all("list_many", paths, |_, rest| listing::directories(rest)).await
    }

    async fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.change("write_file", &[path], bytes).await
    }

    async fn append(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.change("append_file", &[path], bytes).await
    }

    async fn create_dir(&self, path: &str) -> io::Result<()> {
        self.change("create_dir", &[path], &[]).await
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        self.change("remove", &[path], &[]).await
    }

    async fn copy(&self, from: &str, to: &str) -> io::Result<()> {
        self.change("copy", &[from, to], &[]).await
    }

    async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.change("move", &[from, to], &[]).await
    }
}
