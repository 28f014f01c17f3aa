//! What a tool of one's own can do with `Files`.

use std::io::ErrorKind;

use zeitlich::prelude::*;
use zeitlich::sandbox::{FileEntry, FileKind, VirtualFiles};

use super::storage::Storage;

async fn open(provider: impl SandboxProvider) -> Files {
    provider.create(&SandboxRequest::new(SandboxOptions::new())).await.unwrap().files().unwrap()
}

async fn with(paths: &[&str]) -> (Storage, Files) {
    let storage = Storage::default();
    for (number, path) in paths.iter().enumerate() {
        storage.put("", path, number.to_string());
    }
    (storage.clone(), open(VirtualFiles::new(storage)).await)
}

/// Every file as `path=text`, and every directory that holds nothing.
async fn walk(files: &Files) -> (Vec<String>, Vec<String>) {
    let (mut found, mut empty, mut pending) = (Vec::new(), Vec::new(), vec![String::new()]);
    while let Some(directory) = pending.pop() {
        let entries = files.list(&directory).await.unwrap();
        assert!(entries.is_sorted_by(|a, b| a.name < b.name));
        if entries.is_empty() && !directory.is_empty() {
            empty.push(directory.clone());
        }
        for entry in entries {
            let path = format!("{directory}{}", entry.name);
            if entry.metadata.kind == FileKind::Directory {
                pending.push(path + "/");
            } else {
                let text = files.read_to_string(&path).await.unwrap();
                assert_eq!(entry.metadata.size, text.len() as u64);
                found.push(format!("{path}={text}"));
            }
        }
    }
    found.sort();
    (found, empty)
}

#[tokio::test]
async fn nothing_is_lost_to_a_move_onto_or_into_itself() {
    let (storage, mut files) = with(&["a/file"]).await;
    for (from, to) in [("a/file", "a/file"), ("a/file", "/a/../a/file"), ("a", "./a/"), ("/", "")] {
        files.rename(from, to).await.unwrap();
        assert_eq!(files.copy(from, to).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    for (from, to) in [("a", "a/b/c"), ("/", "b"), ("a/file", "a"), ("a/file", "a/file/x")] {
        assert_eq!(files.copy(from, to).await.unwrap_err().kind(), ErrorKind::InvalidInput);
        assert_eq!(files.rename(from, to).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert_eq!(files.remove("/").await.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(storage.table().log, ["list"]);
}

#[tokio::test]
async fn a_move_that_fails_halfway_loses_nothing() {
    let (storage, mut files) = with(&["a/x", "a/y"]).await;
    storage.table().failing = "create b/y";
    files.rename("a", "b").await.unwrap_err();
    assert_eq!(storage.of(""), ["a/x=0", "a/y=1"]);

    storage.table().failing = "delete a/y";
    let error = files.rename("a", "b").await.unwrap_err().to_string();
    assert!(error.ends_with("is down; `b` is whole, but `a` is still there"), "{error}");
    assert_eq!(storage.of(""), ["a/y=1", "b/x=0", "b/y=1"]);
}

#[tokio::test]
async fn an_inline_file_stops_a_change_before_it_starts_and_can_be_copied() {
    let (storage, mut files) = with(&["a/first", "b/first", "b/rules"]).await;
    storage.table().inline.push(FileEntry::inline("a/rules", "fixed"));
    let (removed, moved) = (files.remove("a").await, files.rename("a", "c").await);
    for refused in [removed, moved, files.copy("b", "a").await, files.append("a/rules", "").await] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::PermissionDenied);
    }
    assert_eq!(storage.table().log, ["list"]);
    files.copy("a/rules", "mine").await.unwrap();
    files.append("mine", " no more").await.unwrap();
    assert_eq!(storage.of("")[3], "mine=fixed no more");
}

#[tokio::test]
async fn entries_that_cannot_have_their_paths_get_others_that_last() {
    let (storage, mut files) = with(&["a", "a/b.md", "/a/b.md", "../c", "", "/d//e"]).await;
    let found = walk(&files).await.0;
    let unmarked = |file: &String| match file.split_once('~') {
        Some((stem, rest)) => format!("{stem}~{}", &rest[4..]),
        None => file.clone(),
    };
    let shapes = Vec::from_iter(found.iter().map(unmarked));
    assert_eq!(shapes, ["a/b.md=1", "a/b~.md=2", "a~=0", "c~=3", "d/e=5", "~=4"]);

    files.remove("d").await.unwrap();
    let mut files = open(VirtualFiles::new(storage.clone())).await;
    files.write(found[1].trim_end_matches("=2"), "new").await.unwrap();
    assert_eq!(storage.of(""), ["../c=3", "/a/b.md=new", "=4", "a/b.md=1", "a=0"]);
}

#[tokio::test]
async fn random_changes_end_as_they_do_in_a_sandbox() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let ((storage, ours), theirs) = (with(&[]).await, open(InMemory::new()).await);
        let mut both = [ours, theirs];
        for step in 0..60 {
            let [from, to] = [(); 2].map(|()| {
                let names = (0..random.usize(1..4)).map(|_| ["a", "a.b", "a0"][random.usize(..3)]);
                names.collect::<Vec<_>>().join("/")
            });
            let operation = random.usize(..6);
            let mut worked = Vec::new();
            for files in &mut both {
                let done = match operation {
                    0 | 1 => files.write(&to, step.to_string()).await,
                    2 => files.append(&to, "+").await,
                    3 => files.remove(&to).await,
                    4 => files.rename(&from, &to).await,
                    // A sandbox may stop halfway through a copy onto something.
                    _ if files.exists(&to).await.unwrap() => Ok(()),
                    _ => files.copy(&from, &to).await,
                };
                worked.push(done.is_ok());
            }
            while let Some(empty) = walk(&both[1]).await.1.pop() {
                both[1].remove(&empty).await.unwrap();
            }
            let what = format!("seed {seed}: {operation} from {from} to {to}");
            assert_eq!(worked[0], worked[1], "{what}");
            assert_eq!(walk(&both[0]).await, walk(&both[1]).await, "{what}");
            assert_eq!(walk(&both[0]).await.0, storage.of(""), "{what}");
        }
    }
}

#[tokio::test]
async fn a_search_of_too_many_files_is_refused() {
    use zeitlich::tool::Tool;

    let storage = Storage::default();
    for number in 0..100_001 {
        storage.put("", &number.to_string(), "");
    }
    let request = SandboxRequest::new(SandboxOptions::new());
    let sandbox = VirtualFiles::new(storage).create(&request).await.unwrap();
    let with = serde_json::Map::from_iter([("pattern".to_owned(), "*".into())]);
    let error = Glob {}.call(with.into(), &CallContext::detached().with_sandbox(sandbox)).await;
    assert!(error.unwrap_err().to_string().contains("more than 100000 files"));
}
