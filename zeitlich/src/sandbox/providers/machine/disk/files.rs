//! A mount as the file tools see it.

use std::io;
use std::path::PathBuf;

use super::{LastLink, Mount, Status};
use crate::sandbox::providers::machine::unblock;
use crate::sandbox::{DirEntry, FileSystem, Metadata};

impl Mount {
    async fn at<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Self, &str) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (mount, path) = (self.clone(), path.to_owned());
        unblock(move || work(&mount, &path)).await
    }

    /// The place of a file that is about to be written, with its parents made.
    fn make_room(&self, path: &str) -> io::Result<PathBuf> {
        let place = self.resolve(path, LastLink::Follow)?;
        if path.ends_with('/') {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        self.create_parents(&place)?;
        Ok(place)
    }
}

impl FileSystem for Mount {
    fn workspace(&self) -> &str {
        &self.point
    }

    async fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.at(path, |mount, path| mount.disk.read(&mount.resolve(path, LastLink::Follow)?)).await
    }

    async fn stat(&self, path: &str) -> io::Result<Metadata> {
        self.at(path, |mount, path| {
            mount.disk.stat(&mount.resolve(path, LastLink::Follow)?).map(Metadata::from)
        })
        .await
    }

    async fn list(&self, path: &str) -> io::Result<Vec<DirEntry>> {
        let found = self
            .at(path, |mount, path| mount.disk.list(&mount.resolve(path, LastLink::Follow)?))
            .await?;
        let mut entries: Vec<_> = found
            .into_iter()
            .map(|(name, status)| DirEntry::new(name.to_string_lossy(), status.into()))
            .collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    async fn read_link(&self, path: &str) -> io::Result<String> {
        let target = self
            .at(path, |mount, path| mount.disk.read_link(&mount.resolve(path, LastLink::Keep)?));
        Ok(target.await?.to_string_lossy().into_owned())
    }

    async fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let bytes = bytes.to_vec();
        self.at(path, move |mount, path| mount.disk.write(&mount.make_room(path)?, &bytes)).await
    }

    async fn append(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let bytes = bytes.to_vec();
        self.at(path, move |mount, path| {
            let place = mount.make_room(path)?;
            mount.disk.append(&place, &bytes)?;
            mount.disk.sync(&place).and_then(|()| mount.sync_name(&place))
        })
        .await
    }

    async fn create_dir(&self, path: &str) -> io::Result<()> {
        self.at(path, |mount, path| mount.create_dir_all(&mount.resolve(path, LastLink::Follow)?))
            .await
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        self.at(path, |mount, path| {
            let place = mount.resolve(path, LastLink::Keep)?;
            mount.remove_place(&place, true).and_then(|()| mount.sync_name(&place))
        })
        .await
    }

    async fn copy(&self, from: &str, to: &str) -> io::Result<()> {
        let to = to.to_owned();
        self.at(from, |mount, from| {
            mount.copy_place(
                &mount.resolve(from, LastLink::Follow)?,
                &mount.resolve(to, LastLink::Follow)?,
            )
        })
        .await
    }

    async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let to = to.to_owned();
        self.at(from, |mount, from| {
            let from = mount.resolve(from, LastLink::Keep)?;
            let to = mount.resolve(to, LastLink::Keep)?;
            if mount.must_move(&from, &to)? {
                mount.create_parents(&to)?;
                mount.disk.rename(&from, &to)?;
                mount.sync_name(&to).and_then(|()| mount.sync_name(&from))?;
            }
            Ok(())
        })
        .await
    }
}

impl From<Status> for Metadata {
    fn from(Status { kind, size, modified, other_names, touched, .. }: Status) -> Self {
        Self { other_names, touched, ..Self::new(kind, size, Some(modified)) }
    }
}
