//! The built-in tools.
//!
//! | Tools | Need |
//! |---|---|
//! | [`FileRead()`], [`Glob()`], [`Grep()`] | files, to read |
//! | [`FileWrite()`], [`FileEdit()`], [`FileMultiEdit()`] | files, to write |
//! | [`Bash()`] | command execution |
//! | [`JobRead()`], [`JobWait()`], [`JobStop()`] | background commands |
//! | [`AskUserQuestion()`], [`TaskCreate()`], [`TaskGet()`], [`TaskList()`], [`TaskUpdate()`] | no sandbox |
//!
//! Each function's documentation is what the model reads.

#![expect(non_snake_case, reason = "a tool's function has the name that the model calls")]

mod bash;
mod edit;
mod file;
mod glob;
mod grep;
mod ignores;
mod job;
mod look_alike;
mod page;
mod pattern;
mod pdf;
mod question;
mod read;
mod replace;
mod root;
mod skipped;
mod tasks;
mod version;
mod wait;
mod walk;
mod write;

use std::ops::RangeInclusive;

pub use bash::Bash;
pub use edit::{FileEdit, FileMultiEdit};
pub use glob::Glob;
pub use grep::Grep;
pub use job::{JobRead, JobStop, JobWait};
pub use question::{AskUserQuestion, Choice, Question};
pub use read::FileRead;
pub use replace::Edit;
pub use tasks::{TaskCreate, TaskGet, TaskList, TaskUpdate};
pub use write::FileWrite;

use super::ToolError;

/// Runs work whose time depends on its input away from the async runtime's threads.
async fn offload<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ToolError> {
    // A panic's message is not for the model.
    let broken = |_| ToolError::new("the tool stopped unexpectedly and changed nothing");
    crate::util::sync::blocking(work).await.map_err(broken)
}

/// The value of the argument `name`, if it is in the range that the tool takes.
fn within(name: &str, value: usize, range: RangeInclusive<usize>) -> Result<usize, ToolError> {
    let bound = match range.into_inner() {
        (least, _) if value < least => format!("at least {least}"),
        (_, most) if value > most => format!("at most {most}"),
        _ => return Ok(value),
    };
    Err(ToolError::new(format_args!("`{name}` is {value}, but must be {bound}")))
}
