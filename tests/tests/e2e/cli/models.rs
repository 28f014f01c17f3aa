//! `--model` for every service, and lists of them.

use std::time::Duration;

use tokio::runtime::Runtime;
use zeitlich::testing::conformance::{FakeService, Received, Script, Trouble};

use super::process::{Launch, eventually};
use super::scene::{AGENTS, CODER, Scene};
use crate::models::services::Api;

const KEY: &str = FakeService::KEY;

fn lists_tasks(request: &Received) -> Script {
    match request.body.contains("Sealed") {
        true => Script::new().say("Done."),
        false => Script::new().signed("Sealed").call("a", "TaskList", &[]),
    }
}

/// Has the built-in agent, with all its tools, do a turn. Gives the last request.
fn works(api: Api, model: &str, with: impl FnOnce(Launch, &str) -> Launch) -> Received {
    let (threads, scene) = (Runtime::new().unwrap(), Scene::offline(CODER).embedded());
    let service = threads.block_on(api.serve(lists_tasks));
    let run = with(scene.command(&["run", "Go.", "--model", model]), service.url());
    assert_eq!(run.exits(0).stdout, "Done.\n");
    service.take_requests().remove(1)
}

#[test]
fn gemini_and_responses_take_their_vendors_variables() {
    let sent = works(Api::Gemini, "gemini:m", |run, url| {
        let run = run.env("GOOGLE_GEMINI_BASE_URL", url).env("GOOGLE_GENAI_API_VERSION", "beta");
        run.env("GOOGLE_API_KEY", KEY).env("GEMINI_API_KEY", "not-this-one")
    });
    assert!(sent.target.starts_with("/v1beta/models/m:"));
    works(Api::Gemini, "gemini:m", |run, url| {
        run.env("GOOGLE_GEMINI_BASE_URL", url).env("GEMINI_API_KEY", KEY)
    });
    works(Api::Responses, "openai-responses:m", |run, url| {
        run.served_by(url).env("OPENAI_API_KEY", KEY)
    });
}

#[test]
fn azure_takes_a_key_or_a_token_and_perhaps_a_version() {
    for (api, model, plain, dated) in [
        (
            Api::Chat,
            "azure:m",
            "/openai/v1/chat/completions",
            "/openai/deployments/m/chat/completions",
        ),
        (Api::Responses, "azure-responses:m", "/openai/v1/responses", "/openai/responses"),
    ] {
        let sent = works(api, model, |run, url| {
            run.env("AZURE_OPENAI_ENDPOINT", url).env("AZURE_OPENAI_API_KEY", KEY)
        });
        assert_eq!(
            (&*sent.target, sent.header("api-key"), sent.header("authorization")),
            (plain, Some(KEY), None)
        );
        let sent = works(api, model, |run, url| {
            let run = run.env("AZURE_OPENAI_ENDPOINT", &format!("{url}/openai/v1/"));
            run.env("AZURE_OPENAI_AD_TOKEN", KEY).env("OPENAI_API_VERSION", "2026-01-01")
        });
        assert_eq!(
            (&sent.target, sent.header("api-key")),
            (&format!("{dated}?api-version=2026-01-01"), None)
        );
    }
}

#[test]
fn what_a_service_lacks_is_named() {
    let scene = Scene::offline(CODER).embedded();
    let run = |model| {
        let run = scene.command(&["run", "Go.", "--model", model]);
        run.env("GOOGLE_GEMINI_BASE_URL", &scene.url())
    };
    run("openai:m,gemini:m").exits(1).says(&["set GEMINI_API_KEY"]);
    run("azure:m").exits(1).says(&["set AZURE_OPENAI_ENDPOINT"]);
    run("azure:m")
        .env("AZURE_OPENAI_ENDPOINT", &scene.url())
        .exits(1)
        .says(&["set AZURE_OPENAI_API_KEY"]);
    run("openai:m").args(&["--max-requests", "0"]).exits(2).says(&["--max-requests"]);
    #[cfg(not(feature = "bedrock"))]
    run("bedrock:m").exits(1).says(&["feature `bedrock`"]);
}

#[cfg(feature = "bedrock")]
#[test]
fn bedrock_takes_a_key_or_credentials_from_variables_or_a_profile() {
    use crate::models::services::{KEY_ID, SECRET};

    let at = |run: Launch, url: &str| {
        run.env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_ENDPOINT_URL", url)
    };
    let keyed =
        |run: Launch| run.env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET);
    let model = "bedrock:eu.anthropic.claude-v1:0";
    let sent = works(Api::Bedrock, model, |run, url| {
        keyed(at(run, url)).env("AWS_REGION", "eu-west-1").env("AWS_BEARER_TOKEN_BEDROCK", KEY)
    });
    assert_eq!(sent.header("authorization"), Some(&*format!("Bearer {KEY}")));
    works(Api::Bedrock, model, |run, url| {
        let run = keyed(at(run, "http://127.0.0.1:0")).env("AWS_DEFAULT_REGION", "eu-west-1");
        run.env("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", url)
    });

    let scene = Scene::offline(CODER).embedded();
    let config = scene.path("config");
    let profile = format!(
        "[profile work]\nregion=eu-west-1\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}"
    );
    std::fs::write(&config, profile).unwrap();
    works(Api::Bedrock, model, |run, url| {
        at(run, url).env("AWS_CONFIG_FILE", config.to_str().unwrap()).env("AWS_PROFILE", "work")
    });

    let run = || at(scene.command(&["run", "Go.", "--model", model]), &scene.url());
    keyed(run()).exits(1).says(&["set AWS_REGION"]);
    run()
        .env("AWS_REGION", "eu-west-1")
        .exits(1)
        .says(&["no credentials for bedrock", "AWS_PROFILE"]);
}

