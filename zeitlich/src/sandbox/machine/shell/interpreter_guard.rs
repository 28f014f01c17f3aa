//! Keeps the interpreter's `cp` and `mv` from doing harm.
//!
//! They accept options that they then ignore, so that `mv -n` overwrites. And `cp` compares paths
//! as text, so that it copies a directory into itself if a link is on the way.

use std::path::Path;
use std::sync::Arc;

use bashkit::{BashBuilder, Builtin, BuiltinContext, ExecResult};

use crate::sandbox::FileKind;
use crate::sandbox::machine::disk::{Last, Mount};
use crate::sandbox::script::quote;

/// Makes a shell over the same files, with the interpreter's own commands.
pub(super) type Unguarded = Arc<dyn Fn() -> BashBuilder + Send + Sync>;

/// A command, with the letters and the words of the options that are safe to pass on.
struct Allowed {
    command: &'static str,
    short: &'static str,
    long: &'static [&'static str],
}

const CP: Allowed = Allowed {
    command: "cp",
    short: "afnprRv",
    long: &["archive", "force", "help", "no-clobber", "preserve", "recursive", "verbose"],
};
const MV: Allowed = Allowed { command: "mv", short: "fv", long: &["force", "help", "verbose"] };

pub(super) fn guarded(unguarded: &Unguarded, mount: &Mount) -> BashBuilder {
    [CP, MV].into_iter().fold(unguarded(), |builder, allowed| {
        let (unguarded, mount) = (Arc::clone(unguarded), mount.clone());
        builder.builtin(allowed.command, Box::new(Guard { allowed, unguarded, mount }))
    })
}

struct Guard {
    allowed: Allowed,
    unguarded: Unguarded,
    mount: Mount,
}

impl Guard {
    fn check(&self, arguments: &[String], cwd: &Path) -> Result<(), String> {
        let (mut arguments, mut paths) = (arguments.iter(), Vec::new());
        for argument in arguments.by_ref().take_while(|it| *it != "--") {
            match argument.strip_prefix('-').filter(|option| !option.is_empty()) {
                None => paths.push(argument),
                Some(option) if self.allows(option) => {}
                Some(_) => return Err(format!("'{argument}' is not supported in this shell")),
            }
        }
        paths.extend(arguments);
        let Some((to, sources)) = paths.split_last() else { return Ok(()) };
        let looping = sources.iter().find(|from| self.holds(&cwd.join(from), &cwd.join(to)));
        looping.map_or(Ok(()), |from| Err(format!("cannot put '{from}' into itself, '{to}'")))
    }

    fn allows(&self, option: &str) -> bool {
        match option.strip_prefix('-') {
            Some(word) => self.allowed.long.contains(&word),
            None => option.chars().all(|letter| self.allowed.short.contains(letter)),
        }
    }

    fn holds(&self, directory: &Path, path: &Path) -> bool {
        let Self { mount, .. } = self;
        let places = mount.resolve(directory, Last::Keep).ok();
        places.zip(mount.resolve(path, Last::Follow).ok()).is_some_and(|(directory, path)| {
            path.starts_with(&directory)
                && mount.disk.stat(&directory).is_ok_and(|it| it.kind == FileKind::Directory)
        })
    }
}

#[async_trait::async_trait]
impl Builtin for Guard {
    async fn execute(&self, call: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let command = self.allowed.command;
        if let Err(refusal) = self.check(call.args, call.cwd) {
            return Ok(ExecResult::err(format!("{command}: {refusal}\n"), 1));
        }
        let script = call.args.iter().fold(command.to_owned(), |line, it| line + " " + &quote(it));
        (self.unguarded)().cwd(call.cwd.clone()).build().exec(&script).await
    }
}
