use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::{Disk, Status, check_readable_size, invalid};
use crate::sandbox::FileKind;
use crate::util::sync::lock;

/// What an entry counts for besides its path and its content.
const ENTRY_SIZE: usize = 512;

/// A disk in memory. A clone is a separate disk that shares the bytes of unchanged files.
pub(crate) struct Memory(Mutex<Tree>);

#[derive(Clone, Default)]
struct Tree {
    /// Paths are ordered name by name, so what a directory holds comes right after it.
    nodes: BTreeMap<PathBuf, Node>,
    used: usize,
    capacity: usize,
}

#[derive(Clone)]
struct Node {
    content: Content,
    mode: u32,
    modified: SystemTime,
}

#[derive(Clone)]
enum Content {
    File(Arc<Vec<u8>>),
    Directory,
    Link(PathBuf),
}

impl Memory {
    /// A disk that holds at most `capacity` bytes.
    pub(crate) fn new(capacity: usize) -> Self {
        let mut tree = Tree { capacity, ..Tree::default() };
        tree.insert(PathBuf::new(), Node::new(Content::Directory, 0o755));
        Self(Mutex::new(tree))
    }

    /// Drops everything, the root too, so that handles which are still held find nothing.
    pub(crate) fn erase(&self) {
        *lock(&self.0) = Tree::default();
    }
}

impl Clone for Memory {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

impl Node {
    fn new(content: Content, mode: u32) -> Self {
        Self { content, mode, modified: SystemTime::now() }
    }

    fn len(&self) -> usize {
        match &self.content {
            Content::File(bytes) => bytes.len(),
            Content::Directory => 0,
            Content::Link(target) => target.as_os_str().len(),
        }
    }

    fn size_at(&self, path: &Path) -> usize {
        ENTRY_SIZE + path.as_os_str().len() + self.len()
    }

    fn is_dir(&self) -> bool {
        matches!(self.content, Content::Directory)
    }

    fn bytes(&self) -> io::Result<&Arc<Vec<u8>>> {
        match &self.content {
            Content::File(bytes) => Ok(bytes),
            Content::Directory => Err(ErrorKind::IsADirectory.into()),
            Content::Link(_) => Err(invalid("not a regular file")),
        }
    }

    fn status(&self) -> Status {
        let kind = match self.content {
            Content::File(_) => FileKind::File,
            Content::Directory => FileKind::Directory,
            Content::Link(_) => FileKind::Symlink,
        };
        Status {
            kind,
            size: self.len() as u64,
            mode: self.mode,
            modified: self.modified,
            other_names: 0,
            touched: None,
        }
    }
}

impl Tree {
    fn get(&self, path: &Path) -> io::Result<&Node> {
        self.nodes.get(path).ok_or_else(|| {
            // Nothing lies below a file, so one that is in the way comes right before the path.
            let before = (Bound::Unbounded, Bound::Excluded(path));
            match self.nodes.range::<Path, _>(before).next_back() {
                Some((above, node)) if !node.is_dir() && path.starts_with(above) => {
                    ErrorKind::NotADirectory.into()
                }
                _ => io::Error::new(ErrorKind::NotFound, "no such file or directory"),
            }
        })
    }

    fn directory(&self, path: &Path) -> io::Result<()> {
        self.get(path)?.is_dir().then_some(()).ok_or_else(|| ErrorKind::NotADirectory.into())
    }

    /// What is at a place where something is to be put.
    fn occupant(&self, path: &Path) -> io::Result<Option<&Node>> {
        self.directory(path.parent().unwrap_or(path))?;
        Ok(self.nodes.get(path))
    }

    fn below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Node)> {
        let after = self.nodes.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        after.take_while(move |(other, _)| other.starts_with(path))
    }

