//! The sandbox providers.

/// Runs each `async fn(ShellKind)` as one test for each of the listed shells.
macro_rules! with_shells {
    ($shells:tt: $($test:ident),+ $(,)?) => { $(with_shells!(@module $test $shells);)+ };
    (@module $test:ident [$($shell:ident),+]) => {
        mod $test { $(with_shells!(@test $test $shell);)+ }
    };
    (@test $test:ident Virtual) => { with_shells!(@fn $test virtual_shell Virtual); };
    (@test $test:ident Host) => { with_shells!(@fn $test host_shell Host); };
    (@test $test:ident Isolated) => {
        with_shells!(@fn $test isolated_shell Isolated #[ignore = "needs bubblewrap"]);
    };
    (@fn $test:ident $name:ident $shell:ident $(#[$attribute:meta])?) => {
        #[tokio::test]
        $(#[$attribute])?
        async fn $name() {
            super::$test(zeitlich::sandbox::ShellKind::$shell).await;
        }
    };
}

mod broken;
mod child;
mod conformance;
mod containment;
mod crashes;
mod fake;
mod git;
mod isolation;
pub mod jobs;
mod local;
mod manager;
mod paths;
mod power_cuts;
mod shells;
mod snapshots;
mod toolchains;
mod tree;
mod virtual_shell;
mod workspace;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use zeitlich::sandbox::{
    Local, Sandbox, SandboxOptions, SandboxProvider, SandboxRequest, ShellKind, Workspace,
};

fn request() -> SandboxRequest {
    SandboxRequest::new(SandboxOptions::new())
}

async fn create(provider: &impl SandboxProvider) -> Sandbox {
    provider.create(&request()).await.unwrap()
}

fn temporary() -> TempDir {
    tempfile::tempdir().unwrap()
}

fn local() -> (TempDir, Local) {
    let root = temporary();
    let local = Local::new(root.path());
    (root, local)
}

async fn workspace(directory: impl AsRef<Path>, shell: ShellKind) -> Sandbox {
    create(&Workspace::new(directory.as_ref()).shell(shell)).await
}

/// The output of a script that must succeed.
async fn stdout(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.shell().unwrap().exec(script).await.unwrap();
    assert_eq!(output.exit_code, 0, "{script}: {output:?}");
    output.stdout
}

/// The output of a script that must succeed outside any sandbox, without the user's git settings.
fn on_host(directory: &Path, script: &str) -> String {
    let mut bash = std::process::Command::new("bash");
    bash.args(["-ec", script]).current_dir(directory).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = bash.output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Everything below a directory, by relative path. No link is followed.
fn walk(root: &Path) -> BTreeMap<PathBuf, fs::Metadata> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
            let metadata = entry.metadata().unwrap();
            pending.extend(metadata.is_dir().then(|| entry.path()));
            found.insert(entry.path().strip_prefix(root).unwrap().to_owned(), metadata);
        }
    }
    found
}

/// The mode of everything below a directory, with a file's bytes or a link's target.
fn contents(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let describe = |(path, metadata): (PathBuf, fs::Metadata)| {
        let bytes = match fs::read_link(root.join(&path)) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) if metadata.is_file() => fs::read(root.join(&path)).unwrap(),
            Err(_) => Vec::new(),
        };
        (path, (metadata.mode(), bytes))
    };
    walk(root).into_iter().map(describe).collect()
}

/// Asserts that a `Local`'s root holds only its empty top-level folders.
fn assert_nothing_left(root: &Path) {
    let left = walk(root).into_iter().filter(|(path, it)| !it.is_dir() || path.iter().count() > 1);
    assert_eq!(left.map(|(path, _)| path).collect::<Vec<_>>(), [] as [PathBuf; 0]);
}
