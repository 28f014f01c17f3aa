use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::spawn_blocking;

use super::{Account, TokenStore};
use crate::util::disk::{create_directories, sync_directory};

const LOCK_POLL: Duration = Duration::from_millis(20);

/// Keeps tokens in a directory, in one file for each account that only its owner can read.
///
/// The files are not encrypted. Processes on one machine can share the directory.
#[derive(Clone, Debug)]
pub struct TokenFiles {
    directory: PathBuf,
}

impl TokenFiles {
    /// The directory is created when it is first needed. Keep it out of every sandbox.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into() }
    }

    fn path(&self, account: &Account, extension: &str) -> PathBuf {
        self.directory.join(account.key()).with_extension(extension)
    }
}

impl TokenStore for TokenFiles {
    type Lock = File;

    async fn load(&self, account: &Account) -> io::Result<Option<String>> {
        let path = self.path(account, "json");
        match spawn_blocking(move || fs::read_to_string(path)).await? {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    async fn save(&self, account: &Account, record: &str) -> io::Result<()> {
        let (new, path) = (self.path(account, "new"), self.path(account, "json"));
        let (directory, record) = (self.directory.clone(), record.to_owned());
        let replace = move || {
            let mut file = create_private(&new)?;
            file.write_all(record.as_bytes())?;
            file.sync_all()?;
            fs::rename(new, path)?;
            sync_directory(&directory)
        };
        spawn_blocking(replace).await?
    }

    async fn lock(&self, account: &Account) -> io::Result<File> {
        let path = self.path(account, "lock");
        let file = spawn_blocking(move || create_private(&path)).await??;
        // Waiters that blocked could take all the threads, and leave none to the holder.
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    let (mut directories, mut options) = (DirBuilder::new(), File::options());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        directories.mode(0o700);
        options.mode(0o600);
    }
    if let Some(directory) = path.parent() {
        create_directories(directory, &mut directories)?;
    }
    options.write(true).create(true).truncate(true).open(path)
}
