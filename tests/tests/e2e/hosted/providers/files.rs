//! File operations and searches. The conformance suite has more.

use std::io::ErrorKind;

use serde_json::{Value, json};
use zeitlich::sandbox::{E2b, Files, Local, Sandbox, SandboxProvider, ShellKind};
use zeitlich::tool::builtin::{Glob, Grep};
use zeitlich::tool::{CallContext, Tool};

use super::stdout;
use crate::hosted::{Hosted, request};

on!(all: searches_take_few_requests, large_binary_files_survive);

/// 600 files in 44 directories, three levels deep, and 500 that are ignored.
const PROJECT: &str = "
    mkdir -p src/{a..d}/{0..9} ignored
    for file in src/{a..d}/{0..9}/{1..15}.rs; do echo \"// $file\" >$file; done
    touch ignored/{1..500}.rs
    echo ignored >.gitignore; echo 15.rs >src/a/.ignore; ln -s a/0/1.rs src/link.rs
    echo needle >>src/d/9/9.rs";

async fn call(sandbox: &Sandbox, tool: impl Tool, with: Value) -> String {
    let context = CallContext::detached().with_sandbox(sandbox.clone());
    tool.call(with.as_object().unwrap().clone().into(), &context).await.unwrap().to_text()
}

async fn searches_take_few_requests<P: Hosted>() {
    let (cloud, _, sandbox) = P::with_sandbox().await;
    stdout(&sandbox, PROJECT).await;
    let before = cloud.count(P::COMMAND);
    let found = call(&sandbox, Glob {}, json!({"pattern": "**/*.rs"})).await;
    assert_eq!((found.lines().count(), found.lines().last()), (591, Some("src/link.rs")));
    // The root, four levels, the ignore files of two, and the link.
    assert_eq!(cloud.count(P::COMMAND) - before, 8);

    let found = call(&sandbox, Grep {}, json!({"pattern": "needle"})).await;
    assert_eq!(found.trim_end(), "src/d/9/9.rs:2:needle");
    // A runtime's paths name its session, so there one list of them is long enough to be uploaded.
    let upload = if P::WORKSPACE.contains("SESSION") { 3 } else { 0 };
    assert_eq!(cloud.count(P::COMMAND) - before, 8 + 8 + 3 + upload);
}

async fn large_binary_files_survive<P: Hosted>() {
    let (_cloud, _, sandbox) = P::with_sandbox().await;
    let (mut files, mut random) = (sandbox.files().unwrap(), fastrand::Rng::with_seed(1));
    // Around what travels within one piece and within a reply.
    for size in [1, 7, 8, (45 << 10) + 1, 90 << 10, 196_605, 196_606, 196_608] {
        let bytes = Vec::from_iter((0..size).map(|_| random.u8(..)));
        files.write("-a 'b' $(c)\n", &bytes).await.unwrap();
        assert!(files.read("-a 'b' $(c)\n").await.unwrap() == bytes, "{size} bytes");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_would_hang_or_destroy_is_refused() {
    let (cloud, _, sandbox) = E2b::with_sandbox().await;
    let mut files = sandbox.files().unwrap();
    stdout(&sandbox, "mkfifo pipe; truncate -s 65M huge; mkdir d; touch d/f; ln -s d link").await;
    assert!(files.read("pipe").await.is_err() && files.write("pipe", "").await.is_err());
    assert_eq!(files.read("huge").await.unwrap_err().kind(), ErrorKind::FileTooLarge);
    for path in ["", ".", "d/..", "/", "/home/user/", "a\0"] {
        assert!(files.remove(path).await.is_err(), "{path:?}");
    }
    files.remove("link/").await.unwrap();
    assert!(files.exists("d/f").await.unwrap());
    let before = cloud.count("");
    let error = files.write("huge", vec![0; (64 << 20) + 1]).await.unwrap_err();
    assert_eq!((error.kind(), cloud.count("")), (ErrorKind::FileTooLarge, before));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn any_operations_end_as_on_a_local_disk() {
    async fn apply(files: &mut Files, operation: u8, a: &str, b: &str) -> Option<Vec<u8>> {
        let nothing = |()| Vec::new();
        let result = match operation {
            0 | 1 => files.write(a, b).await.map(nothing),
            2 => files.append(a, b).await.map(nothing),
            3 => files.create_dir(a).await.map(nothing),
            4 => files.remove(a).await.map(nothing),
            5 => files.copy(a, b).await.map(nothing),
            6 => files.rename(a, b).await.map(nothing),
            _ => files.read(a).await,
        };
        result.ok()
    }
    let ((_cloud, _, hosted), root) = (E2b::with_sandbox().await, tempfile::tempdir().unwrap());
    let local = Local::new(root.path()).shell(ShellKind::Host).create(&request()).await.unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    let paths = ["-a", "b c", "-a/$(d)", "-a/'\n", "b c/-a", "-a/$(d)/*"];
    for step in 0..60 {
        let (operation, a, b) =
            (random.u8(..8), paths[random.usize(..6)], paths[random.usize(..6)]);
        let found = apply(&mut hosted.files().unwrap(), operation, a, b).await;
        let expected = apply(&mut local.files().unwrap(), operation, a, b).await;
        assert_eq!(found, expected, "step {step}: {operation} on {a:?} and {b:?}");
    }
    let all = "find . -printf '%p %y\\0' | LC_ALL=C sort -z; grep -r '' . | LC_ALL=C sort";
    assert_eq!(stdout(&hosted, all).await, stdout(&local, all).await);
}