    /// What a directory itself holds, found without a look at what lies deeper.
    fn inside<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Node)> {
        let next = move |(last, _): &(&PathBuf, &Node)| {
            // No name lies between one and the same with a NUL added.
            let mut past = last.as_os_str().to_owned();
            past.push("\0");
            self.nodes.range(PathBuf::from(past)..).next()
        };
        std::iter::successors(self.below(path).next(), next)
            .take_while(move |(other, _)| other.parent() == Some(path))
    }

    fn reserve(&self, bytes: usize) -> io::Result<()> {
        (self.used + bytes <= self.capacity).then_some(()).ok_or_else(|| {
            let message = format!("this disk in memory holds at most {} MiB", self.capacity >> 20);
            io::Error::new(ErrorKind::StorageFull, message)
        })
    }

    fn insert(&mut self, path: PathBuf, node: Node) {
        self.used += node.size_at(&path);
        self.used -= self.nodes.get(&path).map_or(0, |old| old.size_at(&path));
        self.nodes.insert(path, node);
    }

    /// Takes out a path and everything below it.
    fn take(&mut self, path: &Path) -> Vec<(PathBuf, Node)> {
        let mut paths: Vec<_> = self.below(path).map(|(path, _)| path.clone()).collect();
        paths.push(path.to_owned());
        let taken: Vec<_> = paths.iter().filter_map(|path| self.nodes.remove_entry(path)).collect();
        self.used -= taken.iter().map(|(path, node)| node.size_at(path)).sum::<usize>();
        taken
    }

    fn create(&mut self, path: &Path, node: Node) -> io::Result<()> {
        if self.occupant(path)?.is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.reserve(node.size_at(path))?;
        self.insert(path.to_owned(), node);
        Ok(())
    }

    fn put_file(&mut self, path: &Path, bytes: Arc<Vec<u8>>, mode_if_new: u32) -> io::Result<()> {
        let Some(old) = self.occupant(path)? else {
            return self.create(path, Node::new(Content::File(bytes), mode_if_new));
        };
        self.reserve(bytes.len().saturating_sub(old.bytes()?.len()))?;
        self.insert(path.to_owned(), Node::new(Content::File(bytes), old.mode));
        Ok(())
    }

    fn change(&mut self, path: &Path, change: impl FnOnce(&mut Node)) -> io::Result<()> {
        self.get(path)?;
        self.nodes.entry(path.to_owned()).and_modify(change);
        Ok(())
    }
}

impl Disk for Memory {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        lock(&self.0).get(path).map(Node::status)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Status)>> {
        let tree = lock(&self.0);
        tree.directory(path)?;
        let inside = tree.inside(path);
        Ok(inside.filter_map(|(it, node)| Some((it.file_name()?.into(), node.status()))).collect())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let bytes = Arc::clone(lock(&self.0).get(path)?.bytes()?);
        check_readable_size(bytes.len() as u64)?;
        Ok(bytes.to_vec())
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        match &lock(&self.0).get(path)?.content {
            Content::Link(target) => Ok(target.clone()),
            _ => Err(invalid("not a symbolic link")),
        }
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        lock(&self.0).put_file(path, Arc::new(bytes.to_vec()), 0o644)
    }

    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut tree = lock(&self.0);
        if tree.occupant(path)?.map(Node::bytes).transpose()?.is_none() {
            return tree.put_file(path, Arc::new(bytes.to_vec()), 0o644);
        }
        tree.reserve(bytes.len())?;
        tree.used += bytes.len();
        tree.change(path, |node| {
            if let Content::File(old) = &mut node.content {
                Arc::make_mut(old).extend_from_slice(bytes);
            }
            node.modified = SystemTime::now();
        })
    }

    fn copy_file(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut tree = lock(&self.0);
        let source = tree.get(from)?.clone();
        tree.put_file(to, Arc::clone(source.bytes()?), source.mode)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        lock(&self.0).create(path, Node::new(Content::Directory, 0o755))
    }

    fn symlink(&self, target: &Path, link: &Path) -> io::Result<()> {
        lock(&self.0).create(link, Node::new(Content::Link(target.to_owned()), 0o777))
    }

    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()> {
        let mut tree = lock(&self.0);
        tree.get(path)?;
        if !recursive && tree.below(path).next().is_some() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        tree.take(path);
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut tree = lock(&self.0);
        match (tree.get(from)?.is_dir(), tree.occupant(to)?.map(Node::is_dir)) {
            (false, Some(true)) => return Err(ErrorKind::IsADirectory.into()),
            (true, Some(false)) => return Err(ErrorKind::NotADirectory.into()),
            _ if tree.below(to).next().is_some() => return Err(ErrorKind::DirectoryNotEmpty.into()),
            _ => {}
        }
        let longer = to.as_os_str().len().saturating_sub(from.as_os_str().len());
        tree.reserve(longer * (1 + tree.below(from).count()))?;
        let depth = from.iter().count();
        for (path, node) in tree.take(from) {
            tree.insert(to.iter().chain(path.iter().skip(depth)).collect(), node);
        }
        Ok(())
    }

    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        lock(&self.0).change(path, |node| node.mode = mode)
    }

    fn set_modified(&self, path: &Path, time: SystemTime) -> io::Result<()> {
        lock(&self.0).change(path, |node| node.modified = time)
    }
}
