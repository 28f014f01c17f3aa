//! The checks and the quoting that a command needs in every shell.

use std::collections::BTreeMap;

use crate::sandbox::{Command, SandboxError, check_variable_name};

pub(crate) type Environment = BTreeMap<String, String>;

/// The size of the largest script.
pub(super) const SCRIPT_LIMIT: usize = 8 << 20;

/// A job's output is kept in files of this size, of which the newest two stay.
pub(super) const JOB_LOG_PART: u64 = 1 << 20;

/// Refuses variables that no shell can hold.
pub(crate) fn check_environment(env: &Environment) -> Result<(), SandboxError> {
    for (name, value) in env {
        check_variable_name(name)?;
        refuse_nul(value, &format!("the variable `{name}`"))?;
    }
    Ok(())
}

/// Checks a command, and gives its variables on top of the sandbox's and the manager's.
pub(super) fn environment(
    command: &Command,
    base: &Environment,
) -> Result<Environment, SandboxError> {
    if command.script.len() > SCRIPT_LIMIT {
        return Err(SandboxError::other(format_args!(
            "the script is larger than {} MiB; write its data to a file first",
            SCRIPT_LIMIT >> 20
        )));
    }
    refuse_nul(&command.script, "the script")?;
    refuse_nul(command.cwd.as_deref().unwrap_or_default(), "the directory to start in")?;
    let mut env = command.default_env.clone();
    env.extend(base.clone());
    env.extend(command.env.clone());
    check_environment(&env)?;
    Ok(env)
}

/// Shell code that enters the command's directory, or ends the shell. It is one line, so that the
/// script's line numbers hold.
pub(super) fn enter_directory(command: &Command) -> String {
    command.cwd.as_deref().map_or_else(String::new, |directory| {
        // With `./`, neither `-` nor `CDPATH` can mean another place.
        let start = if directory.starts_with('/') { "" } else { "./" };
        format!("cd {start}{} || exit; ", quote(directory))
    })
}

/// `text` as one shell word.
pub(super) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn refuse_nul(text: &str, what: &str) -> Result<(), SandboxError> {
    if text.contains('\0') {
        return Err(SandboxError::other(format_args!("{what} holds a NUL character; remove it")));
    }
    Ok(())
}
