//! OAuth. The conformance suite checks the protocol, and these the waits and the tokens.

use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;
use zeitlich::mcp::{McpCaller, McpErrorKind, OAuth, TokenFiles};
use zeitlich::{Error, Outcome, PendingKind};

use super::fake::{Fake, SECRET};
use super::*;
use crate::stage::together;

struct Site {
    stage: Stage,
    fake: Fake,
    tokens: TempDir,
}

impl Site {
    fn new() -> Self {
        Self { stage: Stage::new(), fake: Fake::guarded(), tokens: TempDir::new().unwrap() }
    }

    fn oauth(&self) -> OAuth {
        OAuth::new("https://app.example/back", TokenFiles::new(self.tokens.path().join("all")))
    }

    fn server(&self) -> McpServer {
        self.fake
            .server()
            .oauth(self.oauth())
            .per_user(|run| run.metadata("user").map(str::to_owned))
    }

    /// A runtime with connections of its own, as in another process.
    async fn open(&self) -> Runtime {
        open(&self.stage, &self.server().connect().await.unwrap()).await
    }

    /// Signs `user` in for what a run waits for, and gives the runs' next outcomes.
    async fn sign_in(&self, runtime: &Runtime, waiting: &Outcome, user: &str) -> Vec<Outcome> {
        let back = self.fake.sign_in(waiting.pending[0].url.as_ref().unwrap(), user);
        let mut outcomes = Vec::new();
        for run in runtime.finish_sign_in(&self.server(), Some(user), &back).await.unwrap() {
            outcomes.push(run.outcome().await.unwrap());
        }
        outcomes
    }
}

async fn run(runtime: &Runtime, id: &str, user: &str, act: Act) -> Outcome {
    runtime.run::<User>(play(id, [act]).metadata("user", user)).await.unwrap()
}

#[tokio::test]
async fn runs_wait_for_their_users_one_sign_in_and_go_on_in_another_process() {
    let site = Site::new();
    let first = site.open().await;
    let both = run(&first, "a1", "ada", together([plain("whoami"), plain("whoami")])).await;
    let (again, other) = (
        run(&first, "a2", "ada", plain("whoami")).await,
        run(&first, "b", "bob", plain("whoami")).await,
    );
    let (item, url) = (&both.pending[0], &both.pending[0].url);
    assert_eq!((both.exit.clone(), item.kind), (Exit::WaitingForInput, PendingKind::SignIn));
    assert!(
        both.pending[1].url == *url && again.pending[0].url == *url && other.pending[0].url != *url
    );
    drop(first);

    // A link that Ada passes on must not put Bob's tokens into her account.
    let runtime = site.open().await;
    let bobs = site.fake.sign_in(url.as_ref().unwrap(), "bob");
    let refused = runtime.finish_sign_in(&site.server(), Some("bob"), &bobs).await.unwrap_err();
    assert!(matches!(refused, Error::Mcp(why) if why.kind() == McpErrorKind::UnknownSignIn));

    assert_eq!(site.sign_in(&runtime, &both, "ada").await.len(), 2);
    assert_eq!(result_texts(&runtime, "a1").await, ["ada"; 2]);
    assert_eq!(result_texts(&runtime, "a2").await, ["ada"]);

    let early = runtime.approve("b", &other.pending[0].id).await.unwrap().outcome().await.unwrap();
    assert_eq!(early.pending[0].url, other.pending[0].url);
    runtime.deny("b", &early.pending[0].id, "no").await.unwrap().outcome().await.unwrap();
    assert_eq!(result_texts(&runtime, "b").await, ["!the call was denied: no"]);

    let tenant = runtime.namespace(&format!("{}other", site.stage.world.name));
    assert_eq!(run(&tenant, "t", "ada", plain("whoami")).await.exit, Exit::WaitingForInput);
    assert_not_stored(&site.stage, &[SECRET]);
    for file in std::fs::read_dir(site.tokens.path().join("all")).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_side_by_side_renew_a_token_once() {
    let site = Site::new();
    let (one, other) = (site.open().await, site.open().await);
    site.fake.state().token_life = Some(0);
    site.sign_in(&one, &run(&one, "first", "ada", plain("whoami")).await, "ada").await;
    assert_eq!(site.fake.state().refreshes, 1);

    site.fake.state().access_tokens.clear();
    let many = || together((0..8).map(|_| plain("whoami")));
    tokio::join!(run(&one, "a", "ada", many()), run(&other, "b", "ada", many()));
    assert_eq!(
        [result_texts(&one, "a").await, result_texts(&one, "b").await].concat(),
        ["ada"; 16]
    );
    assert_eq!(site.fake.state().refreshes, 2);

    site.fake.state().access_tokens.clear();
    site.fake.state().refresh_tokens.clear();
    assert_eq!(run(&one, "revoked", "ada", plain("whoami")).await.exit, Exit::WaitingForInput);
}

#[tokio::test]
async fn a_call_that_lacks_a_scope_waits_again_unless_the_scopes_are_fixed() {
    let site = Site::new();
    let runtime = site.open().await;
    let waiting =
        site.sign_in(&runtime, &run(&runtime, "r", "ada", plain("write")).await, "ada").await;
    assert_has(waiting[0].pending[0].url.as_ref().unwrap(), &["scope=read+write"]);
    site.sign_in(&runtime, &waiting[0], "ada").await;
    assert_eq!(result_texts(&runtime, "r").await, ["ada"]);

    let (stage, server) = (Stage::new(), site.fake.server().oauth(site.oauth().scopes(["read"])));
    let runtime = open(&stage, &server.clone().connect().await.unwrap()).await;
    let waiting = run(&runtime, "r", "", plain("write")).await;
    let back = site.fake.sign_in(waiting.pending[0].url.as_ref().unwrap(), "all");
    runtime.finish_sign_in(&server, None, &back).await.unwrap().remove(0).outcome().await.unwrap();
    assert_has(&result_texts(&runtime, "r").await[0], &["!the call was not run", "403"]);
}

#[tokio::test]
async fn a_server_that_guards_its_list_connects_after_a_sign_in() {
    let site = Site::new();
    site.fake.state().guards_list = true;
    let error = site.server().connect().await.unwrap_err();
    let back = site.fake.sign_in(error.sign_in_url().unwrap(), "admin");
    let (server, lister) = (site.server(), McpCaller::default());
    let denied =
        server.finish_sign_in(&lister, &back.replace("code=", "error=access_denied&a=")).await;
    assert_eq!(denied.unwrap_err().kind(), McpErrorKind::Denied);
    server.finish_sign_in(&lister, &back).await.unwrap();
    let twice = server.finish_sign_in(&lister, &back).await;
    assert_eq!(twice.unwrap_err().kind(), McpErrorKind::UnknownSignIn);

    // The lister's token is nobody else's.
    assert_eq!(
        run(&site.open().await, "r", "ada", plain("whoami")).await.exit,
        Exit::WaitingForInput
    );
}

#[tokio::test]
async fn an_address_that_is_no_web_page_is_never_shown() {
    let site = Site::new();
    site.fake.state().authorization_endpoint = Some("javascript:alert(1)");
    let outcome = run(&site.open().await, "r", "ada", plain("whoami")).await;
    assert!(outcome.pending.is_empty());
    assert_has(&outcome.exit.failure().unwrap().to_string(), &["not plain `https`"]);
}
