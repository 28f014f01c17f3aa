//! Counts what one command reads, and stops it before it needs too much memory.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use bashkit::{DirEntry, FileSystem, FileSystemExt, FsLimits, Metadata, Result};

use super::memory::{self, LIMIT, METERED, Need, Size};

const PIPES: &str = "/dev/fd/";
const OUTER_PIPES: &str = "/dev/pipe/";

/// The shell's files, for one command. Once that is over its limit it can neither read nor write,
/// so no file is replaced by the result for a part of the input.
pub(super) struct Meter {
    files: Arc<dyn FileSystem>,
    command: &'static str,
    arguments: Vec<String>,
    kept: AtomicU64,
}

impl Meter {
    pub(super) fn new(
        files: Arc<dyn FileSystem>,
        command: &'static str,
        arguments: &[String],
    ) -> Self {
        Self { files, command, arguments: arguments.to_vec(), kept: AtomicU64::new(0) }
    }

    pub(super) fn count_input(&self, bytes: &[u8]) -> io::Result<()> {
        if METERED.contains(&self.command) {
            let Need { kept, passing } =
                memory::need(self.command, &self.arguments, Size::of(bytes));
            self.hold(kept)?;
            if self.kept.load(Ordering::Relaxed) + passing > LIMIT {
                self.hold(passing)?;
            }
        }
        Ok(())
    }

    pub(super) fn hold(&self, bytes: u64) -> io::Result<()> {
        self.kept.fetch_add(bytes, Ordering::Relaxed);
        self.files().map(drop)
    }

    pub(super) fn is_spent(&self) -> bool {
        self.kept.load(Ordering::Relaxed) > LIMIT
    }

    fn files(&self) -> io::Result<&dyn FileSystem> {
        if self.is_spent() { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(&*self.files) }
    }
}

impl FileSystemExt for Meter {
    fn limits(&self) -> FsLimits {
        self.files.limits()
    }
}

/// `argument`, with another name for a pipe such as that of `<(…)`. A shell answers for `/dev/fd`
/// itself, so the command's own would not find the script's.
pub(super) fn with_outer_pipe(argument: &str) -> String {
    match argument.rsplit_once(PIPES) {
        Some((option, number)) if number.parse::<u8>().is_ok_and(|it| it > 2) => {
            format!("{option}{OUTER_PIPES}{number}")
        }
        _ => argument.to_owned(),
    }
}

fn outer(path: &Path) -> PathBuf {
    path.strip_prefix(OUTER_PIPES).map_or_else(|_| path.to_owned(), |it| Path::new(PIPES).join(it))
}

/// Implements the trait, with each of the listed methods passed on.
macro_rules! pass_on {
    ($(fn $method:ident($($path:ident),+ $(; $more:ident: $kind:ty)?) -> $value:ty;)*) => {
        #[async_trait::async_trait]
        impl FileSystem for Meter {
            async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
                let bytes = self.files()?.read_file(&outer(path)).await?;
                self.count_input(&bytes)?;
                Ok(bytes)
            }

            $(async fn $method(&self, $($path: &Path),+ $(, $more: $kind)?) -> Result<$value> {
                self.files()?.$method($(&outer($path)),+ $(, $more)?).await
            })*
        }
    };
}

pass_on! {
    fn write_file(path; content: &[u8]) -> ();
    fn append_file(path; content: &[u8]) -> ();
    fn mkdir(path; recursive: bool) -> ();
    fn remove(path; recursive: bool) -> ();
    fn stat(path) -> Metadata;
    fn read_dir(path) -> Vec<DirEntry>;
    fn exists(path) -> bool;
    fn rename(from, to) -> ();
    fn copy(from, to) -> ();
    fn symlink(target, link) -> ();
    fn read_link(path) -> PathBuf;
    fn chmod(path; mode: u32) -> ();
    fn set_modified_time(path; time: SystemTime) -> ();
}
