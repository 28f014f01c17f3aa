//! Loading skills from a disk.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::set::{self, MAX_RESOURCE_BYTES, MAX_RESOURCES};
use super::{Skill, SkillError, Skills};

const MANIFEST: &str = "SKILL.md";
const MAX_DEPTH: usize = 16;

impl Skills {
    /// Loads every skill below `directory`, or the one that it is.
    ///
    /// A skill is a directory with a `SKILL.md`. Its other visible files are its resources, and
    /// all are read into memory now, with blocking calls.
    ///
    /// # Errors
    ///
    /// If there is no skill, or any that cannot be used; the error names the file.
    pub fn load(directory: impl AsRef<Path>) -> Result<Self, SkillError> {
        let directory = directory.as_ref();
        let mut loader = Loader::default();
        loader.search(directory, 0)?;
        if loader.skills.is_empty() {
            let problem = format!("there is no {MANIFEST} here or below; name a skill's directory");
            return Err(refuse(directory, problem));
        }
        Ok(loader.skills)
    }
}

#[derive(Default)]
struct Loader {
    skills: Skills,
    /// The manifest of each skill, by its key.
    manifests: BTreeMap<String, PathBuf>,
    /// Canonical paths, since links may lead to one directory twice.
    searched: BTreeSet<PathBuf>,
    entries: usize,
    bytes: usize,
}

impl Loader {
    /// Follows any link to a directory: that is how skills are often installed.
    fn search(&mut self, directory: &Path, depth: usize) -> Result<(), SkillError> {
        let root = directory.canonicalize().map_err(|error| unreadable(directory, error))?;
        if !self.searched.insert(root.clone()) {
            return Ok(());
        }
        let (manifests, others): (Vec<_>, Vec<_>) =
            self.list(directory, depth)?.into_iter().partition(|path| is_manifest(path));
        match &manifests[..] {
            [] => {
                let mut below = others.iter().filter(|path| path.is_dir() || !path.exists());
                below.try_for_each(|path| self.search(path, depth + 1))
            }
            [manifest] => {
                let real = manifest.canonicalize().map_err(|error| unreadable(manifest, error))?;
                let bounds = Bounds::new(root, &real);
                let mut skill = self.manifest(manifest, &real)?;
                self.gather(&mut skill, others, "", &bounds, depth)?;
                self.add(skill, manifest)
            }
            _ => Err(refuse(directory, format_args!("it has {MANIFEST} twice; remove one"))),
        }
    }

    /// It may be a link to anywhere, since a file with no skill's front matter is refused.
    fn manifest(&mut self, path: &Path, real: &Path) -> Result<Skill, SkillError> {
        let text = String::from_utf8(self.read(path, real)?).ok();
        let text = text.filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| refuse(path, "it is not UTF-8; save it as that"))?;
        Skill::parse(&text).map_err(|error| error.at(path))
    }

    fn gather(
        &mut self,
        skill: &mut Skill,
        paths: Vec<PathBuf>,
        prefix: &str,
        bounds: &Bounds,
        depth: usize,
    ) -> Result<(), SkillError> {
        for path in paths {
            let name = path.file_name().and_then(|name| name.to_str());
            let name = name.ok_or_else(|| refuse(&path, "its name is not UTF-8; rename it"))?;
            let real = bounds.resolve(&path)?;
            if real.is_dir() {
                let below = self.list(&path, depth + 1)?;
                self.gather(skill, below, &format!("{prefix}{name}/"), bounds, depth + 1)?;
            } else {
                skill.resources.insert(format!("{prefix}{name}"), self.read(&path, &real)?);
            }
        }
        Ok(())
    }

    fn add(&mut self, skill: Skill, manifest: &Path) -> Result<(), SkillError> {
        if let Some(first) = self.manifests.insert(set::key(&skill.name), manifest.to_owned()) {
            let (name, first) = (&skill.name, first.display());
            return Err(refuse(
                manifest,
                format_args!("{first} is named `{name}` too; rename one"),
            ));
        }
        let added = skill.check().and_then(|()| self.skills.insert(Arc::new(skill)));
        added.map_err(|error| error.at(manifest))
    }

    /// The visible entries, sorted.
    fn list(&mut self, directory: &Path, depth: usize) -> Result<Vec<PathBuf>, SkillError> {
        if depth > MAX_DEPTH {
            let problem = format!("it is over {MAX_DEPTH} directories deep, or links form a loop");
            return Err(refuse(directory, problem + "; flatten it"));
        }
        let mut paths = Vec::new();
        for entry in directory.read_dir().map_err(|error| unreadable(directory, error))? {
            let entry = entry.map_err(|error| unreadable(directory, error))?;
            self.entries += 1;
            if self.entries > MAX_RESOURCES {
                return Err(set::too_large().at(directory));
            }
            if !is_hidden(&entry.file_name()) {
                paths.push(entry.path());
            }
        }
        paths.sort();
        Ok(paths)
    }

    fn read(&mut self, path: &Path, real: &Path) -> Result<Vec<u8>, SkillError> {
        // Opening a pipe would wait for a writer.
        if !real.is_file() {
            return Err(refuse(path, "it is not a regular file; remove it"));
        }
        let mut bytes = Vec::new();
        let room = MAX_RESOURCE_BYTES - self.bytes;
        let read =
            fs::File::open(real).and_then(|it| it.take(room as u64 + 1).read_to_end(&mut bytes));
        if read.map_err(|error| unreadable(path, error))? > room {
            return Err(set::too_large().at(path));
        }
        self.bytes += bytes.len();
        Ok(bytes)
    }
}

fn is_manifest(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MANIFEST))
}

/// Where a skill's links may lead. A downloaded skill must not hand the host's files to a model.
struct Bounds {
    root: PathBuf,
    /// The skill whose manifest this one's is a link to. GNU Stow links each file by itself.
    source: Option<PathBuf>,
}

impl Bounds {
    fn new(root: PathBuf, manifest: &Path) -> Self {
        let source = manifest.parent().filter(|_| is_manifest(manifest));
        Self { root, source: source.map(Path::to_owned) }
    }

    /// Where `path` really is.
    fn resolve(&self, path: &Path) -> Result<PathBuf, SkillError> {
        let real = path.canonicalize().map_err(|error| unreadable(path, error))?;
        let in_source = self.source.as_ref().and_then(|source| real.strip_prefix(source).ok());
        let is_resource = in_source.is_some_and(|below| !below.iter().any(is_hidden));
        if real.starts_with(&self.root) || is_resource {
            Ok(real)
        } else {
            Err(refuse(path, "it is a link that leads out of its skill; copy the file in"))
        }
    }
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn unreadable(path: &Path, error: std::io::Error) -> SkillError {
    refuse(path, format_args!("{error}; check the path and its permissions")).with_source(error)
}

fn refuse(path: &Path, problem: impl Display) -> SkillError {
    SkillError::new(problem).at(path)
}
