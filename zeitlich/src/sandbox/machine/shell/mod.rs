//! How a sandbox's commands are run.

mod capture;
mod interpreter;
mod interpreter_files;
mod script;

pub(super) use interpreter::Interpreter;
pub(super) use script::{Environment, check_environment};
