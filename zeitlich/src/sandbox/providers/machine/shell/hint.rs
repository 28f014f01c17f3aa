//! Telling from a command's output what its sandbox withheld.

use crate::sandbox::CommandOutput;

/// How programs say that they found no network.
const NO_NETWORK: &[&str] = &[
    "Could not resolve host",
    "EAI_AGAIN",
    "ENETUNREACH",
    "ENOTCACHED",
    "ENOTFOUND",
    "GOPROXY=off",
    "Network connectivity is disabled",
    "Network is unreachable",
    "No matching distribution found",
    "Temporary failure in name resolution",
    "Temporary failure resolving",
    "UnknownHostException",
    "but --offline was specified",
    "dns error",
    "network was disabled",
    "offline mode",
];

/// How shells end the line about a program that they cannot find.
const NO_PROGRAM: &[&str] = &[": command not found", ": not found"];

const NETWORK: &str = "this sandbox has no network; the user can allow it with `--internet`, or \
    `internet(true)` in code";
const PROGRAM: &str = "this sandbox has the programs on the user's PATH; the user can add a \
    directory with `--read-only DIR`, or `read_only(DIR)` in code";
const REAL_PROGRAM: &str = "this virtual shell runs no real programs; the user can have those with \
    `--workspace DIR` or `--shell isolated`, or `ShellKind::Isolated` in code";
const READ_ONLY: &str = "only the workspace, /tmp and ~ can be written, and git's hooks and \
    settings cannot";

const HALF_SWITCHED: &str = "git could not change files that are read-only here, such as those \
    outside the workspace, so they do not match HEAD; go back to the commit that you were on";

/// What a shell keeps from its commands.
#[derive(Clone, Copy)]
pub(super) enum Withheld {
    Nothing,
    /// Programs and files outside the user's toolchains.
    Files,
    FilesAndNetwork,
    RealPrograms,
}

impl Withheld {
    pub(super) fn hint(self, script: &str, output: &CommandOutput) -> Option<String> {
        // A command that worked may just have printed a file with such words.
        let may_have_failed = output.exit_code != 0 || script.contains("2>&1");
        let streams = [output.stderr.as_str(), if may_have_failed { &output.stdout } else { "" }];
        let says = |words: &str| streams.iter().any(|stream| stream.contains(words));
        let lacks_program = output.exit_code == 127
            || streams.iter().flat_map(|stream| stream.lines()).any(|line| {
                line.contains("sh: ") && NO_PROGRAM.iter().any(|end| line.ends_with(end))
            });
        let hint = match self {
            Self::Nothing => return None,
            Self::RealPrograms => lacks_program.then_some(REAL_PROGRAM)?,
            Self::FilesAndNetwork if NO_NETWORK.iter().any(|words| says(words)) => NETWORK,
            _ if lacks_program => PROGRAM,
            _ if says("unable to unlink") && says("Read-only file system") => HALF_SWITCHED,
            _ => (says("Read-only file system") || says("could not write config file"))
                .then_some(READ_ONLY)?,
        };
        Some(hint.to_owned())
    }
}
