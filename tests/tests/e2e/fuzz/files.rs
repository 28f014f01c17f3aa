//! Paths, patterns and edits.

use serde_json::{Value, json};
use zeitlich::prelude::*;
use zeitlich::sandbox::{FileKind, VirtualFiles};
use zeitlich::tool::Tool;
use zeitlich_tests::Fuzzer;

use crate::virtual_files::storage::Storage;

const FILES: [&str; 4] = ["a.rs", "src/b.rs", "src/deep/é.ts", "src/deep/[id].tsx"];

async fn project(provider: impl SandboxProvider) -> Sandbox {
    let sandbox = provider.create(&SandboxRequest::new(SandboxOptions::new())).await.unwrap();
    for path in FILES {
        sandbox.files().unwrap().write(path, "fn one() {}\r\n\tlet é = 2;\n").await.unwrap();
    }
    sandbox
}

/// The tool's text, unless it refuses. A panic on a tool's own thread shows as an error.
async fn call(sandbox: &Sandbox, tool: impl Tool, with: Value) -> Option<String> {
    let context = CallContext::detached().with_sandbox(sandbox.clone());
    match tool.call(with.as_object().unwrap().clone().into(), &context).await {
        Ok(output) => return Some(output.to_text()),
        Err(error) => assert!(!error.to_string().contains("unexpectedly"), "{with}"),
    }
    None
}

async fn assert_only_plain_names(files: &Files) {
    let mut pending = vec![String::new()];
    while let Some(prefix) = pending.pop() {
        for entry in files.list(&format!("{prefix}.")).await.unwrap() {
            let name = entry.name;
            assert!(!matches!(&*name, "" | "." | "..") && !name.contains(['/', '\0']), "{name:?}");
            if entry.metadata.kind == FileKind::Directory && prefix.len() < 100 {
                pending.push(format!("{prefix}{name}/"));
            }
        }
    }
}

/// A disk resolves paths with the same code as the memory does.
#[tokio::test]
async fn a_path_names_one_place_or_is_refused() {
    let mut written = 0;
    for mut fuzzer in Fuzzer::rounds(200) {
        let sandbox = match fuzzer.bool() {
            true => project(InMemory::new()).await,
            false => project(VirtualFiles::new(Storage::default())).await,
        };
        let mut files = sandbox.files().unwrap();
        let absolute = format!("{}/src/b.rs", files.workspace());
        let valid = ["src/deep/é.ts", "./src/../a.rs", "src/deep", &absolute];
        let [from, to] = [(); 2].map(|()| {
            let path = *fuzzer.pick(&valid);
            fuzzer.text(path)
        });
        if files.write(&from, "text").await.is_ok() {
            assert_eq!(files.read(&from).await.unwrap(), b"text", "{from:?}");
            let moved = match fuzzer.bool() {
                true => files.rename(&from, &to).await,
                false => files.copy(&from, &to).await,
            };
            let place = if moved.is_ok() { &to } else { &from };
            assert_eq!(files.read(place).await.unwrap(), b"text", "{from:?} {to:?}");
            written += 1;
        }
        call(&sandbox, Glob {}, json!({"pattern": "*", "root": to})).await;
        if files.remove(&to).await.is_ok() {
            assert!(!files.exists(&to).await.unwrap(), "{to:?}");
        }
        assert_only_plain_names(&files).await;
    }
    assert!(written > 50, "{written}");
}

#[tokio::test]
async fn a_search_finds_only_files_that_exist_whatever_its_patterns() {
    let (sandbox, mut found) = (project(InMemory::new()).await, 0);
    for mut fuzzer in Fuzzer::rounds(200) {
        let rules = fuzzer.bytes("# built\n/target/\n*.{o,ts}\n!src/**/é.ts\n\\#a\n[x-z]?\n");
        sandbox.files().unwrap().write(".gitignore", rules).await.unwrap();
        let glob = *fuzzer.pick(&["src/**/*.{rs,ts,tsx}", "**/*", r"./src/[a-e]*/\[id\].ts?"]);
        let glob = fuzzer.text(glob);
        let listed = call(&sandbox, Glob {}, json!({"pattern": glob})).await.unwrap_or_default();
        for path in listed.lines().filter(|line| !line.starts_with('[')) {
            assert!(FILES.contains(&path) || path == ".gitignore", "{glob:?}: {listed}");
            found += 1;
        }
        let pattern = fuzzer.text(r"^(fn|\s+let) [a-zé]{1,9}|2;$");
        let glob = fuzzer.bool().then_some(glob);
        call(&sandbox, Grep {}, json!({"pattern": pattern, "glob": glob, "context": 1})).await;
    }
    assert!(found > 10, "{found}");
}

#[tokio::test]
async fn an_edit_is_made_whole_or_not_at_all() {
    let (sandbox, mut made) = (project(InMemory::new()).await, 0);
    let mut files = sandbox.files().unwrap();
    for mut fuzzer in Fuzzer::rounds(1000) {
        let valid = *fuzzer.pick(&["a\r\nbé\r\n\r\na\nb\r", "fn é() {\n\taa\n\taa\n}\n"]);
        let before = fuzzer.bytes(valid);
        let start = fuzzer.usize(..=before.len());
        let old = &before[start..fuzzer.usize(start..=before.len())];
        let old = String::from_utf8_lossy(old).into_owned();
        let (new, all) = (fuzzer.text(&old), fuzzer.bool());
        files.write("f", &before).await.unwrap();

        let edit = json!({"path": "f", "old_string": old, "new_string": new, "replace_all": all});
        let report = call(&sandbox, FileEdit {}, edit.clone()).await;

        let after = files.read("f").await.unwrap();
        assert_eq!(report.is_none(), after == before, "{edit}");
        if let (Some(_), Ok(before)) = (report, str::from_utf8(&before))
            && !(before.contains('\r') || new.contains('\r'))
        {
            assert_eq!(after, before.replace(&old, &new).as_bytes(), "{edit}");
            made += 1;
        }
    }
    assert!(made > 100, "{made}");
}
