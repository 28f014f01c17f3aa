//! Git's settings, as git itself reads them.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::git;
use crate::sandbox::providers::machine::{programs, without_password};

/// Settings that neither name a program nor hold a secret. `*` stands for any name.
const HARMLESS: &[&str] = &[
    "author.*",
    "branch.*.description",
    "branch.*.merge",
    "branch.*.pushremote",
    "branch.*.vscode-merge-base",
    "branch.*.rebase",
    "branch.*.remote",
    "branch.sort",
    "committer.*",
    "core.abbrev",
    "core.autocrlf",
    "core.commentchar",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.quotepath",
    "core.safecrlf",
    "core.symlinks",
    "core.whitespace",
    "diff.algorithm",
    "diff.renames",
    "init.defaultbranch",
    "merge.conflictstyle",
    "merge.ff",
    "pull.ff",
    "pull.rebase",
    "push.default",
    "rebase.autosquash",
    "rebase.autostash",
    "rebase.updaterefs",
    "user.email",
    "user.name",
];

/// What else `git init` and `git clone` write, and people set in one repository.
const OF_A_REPOSITORY: &[&str] = &[
    "commit.gpgsign",
    "core.bare",
    "core.logallrefupdates",
    "core.repositoryformatversion",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "extensions.*",
    "gc.auto",
    "index.sparse",
    "lfs.repositoryformatversion",
    "remote.*.fetch",
    "remote.*.mirror",
    "remote.*.partialclonefilter",
    "remote.*.promisor",
    "remote.*.pushurl",
    "remote.*.tagopt",
    "remote.*.url",
    "submodule.*.active",
    "submodule.*.url",
    "submodule.active",
];

/// The user's programs for Git LFS, without which large files would be committed as they are.
const LFS: &str = "filter.lfs.*";

/// Keeps git from writing what is read-only, and from work in the background that would be killed.
const IN_A_SANDBOX: &[(&str, &str)] = &[
    ("branch.autosetupmerge", "false"),
    ("gc.auto", "0"),
    ("gc.reflogexpire", "never"),
    ("gc.reflogexpireunreachable", "never"),
    ("gc.worktreepruneexpire", "never"),
    ("gc.writecommitgraph", "false"),
    ("maintenance.auto", "false"),
    ("repack.updateserverinfo", "false"),
    ("safe.directory", "*"),
];

/// Settings in the order in which git reads them.
#[derive(Default)]
pub(crate) struct Settings(Vec<Setting>);

struct Setting {
    is_the_users: bool,
    file: PathBuf,
    key: String,
    value: String,
}

impl Settings {
    /// The system's, the user's and those of the repository in `git_dir`. None without `git`.
    pub(crate) fn read(workspace: &Path, git_dir: Option<&Path>) -> Self {
        let listed = git(workspace).and_then(|mut git| {
            git.args(git_dir.into_iter().flat_map(|it| [Path::new("--git-dir"), it]));
            Self::listed_by(git.arg("config"))
        });
        listed.unwrap_or_default()
    }

    /// The settings in one file, without those that it includes.
    pub(crate) fn of_file(workspace: &Path, file: &Path) -> Option<Self> {
        Self::in_input(workspace, File::open(Some(file).filter(|it| it.is_file())?).ok()?)
    }

    pub(super) fn in_text(workspace: &Path, text: &str) -> Option<Self> {
        let (reader, mut writer) = std::io::pipe().ok()?;
        std::thread::scope(|scope| {
            scope.spawn(move || writer.write_all(text.as_bytes()));
            Self::in_input(workspace, reader)
        })
    }

    pub(super) fn in_input(workspace: &Path, input: impl Into<Stdio>) -> Option<Self> {
        Self::listed_by(git(workspace)?.stdin(input).args(["config", "--no-includes", "--file=-"]))
    }

    fn listed_by(git: &mut std::process::Command) -> Option<Self> {
        let output = git.args(["--list", "--show-scope", "--show-origin", "-z"]).output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let fields = Vec::from_iter(text.split('\0'));
        let settings = fields.as_chunks().0.iter().map(|[scope, origin, setting]| {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            Setting {
                is_the_users: !matches!(*scope, "local" | "worktree"),
                file: origin.strip_prefix("file:").unwrap_or_default().into(),
                key: key.to_owned(),
                value: value.to_owned(),
            }
        });
        output.status.success().then(|| Self(settings.collect()))
    }

