//! What a caller can learn from an error: its kind, its message and its source.

use std::error::Error as _;
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};

use zeitlich::model::{ModelError, ModelErrorKind};
use zeitlich::prelude::*;
use zeitlich::sandbox::{SandboxError, SandboxErrorKind};
use zeitlich::skill::Skills;
use zeitlich::{Error, RequestError, RequestErrorKind};

use crate::stage::*;

subagent! {
    /// Helps.
    Helper { system: "" }
}

agent! { Lead { system: "", subagents: [Helper], sandbox: InMemory } }

#[track_caller]
pub fn kind<T: std::fmt::Debug>(result: Result<T, Error>) -> RequestErrorKind {
    match result {
        Err(Error::Request(why)) => why.kind(),
        other => panic!("the request was not refused: {other:?}"),
    }
}

fn source<E: std::error::Error + 'static>(error: &Error) -> &E {
    error.source().and_then(|source| source.downcast_ref()).unwrap()
}

async fn open(stage: &Stage) -> Runtime {
    stage.world.open(stage.builder().agent::<Lead>().provider(InMemory::new())).await
}

#[tokio::test]
async fn a_request_for_what_a_run_lacks_says_which_thing_it_is() {
    use RequestErrorKind::*;

    let stage = Stage::new();
    let runtime = open(&stage).await;
    runtime.run::<Lead>(play("r", [ask("Helper", [])])).await.unwrap();
    let child = children(&runtime, "r").await.remove(0);
    let start = |request: RunRequest| runtime.start::<Lead>(request);
    let go = || RunRequest::new(script([]));

    assert_eq!(kind(runtime.resume(&child.run_id).await), SubagentRun);
    assert_eq!(kind(runtime.approve(&child.run_id, "item").await), SubagentRun);
    assert_eq!(kind(start(go().thread(&child.thread_id)).await), SubagentThread);
    assert_eq!(kind(start(go().fork_run("r", 3)).await), UnknownTurn);
    assert_eq!(kind(runtime.undo_after_turn("r", 3).await), UnknownTurn);
    assert_eq!(kind(runtime.diff("r").await), NoFileHistory);
    assert_eq!(kind(runtime.remove_kept("nothing").await), UnknownKept);
    runtime.truncate_thread("r", 0).await.unwrap();
    assert_eq!(kind(start(go().fork_run("r", 0)).await), RunTruncated);
}

#[test]
fn a_request_error_prints_as_its_message() {
    let error = Error::from(RequestError::new(RequestErrorKind::InboxFull, "it is full"));
    assert_eq!(format!("{error} | {error:?}"), "it is full | it is full");
    let details = format!("{error:#?}");
    assert!(details.starts_with("Request(") && details.contains("InboxFull"), "{details}");

    let Error::Request(why) = error else { panic!("{error}") };
    assert_eq!((why.message(), format!("{why:>11}").as_str()), ("it is full", " it is full"));
}

#[tokio::test]
async fn the_underlying_error_is_the_source() {
    fn crosses_threads_and_panics<T: Clone + Send + Sync + UnwindSafe + RefUnwindSafe>() {}
    crosses_threads_and_panics::<Error>();

    let stage = Stage::new();
    let missing = stage.world.path("missing");
    let absent = || io::Error::from(io::ErrorKind::NotFound);
    for error in [
        Error::from(Skills::load(&missing).unwrap_err()),
        #[cfg(feature = "mcp")]
        Error::from(zeitlich::mcp::McpServer::from_file(&missing).unwrap_err()),
        Error::from(SandboxError::from(absent())),
        Error::from(ModelError::new(ModelErrorKind::Configuration, "no key").with_source(absent())),
    ] {
        assert_eq!(source::<io::Error>(&error.clone()).kind(), io::ErrorKind::NotFound, "{error}");
    }

    let options = SandboxOptions::new().public_traffic(true);
    let refused = open(&stage).await.start::<Lead>(play("r", []).sandbox_options(options)).await;
    assert_eq!(source::<SandboxError>(&refused.unwrap_err()).kind(), SandboxErrorKind::Unsupported);
}
