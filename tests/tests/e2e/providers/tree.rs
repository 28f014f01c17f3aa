//! Drawing a directory.

use zeitlich::sandbox::{InMemory, Local, Sandbox, SandboxManager, SandboxOptions};

fn files(paths: impl IntoIterator<Item = impl Into<String>>) -> SandboxOptions {
    paths.into_iter().fold(SandboxOptions::new(), |options, path| options.file(path, ""))
}

async fn in_memory(options: SandboxOptions) -> Sandbox {
    SandboxManager::new(InMemory::new()).create(options).await.unwrap().unwrap()
}

#[tokio::test]
async fn directories_come_first_and_links_are_not_followed() {
    let options = files(["B.txt", "a\nb", "src/main.rs", "src/deep/er.rs", ".git/HEAD", "z/y"]);
    let root = tempfile::tempdir().unwrap();
    let local = SandboxManager::new(Local::new(root.path()));
    let on_disk = local.create(options.clone()).await.unwrap().unwrap();
    for sandbox in [in_memory(options).await, on_disk] {
        assert_eq!(sandbox.shell().unwrap().exec("ln -s src link").await.unwrap().stderr, "");
        let files = sandbox.files().unwrap();
        let expected = "./\n├── .git/\n├── src/\n│   ├── deep/\n│   └── main.rs\n├── z/\n\
            │   └── y\n├── a\u{fffd}b\n├── B.txt\n└── link@";
        assert_eq!(files.tree(".", 2).await.unwrap(), expected);
        assert_eq!(files.tree("src/", 1).await.unwrap(), "src/\n├── deep/\n└── main.rs");
        assert!(files.tree("missing", 1).await.is_err());
    }
}

#[tokio::test]
async fn a_large_directory_is_cut_and_hides_none_of_its_siblings() {
    let paths = (0..7 * 120).map(|it| format!("{}/{:03}", it / 120, it % 120));
    let sandbox = in_memory(files(paths.chain(["last".to_owned()]))).await;
    let tree = sandbox.files().unwrap().tree("", usize::MAX).await.unwrap();
    assert_eq!(tree.matches("└── … 20 more").count(), 4);
    assert!(tree.ends_with("091\n│   └── … 28 more\n├── 5/ …\n├── 6/ …\n└── last"), "{tree}");
    assert_eq!(tree.lines().filter(|line| !line.ends_with("more")).count(), 1 + 500);
}
