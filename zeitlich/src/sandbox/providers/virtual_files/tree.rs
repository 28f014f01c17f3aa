//! The directories that a flat list of files implies.
//!
//! A *place* is a path in its one plain spelling, such as `a/b`. The root's is empty.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, ErrorKind};
use std::ops::Bound::{Included, Unbounded};

use super::FileEntry;
use crate::sandbox::files::check_path;
use crate::sandbox::{DirEntry, FileKind, Metadata};
use crate::util::text::excerpt;

const DIRECTORY: Metadata =
    Metadata { kind: FileKind::Directory, size: 0, modified: None, other_names: 0, touched: None };

pub(super) fn place(path: &str) -> io::Result<String> {
    check_path(path.as_bytes())?;
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => {
                if names.pop().is_none() {
                    let message = "the path leads outside the workspace `/`";
                    return Err(io::Error::new(ErrorKind::PermissionDenied, message));
                }
            }
            _ => names.push(name),
        }
    }
    Ok(names.join("/"))
}

/// Files by their place.
pub(super) struct Tree(pub(super) BTreeMap<String, FileEntry>);

impl Tree {
    /// An entry that cannot have its own path gets another, so that the model misses no file.
    pub(super) fn of(entries: Vec<FileEntry>) -> Self {
        let (mut tree, mut misfits) = (Self(BTreeMap::new()), Vec::new());
        for entry in entries {
            match place(&entry.path) {
                Ok(place) if !tree.0.contains_key(&place) => {
                    tree.0.insert(place, entry);
                }
                _ => misfits.push(entry),
            }
        }
        let hidden: Vec<_> = tree.0.keys().filter(|it| tree.is_directory(it)).cloned().collect();
        misfits.extend(hidden.iter().filter_map(|place| tree.0.remove(place)));
        for entry in misfits {
            tree.0.insert(tree.other_place(&entry), entry);
        }
        tree
    }

    /// A free place such as `a/report~1f0c.pdf`. It goes by the id, so that it stays the same when
    /// other files come and go.
    fn other_place(&self, entry: &FileEntry) -> String {
        let (directory, name) = match place(&entry.path) {
            Ok(place) => place.rsplit_once('/').map_or_else(
                || (String::new(), place.clone()),
                |(directory, name)| (prefix(directory), name.to_owned()),
            ),
            Err(_) => {
                let name = entry.path.rsplit('/').next().unwrap_or_default().replace('\0', "");
                (String::new(), excerpt(&name, 200).into_owned())
            }
        };
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        let mut mark = BuildHasherDefault::<DefaultHasher>::new().hash_one(&entry.id) & 0xffff;
        loop {
            let place = format!("{directory}{stem}~{mark:04x}{extension}");
            if self.stat(&place).is_err() {
                return place;
            }
            mark += 1;
        }
    }

    pub(super) fn is_directory(&self, place: &str) -> bool {
        place.is_empty() || self.first_from(&prefix(place), &prefix(place)).is_some()
    }

    pub(super) fn file(&self, place: &str) -> io::Result<&FileEntry> {
        self.0.get(place).ok_or_else(|| {
            let mut parents = place.match_indices('/').map(|(slash, _)| &place[..slash]);
            if self.is_directory(place) {
                ErrorKind::IsADirectory.into()
            } else if parents.any(|parent| self.0.contains_key(parent)) {
                ErrorKind::NotADirectory.into()
            } else {
                ErrorKind::NotFound.into()
            }
        })
    }

    /// The file at a place that can be written, if there is one yet.
    pub(super) fn writable(&self, place: &str) -> io::Result<Option<&FileEntry>> {
        match self.file(place) {
            Ok(FileEntry { inline: Some(_), .. }) => {
                let message = format!("`{place}` is read-only");
                Err(io::Error::new(ErrorKind::PermissionDenied, message))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    pub(super) fn stat(&self, place: &str) -> io::Result<Metadata> {
        if self.is_directory(place) { Ok(DIRECTORY) } else { self.file(place).map(metadata) }
    }

    pub(super) fn list(&self, place: &str) -> io::Result<Vec<DirEntry>> {
        if self.stat(place)?.kind != FileKind::Directory {
            return Err(ErrorKind::NotADirectory.into());
        }
        let prefix = prefix(place);
        let mut entries = Vec::new();
        let mut next = prefix.clone();
        while let Some((found, file)) = self.first_from(&next, &prefix) {
            let rest = &found[prefix.len()..];
            next = if let Some((name, _)) = rest.split_once('/') {
                entries.push(DirEntry::new(name, DIRECTORY));
                // `0` follows `/`, so this skips all that the directory holds.
                format!("{prefix}{name}0")
            } else {
                entries.push(DirEntry::new(rest, metadata(file)));
                format!("{found}\0")
            };
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// The file at a place, or all files below it.
    pub(super) fn places_at(&self, place: &str) -> io::Result<Vec<String>> {
        if self.stat(place)?.kind == FileKind::File {
            return Ok(vec![place.to_owned()]);
        }
        let prefix = prefix(place);
        let later = self.0.range(prefix.clone()..).map(|(place, _)| place);
        Ok(later.take_while(|it| it.starts_with(&prefix)).cloned().collect())
    }

    fn first_from(&self, start: &str, prefix: &str) -> Option<(&String, &FileEntry)> {
        let first = self.0.range::<str, _>((Included(start), Unbounded)).next();
        first.filter(|(place, _)| place.starts_with(prefix))
    }
}

/// Whether `inner` is `outer` or lies below it.
pub(super) fn holds(outer: &str, inner: &str) -> bool {
    inner == outer || inner.starts_with(&prefix(outer))
}

fn prefix(place: &str) -> String {
    if place.is_empty() { String::new() } else { format!("{place}/") }
}

fn metadata(file: &FileEntry) -> Metadata {
    Metadata::new(FileKind::File, file.size, file.modified)
}
