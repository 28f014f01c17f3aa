use zeitlich::sandbox::{InMemory, Local, ShellKind, Workspace};
use zeitlich::testing::conformance::ProviderSuite;

use super::fake::{Bare, Full, Sleepy};
use super::{assert_nothing_left, temporary, walk};

with_shells!([Virtual, Isolated, Host]: local_conforms, workspace_conforms);

async fn local_conforms(shell: ShellKind) {
    let root = temporary();
    let passed = ProviderSuite::new(|| Local::new(root.path()).shell(shell)).run().await.unwrap();
    assert_eq!(passed.len(), 40);
    assert_nothing_left(root.path());
}

async fn workspace_conforms(shell: ShellKind) {
    let directory = temporary();
    let suite = ProviderSuite::new(|| Workspace::new(directory.path()).shell(shell)).lent();
    assert_eq!(suite.run().await.unwrap().len(), 27);
    assert!(walk(directory.path()).is_empty());
}

#[tokio::test]
async fn in_memory_conforms() {
    assert_eq!(ProviderSuite::new(InMemory::new).run().await.unwrap().len(), 33);
}

#[tokio::test]
async fn the_fakes_conform_in_what_they_declare() {
    let full = Full::new();
    let suites = (
        ProviderSuite::new(Bare::new),
        ProviderSuite::new(Sleepy::new),
        ProviderSuite::new(|| full.clone()),
    );
    let passed = tokio::try_join!(suites.0.run(), suites.1.run(), suites.2.run()).unwrap();
    assert_eq!([passed.0.len(), passed.1.len(), passed.2.len()], [22, 24, 34]);
    assert_eq!((full.sandboxes(), full.snapshots()), (vec![], vec![]));
}

#[tokio::test]
async fn a_lent_directory_with_files_in_it_is_left_alone() {
    let directory = temporary();
    std::fs::write(directory.path().join("mark"), "mine").unwrap();
    let suite = ProviderSuite::new(|| Workspace::new(directory.path()).shell(ShellKind::Virtual));
    assert!(suite.lent().run().await.unwrap_err().to_string().contains("must be empty"));
    assert_eq!(std::fs::read(directory.path().join("mark")).unwrap(), b"mine");
}
