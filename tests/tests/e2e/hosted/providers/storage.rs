//! The storage of a Bedrock runtime's sessions.

use zeitlich::sandbox::{BedrockRuntime, SandboxProvider};

use super::{assert_says, stdout};
use crate::hosted::fakes::Status;
use crate::hosted::{Hosted, request};

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_plain_directory_is_no_storage() {
    let (cloud, runtime) = BedrockRuntime::start();
    let error = runtime.mount("/var/tmp").create(&request()).await.unwrap_err();
    assert_says(&error, &["no session storage at '/var/tmp'"]);
    assert_eq!(cloud.statuses(), [Status::Stopped]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn sessions_on_one_mount_share_nothing() {
    let (cloud, runtime) = BedrockRuntime::start();
    cloud.share_mount();
    let mut with_env = request();
    with_env.options = with_env.options.env("OWNER", "first");
    let first = runtime.create(&with_env).await.unwrap();
    let second = runtime.create(&request()).await.unwrap();
    stdout(&first, "touch first").await;
    let seen = stdout(&second, "touch second; echo * $OWNER; ls /mnt/workspace | wc -l").await;
    assert_eq!(seen, "second\n2\n");
    runtime.destroy(first.id()).await.unwrap();
    assert!(runtime.get(first.id()).await.unwrap_err().is_gone());
    assert_eq!(stdout(&runtime.get(second.id()).await.unwrap(), "ls").await, "second\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_session_with_its_files_in_the_mount_itself_opens_whole() {
    let (cloud, runtime) = BedrockRuntime::start();
    let id = "zeitlich-0123456789abcdef0123456789abcdef-0-0";
    let stored = [(".zeitlich-sandbox", ""), (".zeitlich/env", "export A='a'; "), ("files/f", "f")];
    cloud.add_stopped_session(id, &stored);
    let sandbox = runtime.get(&id.into()).await.unwrap();
    assert_eq!(stdout(&sandbox, "echo $PWD $A $(cat f)").await, "/mnt/workspace/files a f\n");
    runtime.destroy(sandbox.id()).await.unwrap();
    assert!(cloud.files("/mnt/workspace/files/f").is_empty());
}
