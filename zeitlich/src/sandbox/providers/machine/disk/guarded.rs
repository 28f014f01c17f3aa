//! A directory whose protected files cannot be changed.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use super::{Directory, Disk, Status};
use crate::sandbox::providers::machine::git;
use crate::sandbox::providers::machine::git::{Checkout, Reach, Settings};

/// Refuses for the file tools and the virtual shell what mounts refuse for the isolated shell.
pub(crate) struct Guarded {
    directory: Directory,
    /// Paths of the host that the program has made read-only.
    read_only: Vec<PathBuf>,
    /// The provider's own directory, which may lie in this one.
    private: PathBuf,
    /// Found at the first change, and as the disk names them.
    protected: OnceLock<Vec<PathBuf>>,
}

impl Guarded {
    pub(crate) fn new(directory: Directory, read_only: Vec<PathBuf>, private: PathBuf) -> Self {
        Self { directory, read_only, private, protected: OnceLock::new() }
    }

    fn protected(&self) -> &[PathBuf] {
        self.protected.get_or_init(|| {
            let root = &self.directory.0;
            let checkout = Checkout::find(root, Reach::Anywhere);
            let settings =
                checkout.as_ref().map(|checkout| Settings::read(root, Some(&checkout.git_dir)));
            let found =
                git::protected_paths(root, checkout.as_ref(), &settings.unwrap_or_default());
            let named = self
                .read_only
                .iter()
                .chain([&self.private])
                .filter_map(|it| it.canonicalize().ok());
            let all = found.of_git.into_iter().chain(found.of_tools).chain(named);
            let inside = all.filter_map(|it| Some(it.strip_prefix(root).ok()?.to_owned()));
            inside.filter(|it| !it.as_os_str().is_empty()).collect()
        })
    }

    /// Before `path` is made or changed.
    fn check(&self, path: &Path) -> io::Result<()> {
        let in_database = |it: &PathBuf| self.directory.0.join(path).starts_with(it);
        if crate::util::reserved::paths().iter().any(in_database) {
            return Err(refusal(DATABASE));
        }
        if git::is_protected_name(path) || self.protected().iter().any(|it| path.starts_with(it)) {
            return Err(refusal(PROTECTED));
        }
        Ok(())
    }

    /// Before a file is written. A `.git` that is a file can name any directory's hooks.
    fn check_put(&self, path: &Path) -> io::Result<()> {
        let is_dot_git = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"));
        if is_dot_git { Err(refusal(PROTECTED)) } else { self.check(path) }
    }

    /// Before a link or a whole directory arrives at `path`, with whatever lies below it.
    fn check_arrival(&self, path: &Path) -> io::Result<()> {
        let is_in_git = path.iter().any(|name| name.eq_ignore_ascii_case(".git"));
        if is_in_git || self.protected().iter().any(|it| it.starts_with(path)) {
            return Err(refusal(PROTECTED));
        }
        self.check(path)
    }

    /// Before `path` goes away with all that it holds.
    fn check_take(&self, path: &Path) -> io::Result<()> {
        let whole = self.directory.0.join(path);
        if crate::util::reserved::paths().iter().any(|it| it.starts_with(&whole)) {
            return Err(refusal(DATABASE));
        }
        let holds = |it: &PathBuf| it.starts_with(path) && self.directory.stat(it).is_ok();
        let is_pointer = path == Path::new(".git") && !whole.is_dir();
        if is_pointer || self.protected().iter().any(holds) {
            Err(refusal(PROTECTED))
        } else {
            self.check(path)
        }
    }
}

const DATABASE: &str = "it is a part of this program's own database; leave it alone";
const PROTECTED: &str = "it is read-only: the user made it so, or it is a hook or a setting that \
    would run outside the sandbox; ask the user to change it";

fn refusal(why: &'static str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, why)
}

impl Disk for Guarded {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        self.directory.stat(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Status)>> {
        self.directory.list(path)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.directory.read(path)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.directory.read_link(path)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.check_put(path)?;
        self.directory.write(path, bytes)
    }

    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.check_put(path)?;
        self.directory.append(path, bytes)
    }

    fn copy_file(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.check_put(to)?;
        self.directory.copy_file(from, to)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.check(path)?;
        self.directory.create_dir(path)
    }

    fn symlink(&self, target: &Path, link: &Path) -> io::Result<()> {
        self.check_arrival(link)?;
        self.directory.symlink(target, link)
    }

    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()> {
        self.check_take(path)?;
        self.directory.remove(path, recursive)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.check_take(from)?;
        self.check_arrival(to)?;
        self.directory.rename(from, to)
    }

    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.check(path)?;
        self.directory.set_mode(path, mode)
    }

    fn set_modified(&self, path: &Path, time: SystemTime) -> io::Result<()> {
        self.check(path)?;
        self.directory.set_modified(path, time)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.directory.sync(path)
    }
}