    pub(super) fn last(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|it| it.key == key).map(|it| it.value.as_str())
    }

    /// The directory that `core.hooksPath` names, for a working tree at `top`.
    pub(super) fn hooks(&self, top: &Path) -> Option<PathBuf> {
        Some(top.join(expanded(self.last("core.hookspath")?)))
    }

    /// The files that settings are included from, whether they exist or not.
    pub(super) fn includes(&self) -> impl Iterator<Item = PathBuf> {
        let includes =
            self.0.iter().filter(|it| it.is_one_of(&["include.path", "includeif.*.path"]));
        includes.filter_map(|it| Some(it.file.parent()?.join(expanded(&it.value))))
    }

    /// The user's own list of files to ignore, and of attributes, each with its setting.
    pub(crate) fn users_lists(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let lists =
            [("core.excludesfile", "git/ignore"), ("core.attributesfile", "git/attributes")];
        lists.into_iter().filter_map(|(key, usual)| {
            let named = self.0.iter().rfind(|it| it.is_the_users && it.key == key);
            let base = || programs::path_in("XDG_CONFIG_HOME").or(Some(expanded("~/.config")));
            let path = named.map(|it| expanded(&it.value)).or_else(|| Some(base()?.join(usual)))?;
            Some((key, path)).filter(|(_, path)| path.is_absolute() && path.is_file())
        })
    }

    /// A file with the user's name and habits, and without secrets, for a sandbox's git.
    pub(crate) fn for_sandbox(&self) -> String {
        let passed = self.0.iter().filter(|it| {
            it.is_the_users
                && (it.is_one_of(HARMLESS) || it.is_one_of(&[LFS]) || it.is_plain_alias())
        });
        let mut text: String = passed.map(|it| entry(&it.key, &it.value)).collect();
        text.extend(self.users_lists().map(|(key, path)| entry(key, &path.to_string_lossy())));
        text.extend(IN_A_SANDBOX.iter().map(|(key, value)| entry(key, value)));
        text
    }

    /// A repository's file without its passwords and tokens, if it has any.
    pub(crate) fn without_tokens(&self) -> Option<String> {
        let is_secret = |it: &&Setting| it.is_one_of(&["credential.*", "http.*", "url.*"]);
        let has_any =
            self.0.iter().any(|it| is_secret(&it) || without_password(&it.value) != it.value);
        let kept = self.0.iter().filter(|it| !is_secret(it));
        has_any.then(|| kept.map(|it| entry(&it.key, &without_password(&it.value))).collect())
    }

    /// A repository's file with only what starts no program or is among the `earlier` settings, and
    /// the keys that were left out.
    pub(super) fn without_programs(
        &self,
        is_submodule: bool,
        earlier: &Self,
    ) -> (String, Vec<&str>) {
        let (kept, dropped): (Vec<_>, Vec<_>) = self.0.iter().partition(|it| {
            it.is_one_of(HARMLESS)
                || it.is_one_of(OF_A_REPOSITORY)
                || earlier.0.iter().any(|old| old.key == it.key && old.value == it.value)
                || is_submodule && it.key == "core.worktree" && it.value.starts_with("../")
        });
        let text = kept.iter().map(|it| entry(&it.key, &it.value)).collect();
        (text, dropped.iter().map(|it| it.key.as_str()).collect())
    }
}

impl Setting {
    fn is_one_of(&self, patterns: &[&str]) -> bool {
        patterns.iter().any(|pattern| match pattern.split_once('*') {
            Some((start, end)) => self.key.strip_prefix(start).is_some_and(|it| it.ends_with(end)),
            None => self.key == *pattern,
        })
    }

    /// One that is only a subcommand with its flags has no room for a token.
    fn is_plain_alias(&self) -> bool {
        self.key.starts_with("alias.") && !self.value.contains(['!', '=', '@', ':'])
    }
}

fn expanded(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .and_then(|rest| Some(programs::home()?.join(rest)))
        .unwrap_or(path.into())
}

/// One setting with a section of its own.
fn entry(key: &str, value: &str) -> String {
    let quoted = |text: &str| text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let section = match section.split_once('.') {
        Some((section, part)) => format!("{section} \"{}\"", quoted(part)),
        None => section.to_owned(),
    };
    format!("[{section}]\n\t{name} = \"{}\"\n", quoted(value))
}
