//! Refusals and outages.

use zeitlich::sandbox::SandboxErrorKind::{Configuration, Other, Transient};
use zeitlich::sandbox::{Daytona, E2b, SandboxManager, SandboxOptions, SandboxProvider};

use super::assert_says;
use crate::hosted::fakes::{Cloud, Fault, KEY, Service, Status};
use crate::hosted::{Hosted, RETRY, request};

on!(all:
    a_busy_service_is_asked_again,
    an_error_names_the_service_the_status_and_the_fix,
    a_wrong_key_or_an_outage_is_never_gone,
    lost_answers_make_one_sandbox
);

async fn a_busy_service_is_asked_again<P: Hosted>() {
    let (cloud, provider) = P::start();
    for status in [429, 500] {
        cloud.inject(P::CREATE, 1, Fault::Refuse(status, ""));
    }
    let sandbox = provider.create(&request()).await.unwrap();
    cloud.inject(P::COMMAND, 2, Fault::Refuse(503, ""));
    assert_eq!(super::stdout(&sandbox, "echo a").await, "a\n");
    assert_eq!(cloud.statuses(), [Status::Running]);
}

async fn an_error_names_the_service_the_status_and_the_fix<P: Hosted>() {
    let (cloud, provider) = P::start();
    for (status, kind, attempts, fix) in [
        (400, Other, 1, "check the sandbox's options"),
        (402, Configuration, 1, "raise the account's limit"),
        (403, Configuration, 1, "check "),
        (404, Configuration, 1, "check the "),
        (429, Transient, 3, "try again later"),
        (500, Transient, 3, "try again later"),
    ] {
        let before = cloud.count(P::CREATE);
        cloud.inject(P::CREATE, 9, Fault::Refuse(status, ""));
        let error = provider.create(&request()).await.unwrap_err();
        assert_says(&error, &[&format!("{} answered {status}", P::NAME), fix]);
        assert_eq!((error.kind(), cloud.count(P::CREATE) - before), (kind, attempts), "{error}");
        assert!(!format!("{error:?} {provider:?}").contains(KEY), "{error}");
        cloud.mend();
    }
}

async fn a_wrong_key_or_an_outage_is_never_gone<P: Hosted>() {
    let (cloud, provider, sandbox) = P::with_sandbox().await;
    let (id, stranger) = (sandbox.id(), P::with_key(&cloud, "another-key"));
    assert_eq!(stranger.get(id).await.unwrap_err().kind(), Configuration);
    assert_eq!(stranger.destroy(id).await.unwrap_err().kind(), Configuration);
    cloud.inject("", 99, Fault::Refuse(503, ""));
    assert_eq!(provider.get(id).await.unwrap_err().kind(), Transient);
    assert_eq!(provider.destroy(id).await.unwrap_err().kind(), Transient);
    assert!(sandbox.files().unwrap().exists("file").await.is_err());
    assert_eq!(cloud.statuses(), [Status::Running]);
}

