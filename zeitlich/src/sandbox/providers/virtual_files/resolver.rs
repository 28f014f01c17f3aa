use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use crate::types::RunContext;

/// The application's storage, as [`VirtualFiles`](super::VirtualFiles) reaches it.
///
/// Write each method as an `async fn`. A run can only read, write and remove what `list` gave it.
/// The model reads an error's message.
pub trait FileResolver: Send + Sync + 'static {
    /// Every file that the run may see, without its contents. Called once for each tool call.
    fn list(&self, run: &RunContext) -> impl Future<Output = io::Result<Vec<FileEntry>>> + Send;

    /// A file's contents.
    fn read(
        &self,
        run: &RunContext,
        file: &FileEntry,
    ) -> impl Future<Output = io::Result<Vec<u8>>> + Send;

    /// Replaces a file's contents, and gives its entry as it is now.
    fn write(
        &self,
        run: &RunContext,
        file: &FileEntry,
        bytes: &[u8],
    ) -> impl Future<Output = io::Result<FileEntry>> + Send;

    /// Adds a file. The path is like `notes/may.md`: no name in it is empty, `.` or `..`.
    fn create(
        &self,
        run: &RunContext,
        path: &str,
        bytes: &[u8],
    ) -> impl Future<Output = io::Result<FileEntry>> + Send;

    /// Removes a file.
    fn remove(
        &self,
        run: &RunContext,
        file: &FileEntry,
    ) -> impl Future<Output = io::Result<()>> + Send;
}

/// One file in the application's storage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEntry {
    /// What the resolver finds it by. The model does not see it.
    pub id: String,
    /// Its path, with or without a `/` in front. The directories in it are implied.
    pub path: String,
    /// Its length in bytes.
    pub size: u64,
    /// When it last changed.
    pub modified: Option<SystemTime>,
    /// Whatever else the resolver wants handed back, such as a version. The model does not see it.
    pub metadata: BTreeMap<String, String>,
    pub(super) inline: Option<Arc<[u8]>>,
}

impl FileEntry {
    /// A file whose contents are loaded when a tool needs them.
    pub fn new(id: impl Into<String>, path: impl Into<String>, size: u64) -> Self {
        let (id, path) = (id.into(), path.into());
        Self { id, path, size, modified: None, metadata: BTreeMap::new(), inline: None }
    }

    /// A read-only file that carries its contents. The resolver is never asked about it.
    pub fn inline(path: impl Into<String>, contents: impl AsRef<[u8]>) -> Self {
        let contents = contents.as_ref();
        Self { inline: Some(contents.into()), ..Self::new("", path, contents.len() as u64) }
    }

    /// Sets when it last changed.
    #[must_use]
    pub fn modified(self, time: SystemTime) -> Self {
        Self { modified: Some(time), ..self }
    }

    /// Adds to its metadata.
    #[must_use]
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }
}

/// [`FileResolver`], usable behind a pointer.
#[async_trait::async_trait]
pub(super) trait AnyResolver: Send + Sync {
    async fn list(&self, run: &RunContext) -> io::Result<Vec<FileEntry>>;
    async fn read(&self, run: &RunContext, file: &FileEntry) -> io::Result<Vec<u8>>;
    async fn write(&self, run: &RunContext, file: &FileEntry, new: &[u8]) -> io::Result<FileEntry>;
    async fn create(&self, run: &RunContext, path: &str, bytes: &[u8]) -> io::Result<FileEntry>;
    async fn remove(&self, run: &RunContext, file: &FileEntry) -> io::Result<()>;
}

#[async_trait::async_trait]
impl<R: FileResolver> AnyResolver for R {
    async fn list(&self, run: &RunContext) -> io::Result<Vec<FileEntry>> {
        FileResolver::list(self, run).await
    }

    async fn read(&self, run: &RunContext, file: &FileEntry) -> io::Result<Vec<u8>> {
        FileResolver::read(self, run, file).await
    }

    async fn write(&self, run: &RunContext, file: &FileEntry, new: &[u8]) -> io::Result<FileEntry> {
        FileResolver::write(self, run, file, new).await
    }

    async fn create(&self, run: &RunContext, path: &str, bytes: &[u8]) -> io::Result<FileEntry> {
        FileResolver::create(self, run, path, bytes).await
    }

    async fn remove(&self, run: &RunContext, file: &FileEntry) -> io::Result<()> {
        FileResolver::remove(self, run, file).await
    }
}
