//! The tool through which a model reads skills.

use std::fmt::Write as _;

use super::{Skill, Skills};
use crate::sandbox::Features;
use crate::tool::output::MAX_OUTPUT;
use crate::tool::{
    Access, Arguments, CallContext, Needs, Schema, Tool, ToolError, ToolOutput, ToolSpec,
};
use crate::util::text::excerpt;

pub(crate) struct ReadSkill {
    pub(crate) skills: Skills,
    pub(crate) has_sandbox: bool,
}

impl Tool for ReadSkill {
    fn spec(&self) -> ToolSpec {
        let mut description = "Reads a skill: instructions for one kind of task, and a list of \
            its resources. Before you start a task that a skill covers, read it and follow it.\n\n\
            The skills:"
            .to_owned();
        for skill in self.skills.iter() {
            let words: Vec<_> = skill.description.split_whitespace().collect();
            let _ = write!(description, "\n- {}: {}", skill.name, words.join(" "));
        }
        let schema = Schema::new()
            .argument::<String>("skill_name", "The skill's name.")
            .argument::<Option<String>>("resource", "A resource to read instead, by its path.")
            .argument::<Option<usize>>("offset", "Where to continue a long text, as a note says.");
        let needs = if self.has_sandbox {
            Needs::sandbox(Features::NONE, Access::Read)
        } else {
            Needs::NOTHING
        };
        ToolSpec::new("ReadSkill", description, schema).idempotent().needs(needs)
    }

    async fn call(&self, mut with: Arguments, call: &CallContext) -> Result<ToolOutput, ToolError> {
        with.expect_only(&["skill_name", "resource", "offset"])?;
        let skill = self.find(&with.take::<String>("skill_name")?)?;
        let offset = with.take::<Option<usize>>("offset")?.unwrap_or(0);
        let text = match with.take::<Option<String>>("resource")?.as_deref().map(str::trim) {
            None | Some("") => page(&overview(skill, copy(skill, call).await), offset),
            Some(path) => resource(skill, path, offset),
        };
        text.map(ToolOutput::text)
    }
}

impl ReadSkill {
    fn find(&self, name: &str) -> Result<&Skill, ToolError> {
        self.skills.get(name).ok_or_else(|| {
            let names: Vec<_> = self.skills.iter().map(Skill::name).collect();
            let (name, names) = (excerpt(name, 100), names.join(", "));
            ToolError::new(format_args!("there is no skill `{name}`; they are: {names}"))
        })
    }
}

/// The directory of the skill's resources in the sandbox, which may be older than the skill.
async fn copy(skill: &Skill, call: &CallContext) -> Option<String> {
    let files = call.sandbox.as_ref().filter(|_| !skill.resources.is_empty())?.files().ok()?;
    let is_there = files.exists(&skill.home()).await.ok()?;
    is_there.then(|| format!("{}/{}", files.workspace().trim_end_matches('/'), skill.home()))
}

fn overview(skill: &Skill, copy: Option<String>) -> String {
    let mut text = skill.instructions.clone();
    if let Some(needs) = &skill.compatibility {
        let _ = write!(text, "\n\n[Compatibility: {needs}]");
    }
    if !skill.resources.is_empty() {
        let place = match copy {
            Some(place) => format!("They are also in `{place}`; run a script with its interpreter"),
            None => "They are not among your files".to_owned(),
        };
        let _ = write!(text, "\n\n[Resources, which you can read with `resource`. {place}.]");
        for (path, bytes) in skill.resources() {
            let _ = write!(text, "\n- {path} ({} B)", bytes.len());
        }
    }
    text
}

fn resource(skill: &Skill, path: &str, offset: usize) -> Result<String, ToolError> {
    let Some(bytes) = skill.resources.get(path.trim_start_matches("./")) else {
        return Err(ToolError::new(format_args!(
            "the skill `{}` has no resource `{}`; leave `resource` out to list them",
            skill.name,
            excerpt(path, 300)
        )));
    };
    if bytes.contains(&0) {
        return Ok(format!("[`{path}` is a binary file of {} bytes]", bytes.len()));
    }
    page(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'), offset)
}

fn page(text: &str, offset: usize) -> Result<String, ToolError> {
    let total = text.len();
    if offset > total {
        return Err(ToolError::new(format_args!(
            "`offset` is {offset}, but there are only {total} bytes"
        )));
    }
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + MAX_OUTPUT);
    let shown = &text[start..end];
    Ok(if end < total {
        format!("{shown}\n[{end} of {total} bytes; continue with offset {end}]")
    } else {
        shown.to_owned()
    })
}
