//! The programs on the user's `PATH`, with what they need.
//!
//! Tools keep credentials beside their programs, as in `~/.cargo/credentials.toml`. So the
//! directory above a `bin` is never lent, only those of its entries that are named here.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::view::View;
use super::{cargo, inherited, system};
use crate::sandbox::providers::machine::programs::{in_home, path_in};

/// What programs need of the entries beside their `bin`, each with an entry that must be there too.
const BESIDE_BIN: &[(&str, &[&str])] = &[
    ("", &["include", "lib", "lib64", "libexec", "pyvenv.cfg"]),
    ("Cellar", &["Cellar", "opt"]),
    ("VERSION", &["VERSION", "api", "go.env", "pkg", "src"]),
    ("boot", &["boot"]),
    ("conda-meta", &["go", "ssl", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"]),
    ("release", &["jmods", "jre", "release"]),
    ("tools/image", &["tools/image", "tools/shared", "tools/user"]),
];

/// The same for the `shims` of pyenv, rbenv, asdf, mise and their like.
const BESIDE_SHIMS: &[&str] =
    &["bin", "installs", "lib", "libexec", "plugins", "pyenv.d", "rbenv.d", "version", "versions"];

/// They choose a toolchain, and hold no secret.
const VARIABLES: &[&str] = &[
    "ASDF_DATA_DIR",
    "CONDA_PREFIX",
    "GOROOT",
    "JAVA_HOME",
    "NVM_DIR",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RBENV_ROOT",
    "RBENV_VERSION",
    "RUSTFLAGS",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "VIRTUAL_ENV",
    "VOLTA_HOME",
];

/// Without a network, package managers should use what they have and not wait for one.
const OFFLINE: &[(&str, &str)] = &[
    ("CARGO_NET_OFFLINE", "true"),
    ("GOPROXY", "off"),
    // Maven would refuse what it downloaded through a mirror that it is no longer told of.
    ("MAVEN_ARGS", "--offline -Daether.enhancedLocalRepository.trackingFilename=none"),
    ("PIP_RETRIES", "0"),
    ("UV_OFFLINE", "1"),
    ("npm_config_offline", "true"),
];

/// Downloads in the home directory. With a network, programs fetch their own into the sandbox's.
const DOWNLOADS: &[&str] = &[".cache/ms-playwright", ".cache/node/corepack", ".m2/repository"];

/// Lends the toolchains, and sets `PATH`. Each `bin` of a `named` directory comes first on it.
pub(super) fn lend(view: &mut View<'_>, named: &[PathBuf], internet: bool) {
    let users = Vec::from_iter(env::var_os("PATH").iter().flat_map(env::split_paths));
    let users = users.into_iter().chain(env::split_paths(system::PATH));
    let users = Vec::from_iter(users.filter(|it| it.is_absolute()));
    let mut lender = Lender { view, searched: BTreeSet::new() };
    for directory in &users {
        lender.programs(directory);
    }
    for variable in ["GOROOT", "JAVA_HOME"] {
        if let Some(root) = path_in(variable) {
            lender.programs(&root.join("bin"));
        }
    }
    lender.pythons();

    let first = named.iter().map(|it| it.join("bin")).filter(|it| it.is_dir());
    let mut listed = BTreeSet::new();
    let path = first.chain(users).filter(|it| listed.insert(it.clone()));
    view.set("PATH", env::join_paths(path).unwrap_or_else(|_| system::PATH.into()));
    view.env.extend(inherited(VARIABLES));
    view.set("UV_LINK_MODE", "copy");
    cargo::lend(view, internet);
    if let Some(versions) = in_home(".tool-versions") {
        view.lend(&versions);
    }
    if internet {
        // Go's downloads would otherwise be directories that nobody can remove.
        view.set("GOFLAGS", "-modcacherw");
    } else {
        lend_downloads(view);
    }
}

fn lend_downloads(view: &mut View<'_>) {
    for (name, value) in OFFLINE {
        view.set(name, value);
    }
    // `uv run` would build the project again when it has moved, with tools that it must download.
    if view.workspace().is_some_and(|it| it.join(".venv").exists()) {
        view.set("UV_NO_SYNC", "1");
    }
    for path in DOWNLOADS.iter().filter_map(|it| in_home(it)) {
        view.lend(&path);
    }
    let go_path = env::var_os("GOPATH").and_then(|it| env::split_paths(&it).next());
    let go_path = go_path.filter(|it| it.is_absolute()).or_else(|| in_home("go"));
    let modules = path_in("GOMODCACHE").or_else(|| Some(go_path?.join("pkg/mod")));
    if let Some(modules) = modules.and_then(|it| view.lend(&it)) {
        view.set("GOMODCACHE", modules);
    }
}

struct Lender<'a, 'b> {
    view: &'a mut View<'b>,
    searched: BTreeSet<PathBuf>,
}

impl Lender<'_, '_> {
    /// Lends a directory of programs, what lies beside it, and what its links lead to.
    fn programs(&mut self, directory: &Path) {
        let is_the_systems = self.view.follow(directory).is_some_and(|it| it.starts_with("/usr"));
        let Some(directory) = self.view.lend(directory) else { return };
        if !self.searched.insert(directory.clone()) {
            return;
        }
        self.beside(&directory);
        // Where everything is private, that is no sign.
        let is_public = directory.metadata().is_ok_and(|found| !system::is_private(&found));
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.linked_program(&entry.path());
            } else if !is_the_systems && looks_secret(&entry, is_public) {
                self.view.hide(&entry.path());
            }
        }
    }

    fn beside(&mut self, directory: &Path) {
        let Some(above) = directory.parent() else { return };
        let mut names: Vec<&str> = Vec::new();
        if directory.ends_with("shims") {
            names.extend(BESIDE_SHIMS);
        } else if is_bin(directory) {
            let groups = BESIDE_BIN.iter().filter(|(sign, _)| above.join(sign).exists());
            names.extend(groups.flat_map(|(_, names)| *names));
            // These two have every application's data in theirs.
            let is_shared = above.ends_with(".local")
                || in_home("")
                    .is_some_and(|home| home.canonicalize().is_ok_and(|home| home == above));
            if !is_shared {
                names.push("share");
            }
            if ["boot", "release"].iter().any(|sign| above.join(sign).exists()) {
                system::lend_without_secrets(self.view, &above.join("conf"));
            }
        }
        for name in names {
            self.view.lend(&above.join(name));
        }
    }

    fn linked_program(&mut self, link: &Path) {
        let is_program = |it: fs::Metadata| it.is_file() && system::mode(&it) & 0o111 != 0;
        let Some(program) = self.view.follow(link) else { return };
        if self.view.is_lent(&program) || !program.metadata().is_ok_and(is_program) {
            return;
        }
        let packages =
            program.ancestors().filter(|ancestor| ancestor.ends_with("node_modules")).last();
        match (packages, program.parent()) {
            (Some(packages), _) => {
                self.view.lend(packages);
            }
            (None, Some(directory)) if is_bin(directory) => self.programs(directory),
            _ => {
                self.view.lend(&program);
            }
        }
    }

    /// Lends uv's Pythons, and the one that each virtual environment was made from.
    fn pythons(&mut self) {
        let data = path_in("XDG_DATA_HOME").or_else(|| in_home(".local/share"));
        let of_uv = path_in("UV_PYTHON_INSTALL_DIR").or_else(|| Some(data?.join("uv/python")));
        if let Some(of_uv) = of_uv.and_then(|it| self.view.lend(&it)) {
            self.view.set("UV_PYTHON_INSTALL_DIR", of_uv);
        }
        let own =
            self.view.workspace().into_iter().flat_map(|it| [it.join(".venv"), it.join("venv")]);
        let on_path = Vec::from_iter(env::var_os("PATH").iter().flat_map(env::split_paths));
        let active = on_path.iter().filter_map(|it| it.parent().map(Path::to_owned));
        for environment in own.chain(active).filter(|it| it.join("pyvenv.cfg").is_file()) {
            // One that is a link, as many tools make them, may lie outside the workspace.
            if let Ok(real) = environment.canonicalize() {
                self.programs(&real.join("bin"));
            }
            let python = environment.join("bin/python");
            // A command can make this lead anywhere, so it counts only if it leads to a Python.
            let Some(bin) = python.canonicalize().ok().and_then(|it| installed_python(&it)) else {
                continue;
            };
            self.programs(&bin);
            for name in ["python", "python3"] {
                if let Ok(target) = fs::read_link(python.with_file_name(name))
                    && target.is_absolute()
                {
                    self.view.follow(&target);
                }
            }
        }
    }
}

fn is_bin(directory: &Path) -> bool {
    directory.ends_with("bin") || directory.ends_with("sbin")
}

/// The directory of `program`, if that is a part of a Python with its standard library.
fn installed_python(program: &Path) -> Option<PathBuf> {
    let bin = program.parent().filter(|it| is_bin(it))?;
    let mut libraries = fs::read_dir(bin.with_file_name("lib")).ok()?.flatten();
    libraries.any(|it| it.path().join("os.py").is_file()).then(|| bin.to_owned())
}

/// Something among programs that is none itself, and is hidden or private, such as `~/bin/.env`.
fn looks_secret(entry: &fs::DirEntry, among_public: bool) -> bool {
    let name = entry.file_name();
    entry.metadata().is_ok_and(|it| {
        let is_private = among_public && system::is_private(&it);
        if it.is_dir() {
            is_private || name == ".git"
        } else {
            system::mode(&it) & 0o111 == 0
                && (is_private || name.as_encoded_bytes().starts_with(b"."))
        }
    })
}