async fn lost_answers_make_one_sandbox<P: Hosted>() {
    let ((cloud, provider, _other), mut request) = (P::with_sandbox().await, request());
    assert_eq!(provider.find(&request.key).await.unwrap(), None);
    cloud.inject(P::CREATE, 2, Fault::Lose);
    let first = provider.create(&request).await.unwrap();
    // A hook may answer otherwise after a crash.
    request.options = request.options.env("A", "b").metadata("attempt", "2");
    assert_eq!(provider.create(&request).await.unwrap().id(), first.id());
    assert_eq!(provider.find(&request.key).await.unwrap().as_ref(), Some(first.id()));
    assert_eq!(cloud.statuses(), [Status::Running; 2]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_services_word_on_trying_again_is_kept() {
    let (cloud, daytona) = Daytona::start();
    for (code, kind) in
        [("LIMIT_EXCEEDED", Configuration), ("slow", Transient), ("dated", Transient)]
    {
        cloud.inject(Daytona::CREATE, 1, Fault::Refuse(429, code));
        assert_eq!(daytona.create(&request()).await.unwrap_err().kind(), kind);
    }
    cloud.inject(Daytona::CREATE, 1, Fault::Refuse(409, "SANDBOX_TRANSITION_IN_PROGRESS"));
    daytona.create(&request()).await.unwrap();
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_sandbox_that_cannot_be_set_up_is_not_left() {
    let (cloud, e2b) = E2b::start();
    let manager = SandboxManager::new(e2b.workspace("/usr/read-only"));
    let error = manager.create(SandboxOptions::new()).await.unwrap_err();
    assert_says(&error, &["E2B", "Read-only file system", "check its workspace"]);
    assert_eq!(cloud.statuses(), [Status::Gone]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_sandbox_that_had_hung_when_it_was_paused_comes_back_with_its_files() {
    let (cloud, e2b, sandbox) = E2b::with_sandbox().await;
    super::stdout(&sandbox, "echo kept >file").await;
    cloud.hang_all();
    cloud.advance(300);
    assert_eq!(super::stdout(&e2b.get(sandbox.id()).await.unwrap(), "cat file").await, "kept\n");
}

#[tokio::test]
async fn bad_settings_are_refused_before_any_request() {
    let cloud = Cloud::start(Service::E2b);
    for key in ["", "line\nbreak"] {
        let e2b = E2b::with_key(&cloud, key).create(&request()).await.unwrap_err();
        assert_says(&e2b, &["no usable key for E2B", "E2B_API_KEY"]);
        let daytona = Daytona::with_key(&cloud, key).create(&request()).await.unwrap_err();
        assert_says(&daytona, &["no usable key for Daytona", "DAYTONA_API_KEY"]);
    }
    let e2b = E2b::with_key(&cloud, KEY);
    for id in ["", ".", "..", ".\t."] {
        assert_says(&e2b.destroy(&id.into()).await.unwrap_err(), &["is no id at E2B"]);
    }
    let nowhere = e2b.clone().api_url("nowhere").get(&"a".into()).await.unwrap_err();
    assert_says(&nowhere, &["no HTTP URL"]);
    assert_eq!(cloud.count(""), 0);

    assert!(e2b.get(&"../templates/a?b".into()).await.unwrap_err().is_gone());
    assert_eq!(cloud.count("GET /sandboxes/..%2Ftemplates%2Fa%3Fb$"), 1);
}

#[tokio::test]
async fn a_closed_port_is_a_passing_fault() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let error = Daytona::new(KEY).api_url(url).retry(RETRY).get(&"a".into()).await.unwrap_err();
    assert_says(&error, &["no answer came from Daytona at http://127.0.0.1:", "check the network"]);
    assert_eq!(error.kind(), Transient);
}

#[cfg(feature = "bedrock")]
mod bedrock {
    use zeitlich::sandbox::BedrockRuntime;

    use super::*;

    on!([interpreter BedrockCodeInterpreter, runtime BedrockRuntime]: an_error_may_come_in_a_stream);

    async fn an_error_may_come_in_a_stream<P: Hosted>() {
        let (cloud, _, sandbox) = P::with_sandbox().await;
        cloud.inject(P::COMMAND, 1, Fault::InStream("throttlingException"));
        cloud.inject(P::COMMAND, 1, Fault::Refuse(409, "RetryableConflictException"));
        assert_eq!(super::super::stdout(&sandbox, "echo a").await, "a\n");
        cloud.inject(P::COMMAND, 1, Fault::InStream("accessDeniedException"));
        let error = sandbox.shell().unwrap().exec("true").await.unwrap_err();
        assert_says(&error, &[P::NAME, "403: AccessDeniedException: no;", "AWS credentials"]);
        assert_eq!(error.kind(), Configuration);
    }

    #[tokio::test]
    #[ignore = "needs bubblewrap"]
    async fn a_runtime_without_session_storage_is_refused() {
        let (cloud, runtime) = BedrockRuntime::start();
        let error = runtime.mount("/mnt/other").create(&request()).await.unwrap_err();
        assert_says(&error, &["no session storage at '/mnt/other'"]);
        assert_eq!(cloud.statuses(), [Status::Stopped]);
    }
}
