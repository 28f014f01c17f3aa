use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, io};

use futures_util::{StreamExt, stream};

use crate::types::seen::Sight;

/// How many single requests a bulk operation has under way at once, unless it has its own way.
const CONCURRENCY: usize = 16;

/// Declares each operation once, for the trait, its twin behind a pointer and [`Files`].
macro_rules! file_operations {
    (
        reading { $($(#[$read_doc:meta])* fn $read:ident($($r:ident),*) -> $value:ty;)* }
        in_bulk { $(fn $many:ident = $one:ident -> $each:ty;)* }
        writing { $($(#[$write_doc:meta])* fn $write:ident($($w:ident),* $(; $bytes:ident)?);)* }
    ) => {
        /// A sandbox's file system. A provider implements this; tools use [`Files`].
        ///
        /// Paths use `/`. A relative one starts at the workspace, and no shell ever interprets one.
        /// Errors have the [`io::ErrorKind`] that a local disk would give.
        pub trait FileSystem: Send + Sync + 'static {
            /// The workspace's absolute path, as commands see it.
            fn workspace(&self) -> &str;
            $(
                $(#[$read_doc])*
                fn $read(&self, $($r: &str),*) -> impl Future<Output = io::Result<$value>> + Send;
            )*
            $(
                #[doc = concat!("[`", stringify!($one), "`](Self::", stringify!($one), ") for each path, in order.")]
                ///
                /// Searches use this. Override it where one request can do the work of many.
                fn $many(&self, paths: &[String])
                -> impl Future<Output = Vec<io::Result<$each>>> + Send {
                    let each = move |at: usize| self.$one(&paths[at]);
                    stream::iter(0..paths.len()).map(each).buffered(CONCURRENCY).collect()
                }
            )*
            $(
                $(#[$write_doc])*
                fn $write(&self, $($w: &str,)* $($bytes: &[u8])?)
                -> impl Future<Output = io::Result<()>> + Send;
            )*
        }

        #[async_trait::async_trait]
        pub(super) trait AnyFileSystem: Send + Sync {
            fn workspace(&self) -> &str;
            $(async fn $read(&self, $($r: &str),*) -> io::Result<$value>;)*
            $(async fn $many(&self, paths: &[String]) -> Vec<io::Result<$each>>;)*
            $(async fn $write(&self, $($w: &str,)* $($bytes: &[u8])?) -> io::Result<()>;)*
        }

        #[async_trait::async_trait]
        impl<F: FileSystem> AnyFileSystem for F {
            fn workspace(&self) -> &str {
                FileSystem::workspace(self)
            }
            $(async fn $read(&self, $($r: &str),*) -> io::Result<$value> {
                FileSystem::$read(self, $($r),*).await
            })*
            $(async fn $many(&self, paths: &[String]) -> Vec<io::Result<$each>> {
                FileSystem::$many(self, paths).await
            })*
            $(async fn $write(&self, $($w: &str,)* $($bytes: &[u8])?) -> io::Result<()> {
                FileSystem::$write(self, $($w,)* $($bytes)?).await
            })*
        }

        impl Files {
            $(
                $(#[$read_doc])*
                pub async fn $read(&self, $($r: &str),*) -> io::Result<$value> {
                    self.system.$read($($r),*).await
                }
            )*
            $(
                #[doc = concat!("[`", stringify!($one), "`](Self::", stringify!($one), ") for each path, in order, and in few requests.")]
                pub async fn $many(&self, paths: &[String]) -> Vec<io::Result<$each>> {
                    self.system.$many(paths).await
                }
            )*
            $(
                $(#[$write_doc])*
                pub async fn $write(&mut self, $($w: &str,)* $($bytes: impl AsRef<[u8]>)?)
                -> io::Result<()> {
                    self.system.$write($($w,)* $($bytes.as_ref())?).await
                }
            )*
        }
    };
}

file_operations! {
    reading {
        /// A file's bytes.
        fn read(path) -> Vec<u8>;
        /// What is at a path, following links.
        fn stat(path) -> Metadata;
        /// A directory's entries, sorted by name. Links among them are not followed.
        fn list(path) -> Vec<DirEntry>;
        /// Where a symbolic link points.
        fn read_link(path) -> String;
    }
    in_bulk {
        fn read_many = read -> Vec<u8>;
        fn stat_many = stat -> Metadata;
        fn list_many = list -> Vec<DirEntry>;
    }
    writing {
        /// Replaces a file atomically, keeping its permissions, or creates it and its parents.
        fn write(path; bytes);
        /// Adds to the end of a file, or creates it and its parents.
        fn append(path; bytes);
        /// Creates a directory and its parents. One that exists is no error.
        fn create_dir(path);
        /// Removes a file, a link, or a directory with all it holds.
        fn remove(path);
        /// Copies a file or a directory. Copying one onto or into itself is an error.
        fn copy(from, to);
        /// Moves a file or a directory. Onto itself does nothing; into itself is an error.
        fn rename(from, to);
    }
}

/// A sandbox's files.
///
/// A tool that takes `&Files` can only read, and runs beside other readers. One that takes
/// `&mut Files` can write, and runs in its turn.
pub struct Files {
    pub(super) system: Arc<dyn AnyFileSystem>,
    /// What the thread has seen of them, during a call of a tool.
    pub(crate) sight: Option<Arc<Sight>>,
}

impl Files {
    /// The workspace's absolute path, as commands see it. Relative paths start there.
    pub fn workspace(&self) -> &str {
        self.system.workspace()
    }

    /// A file's text, which must be UTF-8.
    pub async fn read_to_string(&self, path: &str) -> io::Result<String> {
        String::from_utf8(self.read(path).await?)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }

    /// Whether something is at a path, following links.
    pub async fn exists(&self, path: &str) -> io::Result<bool> {
        use io::ErrorKind::{NotADirectory, NotFound};
        match self.stat(path).await {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Files").field("workspace", &self.workspace()).finish()
    }
}

/// Refuses what Linux would, so that every file system refuses the same paths.
pub(super) fn check_path(path: &[u8]) -> io::Result<()> {
    if path.len() > 4096 {
        return Err(io::Error::new(io::ErrorKind::InvalidFilename, "the path is too long"));
    }
    if path.contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path holds a NUL character"));
    }
    Ok(())
}

/// The kinds of thing that a path can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A pipe, a socket or a device.
    Other,
}

/// What is known about a path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// What it names.
    pub kind: FileKind,
    /// A file's length in bytes.
    pub size: u64,
    /// When it last changed, if the file system tells.
    pub modified: Option<SystemTime>,
    /// How many more hard links a file has, if the file system tells.
    pub(crate) other_names: u64,
    /// When it was last changed, copied or moved, if the file system tells. No program can set it.
    pub(crate) touched: Option<SystemTime>,
}

impl Metadata {
    /// Puts metadata together.
    pub fn new(kind: FileKind, size: u64, modified: Option<SystemTime>) -> Self {
        Self { kind, size, modified, other_names: 0, touched: None }
    }

    /// What to say after this file was replaced, if that parted it from its other names.
    ///
    /// Writing through the link would not be atomic, and could change a file outside the workspace,
    /// such as one in a package manager's store.
    #[cfg(any(feature = "local", feature = "tools"))]
    pub(crate) fn broken_link_remark(&self) -> Option<String> {
        let others = match self.other_names {
            0 => return None,
            1 => "its other name keeps".to_owned(),
            count => format!("its {count} other names keep"),
        };
        Some(format!("it was a hard link and is now a file of its own; {others} the old content"))
    }
}

/// One entry of a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirEntry {
    /// Its name, without the directory.
    pub name: String,
    /// What it is.
    pub metadata: Metadata,
}

impl DirEntry {
    /// Puts an entry together.
    pub fn new(name: impl Into<String>, metadata: Metadata) -> Self {
        Self { name: name.into(), metadata }
    }
}