#[test]
fn a_repeated_flag_or_commas_make_a_list_that_stays_with_the_thread() {
    let threads = Runtime::new().unwrap();
    let throttled = threads
        .block_on(Api::Gemini.serve(|_| Trouble::RateLimit(Duration::from_secs(100)).into()));
    let working = threads.block_on(Api::Responses.serve(lists_tasks));
    let lists: [&[&str]; 2] = [
        &["--model", "gemini:m", "--model", "openai-responses:m"],
        &["--model", "Gemini:m, openai-responses:m"],
    ];
    for list in lists {
        let scene = Scene::offline(CODER).embedded();
        let run = |flags: &[&str]| {
            let run = scene.command(&["run", "Go."]).args(flags).served_by(working.url());
            let run = run.env("GOOGLE_GEMINI_BASE_URL", throttled.url());
            run.env("GEMINI_API_KEY", KEY).env("OPENAI_API_KEY", KEY).exits(0)
        };
        let first = run(&[list, &["--json"]].concat());
        let thread = first.json()["thread_id"].as_str().unwrap().to_owned();
        first.says(&["trying again: gemini at", "answered 429"]);
        assert_eq!(run(&["--id", "r", "--thread", &thread]).stdout, "Done.\n");
        assert!(scene.done(&["show", "r"]).stdout.contains("gemini:m,openai-responses:m"));
        assert_eq!([&throttled, &working].map(|it| it.take_requests().len()), [2, 3]);
    }
}

#[test]
fn a_process_sends_a_model_only_so_many_requests_at_once() {
    let (threads, scene) = (Runtime::new().unwrap(), Scene::offline(AGENTS).embedded());
    let service = threads.block_on(Api::Chat.serve(|request| {
        let task = [r#"{"subagent":"Cashier","description":"Pay","prompt":"Pay."}"#];
        match request.body.contains("You take payments.") {
            true => Script::new().say("Never finished").stalled(),
            false => (0..4).fold(Script::new(), |script, _| script.call("a", "Subagent", &task)),
        }
    }));
    let run = scene.command(&["run", "Go.", "--agent", "Clerk", "--model", "openai:m"]);
    let run = run.served_by(service.url()).env("OPENAI_API_KEY", KEY);
    let (_running, mut requests) = (run.args(&["--id", "r", "--max-requests", "2"]).start(), 0);
    eventually(|| {
        requests += service.take_requests().len();
        requests >= 3
    });
    // The commit that stores a subagent's prompt also starts its request. Without the limit that
    // would arrive before another process has started and read the run, however busy the machine.
    let database = rusqlite::Connection::open(scene.path("runs.db")).unwrap();
    let messages = || database.query_row("SELECT count(*) FROM messages", [], |row| row.get(0));
    eventually(|| messages() == Ok(2 + 4));
    assert_eq!(scene.show("r")["status"], "running");
    assert_eq!(requests + service.take_requests().len(), 3);
}

#[test]
fn thinking_and_sources_are_shown_beside_the_answer() {
    let (threads, scene) = (Runtime::new().unwrap(), Scene::offline(CODER).embedded());
    let service =
        threads.block_on(Api::Anthropic.serve(|_| Script::new().signed("Sealed").say("Done.")));
    let run = scene.command(&[
        "run",
        "--web-search",
        "Go.",
        "--long-caching",
        "--model",
        "anthropic:claude-opus-5-6",
    ]);
    let ran = run.served_by(service.url()).env("ANTHROPIC_API_KEY", KEY).exits(0);
    assert_eq!(ran.stdout, "Done.\n");
    let shown =
        "[thinking]\nHm, é\n[done thinking]\nDone.\n[source] Crabs https://example.com/crabs\n";
    assert!(ran.stderr.contains(shown), "{}", ran.stderr);
    assert!(service.take_requests()[0].body.contains(r#""ttl":"1h""#));
}

#[test]
fn vertex_takes_a_service_accounts_file() {
    use axum::routing::post;

    let threads = Runtime::new().unwrap();
    let listener = threads.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let token_uri = format!("http://{}/", listener.local_addr().unwrap());
    let token = serde_json::json!({ "access_token": KEY, "expires_in": 3600 }).to_string();
    let router = axum::Router::new().route("/", post(async move |_: String| token));
    threads.spawn(async { axum::serve(listener, router).await });
    let key = std::process::Command::new("openssl").args(["genpkey", "-algorithm", "RSA"]).output();
    let private_key = String::from_utf8(key.expect("this test needs openssl").stdout).unwrap();
    let account = serde_json::json!({ "private_key": private_key, "client_email": "a@example.com", "token_uri": token_uri });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, account.to_string()).unwrap();

    for (api, model, variable, version) in [
        (Api::Anthropic, "vertex:claude-opus-5-6", "ANTHROPIC_VERTEX_BASE_URL", "/v1"),
        (Api::Gemini, "vertex:gemini-3.8-flash", "GOOGLE_VERTEX_BASE_URL", ""),
    ] {
        let sent = works(api, model, |run, url| {
            let run = run.env("GOOGLE_APPLICATION_CREDENTIALS", file.path().to_str().unwrap());
            run.env("GOOGLE_CLOUD_PROJECT", "p").env(variable, &format!("{url}{version}"))
        });
        assert!(sent.target.contains("/projects/p/locations/global/"), "{}", sent.target);
    }
}
