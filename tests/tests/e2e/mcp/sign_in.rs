//! OAuth. The conformance suite checks the protocol, and these the waits and the tokens.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tempfile::TempDir;
use zeitlich::mcp::{McpCaller, McpErrorKind, OAuth, TokenFiles};
use zeitlich::testing::{Answer, ScriptedModel};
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

    let tenant = runtime.any_namespace(&format!("{}other", site.stage.world.name));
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

#[tokio::test]
async fn one_sign_in_also_wakes_the_runs_that_got_another_address() {
    let site = Site::new();
    let runtime = site.open().await;
    let old = run(&runtime, "old", "ada", plain("whoami")).await;
    for file in std::fs::read_dir(site.tokens.path().join("all")).unwrap() {
        let path = file.unwrap().path();
        if let Ok(mut record) = serde_json::from_slice::<Value>(&std::fs::read(&path).unwrap()) {
            record["sign_ins"][0]["begun_at"] = 0.into();
            std::fs::write(path, record.to_string()).unwrap();
        }
    }
    let new = run(&runtime, "new", "ada", plain("whoami")).await;
    assert_ne!(old.pending[0].url, new.pending[0].url);
    assert_eq!(site.sign_in(&runtime, &new, "ada").await.len(), 2);
    assert_eq!(result_texts(&runtime, "old").await, ["ada"]);
}

#[tokio::test]
async fn a_sign_in_whose_run_could_not_go_on_can_be_finished_again() {
    let site = Site::new();
    let tools = site.server().connect().await.unwrap();
    let (builder, database) = (|| site.stage.builder(), || site.stage.world.database());
    let runtime = builder().agent::<User>().mcp::<User>(&tools).embedded(database()).await.unwrap();
    let waiting = run(&runtime, "r", "ada", plain("whoami")).await;
    let back = site.fake.sign_in(waiting.pending[0].url.as_ref().unwrap(), "ada");
    let without_agent = builder().embedded(database()).await.unwrap();
    without_agent.finish_sign_in(&site.server(), Some("ada"), &back).await.unwrap_err();

    let bobs = site.fake.sign_in(waiting.pending[0].url.as_ref().unwrap(), "bob");
    runtime.finish_sign_in(&site.server(), Some("ada"), &bobs).await.unwrap_err();

    let mut runs = runtime.finish_sign_in(&site.server(), Some("ada"), &back).await.unwrap();
    runs.remove(0).outcome().await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["ada"]);
    runtime.finish_sign_in(&site.server(), Some("ada"), &back).await.unwrap_err();
}

#[tokio::test]
async fn a_client_that_is_refused_stalls_the_run_and_signs_nobody_out() {
    let site = Site::new();
    let server = site.fake.server().oauth(site.oauth().client_id("own"));
    let runtime = open(&site.stage, &server.clone().connect().await.unwrap()).await;
    let waiting = run(&runtime, "first", "", plain("whoami")).await;
    let back = site.fake.sign_in(waiting.pending[0].url.as_ref().unwrap(), "ada");
    runtime.finish_sign_in(&server, None, &back).await.unwrap().remove(0).outcome().await.unwrap();

    site.fake.state().access_tokens.clear();
    site.fake.state().refuses_clients = true;
    assert!(matches!(run(&runtime, "r", "", plain("whoami")).await.exit, Exit::Stalled(_)));
    site.fake.state().refuses_clients = false;
    runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["ada"]);
}

#[tokio::test]
async fn no_tenant_is_asked_to_sign_in_to_a_shared_server() {
    let site = Site::new();
    let tools = site.fake.server().oauth(site.oauth()).shared().connect().await.unwrap();
    let runtime = open(&site.stage, &tools).await;
    let tenant = runtime.any_namespace(&format!("{}other", site.stage.world.name));
    let outcome = run(&tenant, "r", "", plain("whoami")).await;
    assert!(outcome.pending.is_empty());
    assert_has(&outcome.exit.failure().unwrap().to_string(), &["it is shared"]);
}

static RELEASE: tokio::sync::Notify = tokio::sync::Notify::const_new();

/// Ends when the test says so.
#[tool]
async fn slow() {
    RELEASE.notified().await;
}

subagent! {
    /// Helps.
    Helper { system: "You help.", tools: [slow] }
}

agent! { Lead { system: "You lead.", subagents: [Helper] } }

#[tokio::test]
async fn a_subagent_that_is_still_at_work_during_the_sign_in_goes_on_too() {
    let site = Site::new();
    let server = site.fake.server().oauth(site.oauth());
    let tools = server.clone().connect().await.unwrap();
    let task = json!({"subagent": "Helper", "prompt": "Go."});
    let calls = Answer::call("slow", json!({})).and_call("whoami", json!({}));
    let model = ScriptedModel::new([Answer::call("Subagent", task), Answer::text("Led.")])
        .when("You help.", [calls, Answer::text("Helped.")]);
    let builder = site.stage.builder().model(model).agent::<Lead>().mcp::<Helper>(&tools);
    let runtime = site.stage.world.open(builder).await;
    let _run = runtime.start::<Lead>(RunRequest::new("Go.").id("r")).await.unwrap();
    let pause = || tokio::time::sleep(std::time::Duration::from_millis(20));
    let url = loop {
        let mut files = std::fs::read_dir(site.tokens.path().join("all")).into_iter().flatten();
        let record = files.find_map(|file| {
            serde_json::from_slice::<Value>(&std::fs::read(file.ok()?.path()).ok()?).ok()
        });
        match record {
            Some(record) => break record["sign_ins"][0]["url"].as_str().unwrap().to_owned(),
            None => pause().await,
        }
    };
    let back = site.fake.sign_in(&url, "ada");
    assert!(runtime.finish_sign_in(&server, None, &back).await.unwrap().is_empty());
    RELEASE.notify_one();
    let ended = async {
        while !runtime.run_info("r").await.unwrap().status.has_ended() {
            pause().await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), ended).await.unwrap();
    assert_eq!(site.fake.state().calls.len(), 1);
}

#[test]
fn a_path_that_may_hold_a_key_has_oauth_only_on_request() {
    let site = Site::new();
    let (file, keyed) =
        (site.tokens.path().join("mcp.json"), "https://a.example/${CARGO_MANIFEST_DIR}");
    let servers = json!({
        "a": {"url": "https://a.example/long-and-public"},
        "b": {"url": keyed},
        "c": {"url": keyed, "oauth": true},
    });
    std::fs::write(&file, json!({"mcpServers": servers}).to_string()).unwrap();
    let servers = McpServer::from_file_with_oauth(&file, &site.oauth()).unwrap();
    assert_eq!(Vec::from_iter(servers.iter().map(McpServer::has_oauth)), [true, false, true]);
}
