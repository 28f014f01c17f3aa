//! Keeps the interpreter's `cp` and `mv` from doing harm.
//!
//! They accept options that they then ignore, so that `mv -n` overwrites. And `cp` compares paths
//! as text, so that it copies a directory into itself if a link is on the way.

use std::path::Path;

use bashkit::normalize_path;

use super::files::InterpreterFiles;
use crate::sandbox::FileKind;
use crate::sandbox::providers::machine::disk::LastLink;

/// A command, with the letters and the words of the options that are safe to pass on.
pub(super) struct Allowed {
    pub(super) command: &'static str,
    short: &'static str,
    long: &'static [&'static str],
}

pub(super) const MOVES: [Allowed; 2] = [
    Allowed {
        command: "cp",
        short: "afnprRv",
        long: &["archive", "force", "help", "no-clobber", "preserve", "recursive", "verbose"],
    },
    Allowed { command: "mv", short: "fv", long: &["force", "help", "verbose"] },
];

impl Allowed {
    pub(super) fn check(
        &self,
        arguments: &[String],
        cwd: &Path,
        files: &InterpreterFiles,
    ) -> Result<(), String> {
        let mut arguments = arguments.iter();
        let mut paths = Vec::new();
        for argument in arguments.by_ref().take_while(|it| *it != "--") {
            match argument.strip_prefix('-').filter(|option| !option.is_empty()) {
                None => paths.push(argument),
                Some(option) if self.allows(option) => {}
                Some(_) => return Err(format!("'{argument}' is not supported in this shell")),
            }
        }
        paths.extend(arguments);
        let Some((to, sources)) = paths.split_last() else { return Ok(()) };
        let looping = sources.iter().find(|from| holds(files, &cwd.join(from), &cwd.join(to)));
        looping.map_or(Ok(()), |from| Err(format!("cannot put '{from}' into itself, '{to}'")))
    }

    fn allows(&self, option: &str) -> bool {
        match option.strip_prefix('-') {
            Some(word) => self.long.contains(&word),
            None => option.chars().all(|letter| self.short.contains(letter)),
        }
    }
}

fn holds(files: &InterpreterFiles, directory: &Path, path: &Path) -> bool {
    let place = |path, last| files.place(&normalize_path(path), last).ok();
    let places = place(directory, LastLink::Keep).zip(place(path, LastLink::Follow));
    places.is_some_and(|((mount, directory), (other, path))| {
        mount.point == other.point
            && path.starts_with(&directory)
            && mount.disk.stat(&directory).is_ok_and(|found| found.kind == FileKind::Directory)
    })
}
