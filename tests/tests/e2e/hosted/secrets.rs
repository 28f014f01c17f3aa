//! What a service logs or stores of variables, commands and files.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use zeitlich::prelude::*;
use zeitlich::sandbox::{Command, E2b, Setup};
use zeitlich_tests::until;

use super::Hosted;
use super::fakes::Cloud;
use super::providers::stdout;

const SECRET: &str = "hunter2-hunter2";

on!(all: no_command_line_holds_a_secret, a_managers_variables_are_not_stored);

/// Also in base64, wherever in the encoded bytes it starts.
fn shows_secret(text: &str) -> bool {
    let encoded = (0..3).map(|skipped| STANDARD.encode(&SECRET[skipped..skipped + 12]));
    encoded.chain([SECRET.to_owned()]).any(|form| text.contains(&form))
}

fn manager<P: Hosted>(provider: P, token: &'static str) -> SandboxManager<P> {
    let defaults = SandboxOptions::new().env("DEFAULT", token).env("OWN", token);
    SandboxManager::new(provider).defaults(defaults).before_create(move |_| async move {
        Ok(Setup::Create(SandboxOptions::new().env("HOOKED", token)))
    })
}

#[track_caller]
fn assert_on_no_disk(cloud: &Cloud) {
    let holders = cloud.all_files().into_iter().filter(|(_, text)| shows_secret(text));
    assert_eq!(Vec::from_iter(holders.map(|(path, _)| path)), [] as [std::path::PathBuf; 0]);
}

async fn no_command_line_holds_a_secret<P: Hosted>() {
    let (cloud, provider) = P::start();
    let options = SandboxOptions::new().env("OWN", SECRET).file("first", SECRET);
    let sandbox = manager(provider, SECRET).create(options).await.unwrap().unwrap();
    let mut files = sandbox.files().unwrap();
    files.write("small", SECRET).await.unwrap();
    files.append("large", SECRET.repeat(4000)).await.unwrap();
    let job = Command::new(format!("echo {SECRET}")).env("A", SECRET);
    sandbox.jobs().unwrap().start("job", job).await.unwrap();
    let script = format!("echo {SECRET} $OWN $DEFAULT $A $(cat first small) | wc -w; wc -c <large");
    assert_eq!(stdout(&sandbox, Command::new(script).env("A", SECRET)).await, "5\n60000\n");

    let logged = cloud.command_lines();
    assert!(logged.contains("small") && !shows_secret(&logged));
}

async fn a_managers_variables_are_not_stored<P: Hosted>() {
    let (cloud, provider) = P::start();
    let options = SandboxOptions::new().env("OWN", "own");
    let made = manager(provider.clone(), SECRET).create(options).await.unwrap().unwrap();
    let job = "echo ${#DEFAULT} ${#HOOKED} $OWN; exec sleep 60";
    let jobs = made.jobs().unwrap();
    for _ in 0..2 {
        jobs.start("job", job).await.unwrap();
    }
    until(async || jobs.read("job", 0).await.unwrap().output == b"15 15 own\n").await;
    assert_eq!(stdout(&made, "echo ${#DEFAULT} ${#HOOKED} $OWN").await, "15 15 own\n");
    assert_on_no_disk(&cloud);

    let found = manager(provider, "rotated").get(made.id()).await.unwrap();
    let command = Command::new("echo $DEFAULT $HOOKED $OWN $A").env("A", "a");
    assert_eq!(stdout(&found, command).await, "rotated rotated own a\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn copies_get_a_managers_variables_and_do_not_hold_them() {
    let ((cloud, e2b), none) = (E2b::start(), SandboxOptions::new);
    let manager = manager(e2b, SECRET);
    let source = manager.create(none()).await.unwrap().unwrap();
    source.jobs().unwrap().start("job", "sleep 60").await.unwrap();
    let snapshot = manager.snapshot(source.id(), none()).await.unwrap();
    let fork = manager.fork(source.id(), none()).await.unwrap();
    for copy in [fork, manager.restore(&snapshot, none()).await.unwrap()] {
        assert_eq!(stdout(&copy, "echo ${#DEFAULT} ${#HOOKED}").await, "15 15\n");
        assert!(!shows_secret(&format!("{} {snapshot:?}", cloud.spec(copy.id()))));
    }
    assert_on_no_disk(&cloud);
}
