//! One run's files as a file system.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use tokio::sync::{OnceCell, RwLock};

use super::tree::{Tree, holds, place};
use super::{AnyResolver, FileEntry};
use crate::sandbox::handle::Caller;
use crate::sandbox::{DirEntry, FileSystem, Metadata, SkillFiles};
use crate::types::RunContext;

/// Lists the files on first use, and keeps that list in step with its own changes. A search of many
/// directories then costs one listing.
pub(super) struct View {
    resolver: Arc<dyn AnyResolver>,
    run: Arc<RunContext>,
    skills: Option<Arc<dyn SkillFiles>>,
    tree: OnceCell<RwLock<Tree>>,
}

impl View {
    pub(super) fn new(resolver: &Arc<dyn AnyResolver>, caller: &Caller) -> Self {
        let run = caller.run.clone().unwrap_or_else(|| Arc::new(RunContext::detached()));
        let skills = caller.skills.clone();
        Self { resolver: Arc::clone(resolver), run, skills, tree: OnceCell::new() }
    }

    async fn tree(&self) -> io::Result<&RwLock<Tree>> {
        let list = async || {
            let own = self.resolver.list(&self.run).await?;
            let resources = self.skills.iter().flat_map(|skills| skills.files());
            let resources = resources.map(|(path, bytes)| FileEntry::inline(path, bytes));
            Ok(RwLock::new(Tree::of(resources.chain(own).collect())))
        };
        self.tree.get_or_try_init(list).await
    }

    async fn load(&self, tree: &Tree, place: &str) -> io::Result<Vec<u8>> {
        let file = tree.file(place)?;
        match &file.inline {
            Some(contents) => Ok(contents.to_vec()),
            None => self.resolver.read(&self.run, file).await,
        }
    }

    async fn save(&self, tree: &mut Tree, place: String, bytes: &[u8]) -> io::Result<()> {
        let saved = match tree.writable(&place)? {
            Some(file) => self.resolver.write(&self.run, file, bytes).await?,
            None => self.resolver.create(&self.run, &place, bytes).await?,
        };
        tree.0.insert(place, saved);
        Ok(())
    }

    async fn delete(&self, tree: &mut Tree, places: Vec<String>) -> io::Result<()> {
        for place in places {
            self.resolver.remove(&self.run, tree.file(&place)?).await?;
            tree.0.remove(&place);
        }
        Ok(())
    }

    /// Copies nothing unless every file has room.
    async fn duplicate(&self, tree: &mut Tree, from: &str, to: &str) -> io::Result<()> {
        let sources = tree.places_at(from)?;
        if holds(from, to) || holds(to, from) {
            return Err(invalid(
                "nothing can go onto or into itself, or onto a directory that holds it",
            ));
        }
        let target = |source: &str| place(&format!("{to}{}", &source[from.len()..]));
        for source in &sources {
            tree.writable(&target(source)?)?;
        }
        for source in &sources {
            let bytes = self.load(tree, source).await?;
            self.save(tree, target(source)?, &bytes).await?;
        }
        Ok(())
    }
}

impl FileSystem for View {
    fn workspace(&self) -> &str {
        "/"
    }

    async fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let tree = self.tree().await?.read().await;
        self.load(&tree, &place(path)?).await
    }

    async fn stat(&self, path: &str) -> io::Result<Metadata> {
        self.tree().await?.read().await.stat(&place(path)?)
    }

    async fn list(&self, path: &str) -> io::Result<Vec<DirEntry>> {
        self.tree().await?.read().await.list(&place(path)?)
    }

    async fn read_link(&self, path: &str) -> io::Result<String> {
        self.stat(path).await?;
        Err(invalid("it is not a link"))
    }

    async fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut tree = self.tree().await?.write().await;
        self.save(&mut tree, place_of_file(path)?, bytes).await
    }

    async fn append(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut tree = self.tree().await?.write().await;
        let place = place_of_file(path)?;
        let mut all = match tree.writable(&place)? {
            Some(_) => self.load(&tree, &place).await?,
            None => Vec::new(),
        };
        all.extend(bytes);
        self.save(&mut tree, place, &all).await
    }

    /// A directory exists once it holds a file, so this only checks that it could.
    async fn create_dir(&self, path: &str) -> io::Result<()> {
        match self.tree().await?.read().await.file(&place(path)?) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(error) if error.kind() == ErrorKind::NotADirectory => Err(error),
            Err(_) => Ok(()),
        }
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        let mut tree = self.tree().await?.write().await;
        let places = removable(&tree, &place(path)?)?;
        self.delete(&mut tree, places).await
    }

    async fn copy(&self, from: &str, to: &str) -> io::Result<()> {
        let mut tree = self.tree().await?.write().await;
        self.duplicate(&mut tree, &place(from)?, &place(to)?).await
    }

    /// Deletes nothing until all is copied, so a failure halfway loses no file. Its error tells
    /// what stands where.
    async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut tree = self.tree().await?.write().await;
        let from = place(from)?;
        let to = place(to)?;
        if from == to {
            return tree.stat(&from).map(drop);
        }
        let sources = removable(&tree, &from)?;
        if tree.is_directory(&from) && tree.is_directory(&to) && !holds(&from, &to) {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        let is_free = tree.stat(&to).is_err();
        if let Err(error) = self.duplicate(&mut tree, &from, &to).await {
            let copies = tree.places_at(&to).ok().filter(|_| is_free).unwrap_or_default();
            return Err(match self.delete(&mut tree, copies).await {
                Ok(()) => error,
                Err(_) => {
                    adding(&error, &format!("`{from}` is whole, and `{to}` has copies of a part"))
                }
            });
        }
        let deleted = self.delete(&mut tree, sources).await;
        deleted.map_err(|error| {
            adding(&error, &format!("`{to}` is whole, but `{from}` is still there"))
        })
    }
}

fn place_of_file(path: &str) -> io::Result<String> {
    if path.ends_with('/') { Err(ErrorKind::IsADirectory.into()) } else { place(path) }
}

/// The files at a place, if all of them can go.
fn removable(tree: &Tree, place: &str) -> io::Result<Vec<String>> {
    if place.is_empty() {
        return Err(invalid("the workspace itself cannot be moved or removed"));
    }
    let places = tree.places_at(place)?;
    places.iter().try_for_each(|place| tree.writable(place).map(drop))?;
    Ok(places)
}

fn adding(error: &io::Error, state: &str) -> io::Error {
    io::Error::new(error.kind(), format!("{error}; {state}"))
}

fn invalid(message: &'static str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message)
}
