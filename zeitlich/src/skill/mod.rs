//! Skills: instructions and files that a model reads only when it needs them.
//!
//! Give an agent some with [`RuntimeBuilder::skills`](crate::RuntimeBuilder::skills). Its model
//! sees their names and descriptions, and gets the rest from the tool `ReadSkill`.

#[cfg(feature = "skills")]
mod directory;
mod error;
#[cfg(feature = "skills")]
mod front_matter;
mod set;
mod tool;

use std::collections::BTreeMap;
use std::fmt;

pub use error::SkillError;
use serde_json::Value;
pub use set::Skills;
pub(crate) use tool::ReadSkill;

use crate::util::text::excerpt;

const MAX_NAME_BYTES: usize = 64;
/// Every request holds every description.
const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_INSTRUCTION_BYTES: usize = 1 << 20;
const MAX_PATH_BYTES: usize = 255;

/// Instructions for one kind of task, with the files that they refer to.
///
/// It is checked when it joins a set of [`Skills`].
#[derive(Clone, PartialEq)]
pub struct Skill {
    name: String,
    description: String,
    instructions: String,
    license: Option<String>,
    compatibility: Option<String>,
    allowed_tools: Vec<String>,
    is_for_model: bool,
    metadata: Value,
    resources: BTreeMap<String, Vec<u8>>,
}

impl Skill {
    /// A skill without resources. The model chooses it by its `description`.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        instructions: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            instructions: instructions.into(),
            license: None,
            compatibility: None,
            allowed_tools: Vec::new(),
            is_for_model: true,
            metadata: Value::Null,
            resources: BTreeMap::new(),
        }
    }

    /// Adds a file, as text or bytes, under a relative path such as `scripts/fill.py`.
    #[must_use]
    pub fn resource(mut self, path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        self.resources.insert(path.into(), content.into());
        self
    }

    /// The name by which the model asks for it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for, and when to use it.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// What the model is to do.
    pub fn instructions(&self) -> &str {
        &self.instructions
    }

    /// The front matter's `license`.
    pub fn license(&self) -> Option<&str> {
        self.license.as_deref()
    }

    /// The front matter's `compatibility`: what the skill needs of its environment.
    pub fn compatibility(&self) -> Option<&str> {
        self.compatibility.as_deref()
    }

    /// The front matter's `allowed-tools`. The library neither grants nor withholds a tool for it.
    pub fn allowed_tools(&self) -> &[String] {
        &self.allowed_tools
    }

    /// False if the front matter has `disable-model-invocation: true`. No agent then gets it.
    pub fn is_for_model(&self) -> bool {
        self.is_for_model
    }

    /// The front matter's `metadata`, or `null`.
    pub fn metadata(&self) -> &Value {
        &self.metadata
    }

    /// The path and the content of each resource, sorted by path.
    pub fn resources(&self) -> impl ExactSizeIterator<Item = (&str, &[u8])> {
        self.resources.iter().map(|(path, bytes)| (path.as_str(), bytes.as_slice()))
    }

    /// Where its resources are in a sandbox, relative to the workspace.
    fn home(&self) -> String {
        format!(".skills/{}", self.name)
    }

    fn check(&self) -> Result<(), SkillError> {
        let Some(problem) = self.problem() else { return Ok(()) };
        let name = excerpt(&self.name, 2 * MAX_NAME_BYTES);
        Err(SkillError::new(format_args!("the skill `{}` {problem}", name.escape_debug())))
    }

    fn problem(&self) -> Option<String> {
        // The name becomes a directory's.
        if self.name.len() > MAX_NAME_BYTES
            || !self.name.starts_with(char::is_alphanumeric)
            || !self.name.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c))
            || self.name.ends_with(' ')
        {
            return Some(format!(
                "needs a name of 1 to {MAX_NAME_BYTES} bytes that starts with a letter or a digit, \
                 and has only these, spaces, `-`, `_` and `.`"
            ));
        }
        if self.description.trim().is_empty() || self.description.len() > MAX_DESCRIPTION_BYTES {
            return Some(format!(
                "needs a description of 1 to {MAX_DESCRIPTION_BYTES} bytes that says when to use it"
            ));
        }
        if self.instructions.len() > MAX_INSTRUCTION_BYTES {
            let limit = MAX_INSTRUCTION_BYTES >> 20;
            return Some(format!("has over {limit} MiB of instructions; move some to resources"));
        }
        self.resources.keys().find_map(|path| {
            let why = self.path_problem(path)?;
            Some(format!("has the resource `{}`, {why}", excerpt(path, 300).escape_debug()))
        })
    }

    fn path_problem(&self, path: &str) -> Option<String> {
        if path.len() > MAX_PATH_BYTES
            || path.contains(|c: char| c.is_control() || c == '\\')
            || path.split('/').any(|part| matches!(part, "" | "." | ".."))
        {
            return Some(format!(
                "whose path must be like `scripts/fill.py`: relative, without `.` or `..`, \
                 and of at most {MAX_PATH_BYTES} bytes"
            ));
        }
        let mut parents = path.match_indices('/').map(|(end, _)| &path[..end]);
        let file = parents.find(|parent| self.resources.contains_key(*parent))?;
        Some(format!("but `{file}` is a file; rename one of them"))
    }
}

impl fmt::Debug for Skill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Skill")
            .field("name", &self.name)
            .field("description", &self.description)
            .field("resources", &self.resources.keys())
            .finish_non_exhaustive()
    }
}
