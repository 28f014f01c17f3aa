//! The files and variables that one command gets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::sandbox::providers::machine::programs;
use crate::sandbox::providers::machine::programs::ResolvedPath;
use crate::sandbox::providers::machine::shell::{Environment, Location};
use crate::util::text::hex;

/// What a command finds at a path. The paths inside are canonical ones of the host.
#[derive(Clone, PartialEq)]
pub(super) enum Shown {
    ReadOnly(PathBuf),
    Writable(PathBuf),
    /// A folder of the sandbox's scratch directory.
    Scratch(PathBuf),
    Link(PathBuf),
    /// A read-only file with this text, in place of the host's.
    Text(String),
    /// An empty, read-only directory in place of the host's.
    Empty,
}

pub(super) struct View<'a> {
    pub(super) location: Option<&'a Location>,
    /// Parents sort before what they hold.
    pub(super) paths: BTreeMap<PathBuf, Shown>,
    pub(super) env: Environment,
}

impl<'a> View<'a> {
    pub(super) fn new(location: Option<&'a Location>) -> Self {
        Self { location, paths: BTreeMap::new(), env: Environment::new() }
    }

    pub(super) fn workspace(&self) -> Option<&'a Path> {
        self.location.map(|location| location.directory.as_path())
    }

    pub(super) fn set(&mut self, variable: &str, value: impl AsRef<Path>) {
        self.env.insert(variable.to_owned(), value.as_ref().to_string_lossy().into_owned());
    }

    pub(super) fn show(&mut self, at: &Path, shown: Shown) {
        self.paths.insert(at.to_owned(), shown);
    }

    /// The nearest entry above `at`.
    pub(super) fn around(&self, at: &Path) -> Option<(&PathBuf, &Shown)> {
        at.ancestors().skip(1).find_map(|ancestor| self.paths.get_key_value(ancestor))
    }

    /// Shows a path of the host at its own place, read-only, with the links that lead to it.
    /// Gives its canonical path, or None if it is missing or must not be lent.
    pub(super) fn lend(&mut self, path: &Path) -> Option<PathBuf> {
        let end = self.follow(path)?;
        if self.holds_own_place(&end) {
            return None;
        }
        if !self.is_lent(&end) {
            self.paths.entry(end.clone()).or_insert_with(|| Shown::ReadOnly(end.clone()));
        }
        Some(end)
    }

    /// Lends a path that the program has named, with all in it, whatever it is.
    pub(super) fn lend_named(&mut self, path: &Path) {
        let Some(end) = self.follow(path) else {
            if let Ok(inside) = path.canonicalize() {
                self.make_read_only(&inside);
            }
            return;
        };
        let mut covered = Vec::new();
        self.paths.retain(|at, shown| match shown {
            _ if !at.starts_with(&end) => true,
            Shown::Scratch(_) => {
                covered.push(at.clone());
                true
            }
            Shown::Text(_) | Shown::Empty => false,
            _ => true,
        });
        // `/tmp` and `HOME` stay writable, so what they hold on the host is lent piece by piece.
        for entry in covered.iter().flat_map(fs::read_dir).flatten().flatten() {
            self.lend(&entry.path());
        }
        self.paths.entry(end.clone()).or_insert(Shown::ReadOnly(end));
    }

    /// Shows a folder of the scratch directory at `at`, unless that is a part of the workspace.
    pub(super) fn keep(&mut self, at: &Path, folder: PathBuf) {
        let is_in_workspace = self.location.is_some_and(|location| at.starts_with(&location.point));
        let real = self.follow(at).or_else(|| (!at.exists()).then(|| at.to_owned()));
        if let Some(at) = real.filter(|_| !is_in_workspace) {
            self.show(&at, Shown::Scratch(folder));
        }
    }

    /// Makes the paths that a copy's files have of the original lead into the copy.
    pub(super) fn alias_workspace(&mut self, origin: &Path) {
        let Some(location) = self.location else { return };
        let is_free = !self.paths.keys().any(|at| at.starts_with(origin));
        if is_free && !origin.starts_with(&location.point) && !self.is_lent(origin) {
            self.show(origin, Shown::Link(location.point.clone()));
        }
    }

    /// Where the links in `path` lead. Commands get the same links.
    pub(super) fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let ResolvedPath { links, end } = ResolvedPath::outside(path, self.workspace())?;
        let places = || links.iter().map(|(at, _)| at).chain([&end]);
        // In a copy, these paths mean the copy.
        let taken = self
            .location
            .into_iter()
            .flat_map(|location| location.origin.iter().chain([&location.point]));
        let mut taken = taken.filter(|it| self.paths.contains_key(*it));
        if taken.any(|taken| places().any(|it| it.starts_with(taken))) {
            return None;
        }
        for (at, text) in links {
            if !self.is_lent(&at) {
                self.paths.entry(at).or_insert(Shown::Link(text));
            }
        }
        Some(end)
    }

    pub(super) fn is_lent(&self, path: &Path) -> bool {
        let nearest = path.ancestors().find_map(|ancestor| self.paths.get(ancestor));
        matches!(nearest, Some(Shown::ReadOnly(_)))
    }

    /// Whether lending `path` would show the user's whole home or `/tmp`.
    pub(super) fn holds_own_place(&self, path: &Path) -> bool {
        let home = programs::home().and_then(|home| home.canonicalize().ok());
        home.is_some_and(|home| home.starts_with(path)) || Path::new("/tmp").starts_with(path)
    }

    /// Where commands see a canonical path of the host, and whether they can write there.
    fn place_of(&self, path: &Path) -> Option<(PathBuf, bool)> {
        let in_workspace = self.location.and_then(|location| location.seen_as(path));
        let at = in_workspace.unwrap_or_else(|| path.to_owned());
        let (above, shown) =
            at.ancestors().find_map(|ancestor| self.paths.get_key_value(ancestor))?;
        let (source, is_writable) = match shown {
            Shown::ReadOnly(source) => (source, false),
            Shown::Writable(source) => (source, true),
            _ => return None,
        };
        let is_same = source.join(at.strip_prefix(above).ok()?) == path;
        is_same.then_some((at, is_writable))
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        self.place_of(path).is_some()
    }

    pub(super) fn make_read_only(&mut self, path: &Path) {
        if let Some((at, true)) = self.place_of(path).filter(|_| Some(path) != self.workspace()) {
            self.show(&at, Shown::ReadOnly(path.to_owned()));
        }
    }

    /// Keeps commands from moving the directories above `path`, and so from replacing it.
    pub(super) fn pin_parents(&mut self, path: &Path) {
        for parent in path.ancestors().skip(1).filter(|ancestor| ancestor.is_dir()) {
            if let Some((at, true)) = self.place_of(parent) {
                self.show(&at, Shown::Writable(parent.to_owned()));
            }
        }
    }

    /// Covers a path of the host, if commands would see it.
    pub(super) fn hide(&mut self, path: &Path) {
        if path.is_dir() {
            self.cover(path, Shown::Empty)
        } else {
            self.cover(path, Shown::Text(String::new()))
        }
    }

    pub(super) fn cover(&mut self, path: &Path, with: Shown) {
        let holds_workspace =
            self.location.is_some_and(|location| location.point.starts_with(path));
        if let Some((at, _)) = self.place_of(path).filter(|_| path.exists() && !holds_workspace) {
            self.paths.retain(|it, _| !it.starts_with(&at));
            self.show(&at, with);
        }
    }

    /// A file of the host with this text, which no command can change.
    pub(super) fn file_with(&self, text: &str) -> io::Result<PathBuf> {
        let location = self.location.ok_or(io::ErrorKind::NotFound)?;
        let name = hex(&Sha256::digest(text)[..8]);
        let path = location.scratch.join(&format!("text-{name}"));
        if !path.metadata().is_ok_and(|found| found.len() == text.len() as u64) {
            let draft = path.with_extension(crate::util::random::random());
            fs::write(&draft, text).and_then(|()| fs::rename(&draft, &path))?;
        }
        Ok(path)
    }
}
