use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Skill, SkillError};
use crate::sandbox::{Sandbox, SandboxError, SkillFiles};

const MAX_SKILLS: usize = 500;
pub(super) const MAX_RESOURCES: usize = 10_000;
pub(super) const MAX_RESOURCE_BYTES: usize = 64 << 20;

/// Valid skills whose names differ by more than letter case. Clones share their content.
#[derive(Clone, Debug, Default)]
pub struct Skills {
    by_key: BTreeMap<String, Arc<Skill>>,
    resources: usize,
    resource_bytes: usize,
}

impl Skills {
    /// Puts skills together.
    ///
    /// # Errors
    ///
    /// If one is not valid, two have one name, or all together are over a limit.
    pub fn new(skills: impl IntoIterator<Item = Skill>) -> Result<Self, SkillError> {
        let mut set = Self::default();
        for skill in skills {
            skill.check()?;
            set.insert(Arc::new(skill))?;
        }
        Ok(set)
    }

    /// The skill of this name, in any letter case.
    pub fn get(&self, name: &str) -> Option<&Skill> {
        self.by_key.get(&key(name)).map(Arc::as_ref)
    }

    /// The skills, sorted by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Skill> {
        self.by_key.values().map(Arc::as_ref)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    /// Adds those of another set that are for a model. None may have the name of one of these.
    pub(crate) fn extend(&mut self, more: &Self) -> Result<(), SkillError> {
        more.by_key
            .values()
            .filter(|skill| skill.is_for_model)
            .try_for_each(|skill| self.insert(Arc::clone(skill)))
    }

    /// Adds those skills of another set that have resources and are not here already.
    pub(crate) fn share_with(&mut self, other: &Self) -> Result<(), SkillError> {
        for (key, skill) in &other.by_key {
            if !skill.resources.is_empty() && self.by_key.get(key) != Some(skill) {
                self.insert(Arc::clone(skill))?;
            }
        }
        Ok(())
    }

    /// Writes the resources into a new sandbox, unless it has no files or they are only lent.
    pub(crate) async fn place(&self, sandbox: &Sandbox) -> Result<(), SandboxError> {
        if sandbox.is_lent() {
            return Ok(());
        }
        let Ok(mut files) = sandbox.files() else { return Ok(()) };
        for (path, bytes) in self.files() {
            files.write(&path, bytes).await.map_err(|error| {
                let message = format!("cannot write the resource `{path}`: {error}");
                crate::util::descriptors::reworded(&error, message)
            })?;
        }
        Ok(())
    }

    pub(super) fn insert(&mut self, skill: Arc<Skill>) -> Result<(), SkillError> {
        if self.get(&skill.name).is_some() {
            let name = &skill.name;
            return Err(SkillError::new(format_args!("two skills are named `{name}`; rename one")));
        }
        self.resources += skill.resources.len();
        self.resource_bytes += skill.resources.values().map(Vec::len).sum::<usize>();
        self.by_key.insert(key(&skill.name), skill);
        if self.by_key.len() > MAX_SKILLS {
            return Err(SkillError::new(format_args!(
                "there are over {MAX_SKILLS} skills; leave some out"
            )));
        }
        if self.resources > MAX_RESOURCES || self.resource_bytes > MAX_RESOURCE_BYTES {
            return Err(too_large());
        }
        Ok(())
    }
}

pub(super) fn too_large() -> SkillError {
    SkillError::new(format_args!(
        "the skills have over {MAX_RESOURCES} files or {} MiB; leave some out",
        MAX_RESOURCE_BYTES >> 20
    ))
}

/// Some file systems ignore letter case, and so do some models.
pub(super) fn key(name: &str) -> String {
    name.trim().to_lowercase()
}

impl SkillFiles for Skills {
    fn files(&self) -> Vec<(String, &[u8])> {
        let mut files = Vec::new();
        for skill in self.iter() {
            let home = skill.home();
            files.extend(skill.resources().map(|(path, bytes)| (format!("{home}/{path}"), bytes)));
        }
        files
    }
}
