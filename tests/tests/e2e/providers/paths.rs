//! Paths mean the same on every disk, and to the file operations as to commands.

use std::io::{self, ErrorKind};

use zeitlich::sandbox::{FileKind, Files, InMemory, Sandbox, ShellKind};

use super::{create, local, stdout, temporary, workspace};

with_shells!([Virtual, Isolated, Host]: commands_on_disk_lose_nothing_to_a_move_onto_itself);

async fn lose_nothing_to_a_move_onto_itself(sandbox: Sandbox) {
    stdout(&sandbox, "mkdir d; echo kept > d/a; ln -s d alias").await;
    let mut files = sandbox.files().unwrap();
    files.rename("d/a", "alias/a").await.unwrap();
    files.copy("d/a", "alias/a").await.unwrap_err();
    files.copy("d", "alias/inner").await.unwrap_err();
    files.rename("d", "alias/inner").await.unwrap_err();
    let scripts = [
        "mv d/a d/a",
        "mv d/a alias/a",
        "cp d/a alias/a",
        "mv d d",
        "mv d alias/b",
        "cp -r d d/b",
        "cp -r d alias/c",
    ];
    for script in scripts {
        let output = sandbox.shell().unwrap().exec(script).await.unwrap();
        assert!(!output.timed_out, "{script}");
        assert_eq!(files.read("d/a").await.unwrap(), b"kept\n", "{script}");
        let tree = tree(&files).await;
        assert!(tree.len() < 20, "{script}: {} entries, {output:?}", tree.len());
    }
}

async fn commands_on_disk_lose_nothing_to_a_move_onto_itself(shell: ShellKind) {
    let directory = temporary();
    lose_nothing_to_a_move_onto_itself(workspace(&directory, shell).await).await;
}

#[tokio::test]
async fn commands_in_memory_lose_nothing_to_a_move_onto_itself() {
    lose_nothing_to_a_move_onto_itself(create(&InMemory::new()).await).await;
}

#[tokio::test]
async fn what_cannot_be_read_or_resolved_is_refused_at_once() {
    let directory = temporary();
    let sandbox = workspace(&directory, ShellKind::Host).await;
    stdout(&sandbox, "mkfifo pipe; ln -s loop loop").await;
    std::fs::File::create(directory.path().join("huge")).unwrap().set_len(1 << 32).unwrap();
    let mut files = sandbox.files().unwrap();
    for path in ["pipe", "loop", "a\0b", &"a/".repeat(3000)] {
        files.read(path).await.unwrap_err();
        files.write(path, "").await.unwrap_err();
    }
    assert_eq!(files.read("huge").await.unwrap_err().kind(), ErrorKind::FileTooLarge);
    files.remove(".").await.unwrap_err();
    assert_eq!(files.list(".").await.unwrap().len(), 3);
}

#[tokio::test]
async fn a_sandbox_in_memory_counts_content_and_paths_against_its_capacity() {
    let mut files = create(&InMemory::new()).await.files().unwrap();
    // Copies share their bytes, so this fills all but 1 MiB at little cost.
    files.write("0", vec![0; 1 << 20]).await.unwrap();
    for copy in 1..511 {
        files.copy("0", &format!("d/{copy}")).await.unwrap();
    }
    assert_eq!(files.copy("0", "more").await.unwrap_err().kind(), ErrorKind::StorageFull);
    let long = vec!["n".repeat(250); 15].join("/");
    assert_eq!(files.rename("d", &long).await.unwrap_err().kind(), ErrorKind::StorageFull);
    assert_eq!(files.list("d").await.unwrap().len(), 510);

    files.remove("d").await.unwrap();
    files.copy("0", "more").await.unwrap();
}

async fn tree(files: &Files) -> Vec<(String, FileKind, Vec<u8>)> {
    let (mut found, mut pending) = (Vec::new(), vec![".".to_owned()]);
    while let Some(directory) = pending.pop() {
        for entry in files.list(&directory).await.unwrap() {
            let (path, kind) = (format!("{directory}/{}", entry.name), entry.metadata.kind);
            pending.extend((kind == FileKind::Directory).then(|| path.clone()));
            found.push((path.clone(), kind, files.read(&path).await.unwrap_or_default()));
        }
    }
    found
}

async fn random_operation(files: &mut Files, seed: u64) -> (String, io::Result<()>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let [a, b] = [(); 2].map(|()| {
        let names =
            (0..random.usize(1..4)).map(|_| ["a", "b", "c", "link", ".."][random.usize(..5)]);
        names.collect::<Vec<_>>().join("/")
    });
    let (name, result) = match random.u8(..6) {
        0 => ("write", files.write(&a, &b).await),
        1 => ("append", files.append(&a, &b).await),
        2 => ("create_dir", files.create_dir(&a).await),
        3 => ("remove", files.remove(&a).await),
        4 => ("copy", files.copy(&a, &b).await),
        _ => ("rename", files.rename(&a, &b).await),
    };
    (format!("{name} {a} {b}"), result)
}

#[tokio::test]
async fn memory_and_disk_agree_on_random_operations() {
    let (_root, local) = local();
    for round in 0..30 {
        let sandboxes = [create(&InMemory::new()).await, create(&local).await];
        for sandbox in &sandboxes {
            stdout(sandbox, "ln -s a link").await;
        }
        let [mut memory, mut disk] = sandboxes.map(|it| it.files().unwrap());
        for seed in round * 40..(round + 1) * 40 {
            let (operation, in_memory) = random_operation(&mut memory, seed).await;
            let (_, on_disk) = random_operation(&mut disk, seed).await;
            assert_eq!(
                in_memory.is_ok(),
                on_disk.is_ok(),
                "{operation}: {in_memory:?} {on_disk:?}"
            );
        }
        assert_eq!(tree(&memory).await, tree(&disk).await, "round {round}");
    }
}
