//! `serve`, in a real process.

use rustix::process::Signal;
use serde_json::{Value, json};
use zeitlich_tests::script;

use super::process::{Launch, Running, eventually};
use super::scene::{AGENTS, CODER, KEY, Scene};
use super::steps::{bash, then_done};
use crate::hosted::fakes::{Cloud, Service};
use crate::server::client::Client;
use crate::server::inspector::browse;

pub(super) const MODEL: [&str; 2] = ["--model", "anthropic:scripted"];

pub(super) fn serve(scene: &Scene, flags: &[&str]) -> Launch {
    scene.command(&["serve", "--listen", "127.0.0.1:0"]).args(flags)
}

/// The value of one of the lines that it prints at the start.
fn announced(server: &Running, label: &str) -> String {
    eventually(|| server.stdout().contains("token: "));
    let value = |line: &str| Some(line.strip_prefix(label)?.trim().to_owned());
    server.stdout().lines().find_map(value).unwrap()
}

pub(super) fn client(server: &Running) -> Client {
    let token = format!("Bearer {}", announced(server, "token:"));
    Client::new(announced(server, "api:").trim_end_matches("/api/runs"))
        .with("authorization", &token)
}

fn writing(file: &str) -> String {
    script(
        json!([{"calls": [{"name": "FileWrite", "input": {"path": file, "content": "x"}}]}, {"text": "ok"}]),
    )
}

#[tokio::test]
async fn only_the_token_under_its_own_name_from_its_own_page_gets_in() {
    let scene = Scene::new(CODER);
    let server = serve(&scene, &["--allow-host", "Agents.test"]).start();
    let api = client(&server);
    let token = announced(&server, "token:");
    assert!(token.len() >= 32 && api.url.starts_with("http://127.0.0.1:"));
    assert_eq!(announced(&server, "inspector:"), format!("{}/#token={token}", api.url));

    for wrong in ["", "Bearer ", &format!("Bearer {}", &token[1..]), &format!("Basic {token}")] {
        for path in ["runs", "runs/r/events", "agents", "unknown"] {
            api.with("authorization", wrong).get(path).await.refused(401, "no_token", "Bearer");
        }
    }
    for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test", "a@localhost"] {
        api.with("host", host).get("runs").await.refused(403, "foreign_host", "--allow-host");
    }
    for origin in ["null", "http://other.test", "http://127.0.0.1:1"] {
        api.with("origin", origin).get("runs").await.refused(403, "foreign_origin", "other sites");
    }
    for host in ["localhost:9", "[::1]:9", "agents.test"] {
        api.with("host", host).with("origin", &format!("https://{host}")).get("runs").await.ok();
    }
    let refusal = api.post("runs", json!({"prompt": "x"})).await;
    let id = refusal.body["error"]["id"].as_str().unwrap();
    server.wait_until_it_says(&format!("error {id}: the server has no model"));
    refusal.refused(500, "setup", "the server's log has the cause");
    server.signal(Signal::TERM);
    server.exits(0);
}

#[tokio::test]
async fn a_chosen_token_is_not_printed_and_bad_flags_are_refused() {
    let scene = Scene::new(CODER);
    let server = serve(&scene, &["--json"]).env("ZEITLICH_TOKEN", "0123456789abcdef\r\n").start();
    eventually(|| server.stdout().ends_with('\n'));
    let said: Value = serde_json::from_str(&server.stdout()).unwrap();
    assert_eq!(said["token"], json!(null));
    let api = Client::new(said["url"].as_str().unwrap());
    api.with("authorization", "bearer 0123456789abcdef").get("runs").await.ok();

    let taken = api.url.trim_start_matches("http://");
    scene.command(&["serve", "--listen", taken]).exits(2).says(&[taken, "free"]);
    for name in ["https://agents.test", "*.agents.test", "a.test b.test", ""] {
        serve(&scene, &["--allow-host", name]).exits(2).says(&["give one name"]);
    }
    serve(&scene, &[]).env("ZEITLICH_TOKEN", "short").exits(2).says(&["at least 16"]);
    serve(&scene, &MODEL).env("ANTHROPIC_API_KEY", "").exits(1).says(&["ANTHROPIC_API_KEY"]);
}

#[tokio::test]
async fn each_run_keeps_its_own_settings_and_new_ones_get_the_servers() {
    let scene = Scene::new(CODER);
    scene.run("old", &writing("old")).args(&["--ask"]).exits(3);
    let flags = ["--workspace", "project", "--shell", "virtual"];
    let server = serve(&scene, &flags).args(&MODEL).start();
    let api = client(&server);

    let new = api.post("runs?wait=true", json!({"run_id": "new", "prompt": writing("new")})).await;
    assert_eq!(new.ok()["status"], "completed");
    api.post("runs/new/fork", json!({"prompt": "x"})).await.refused(
        400,
        "invalid_request",
        "--copy",
    );

    let old = api.get("runs/old").await.ok();
    let approval = json!({"item": old["pending"][0]["id"]});
    assert_eq!(api.post("runs/old/approve?wait=true", approval).await.ok()["text"], "ok");
    let mut next = json!({"thread_id": old["thread_id"], "prompt": writing("next")});
    next["agent"] = json!("WorkspaceCoder");
    api.post("runs", next.clone()).await.refused(400, "invalid_request", "`Coder`");
    next["agent"] = json!(null);
    assert_eq!(api.post("runs?wait=true", next).await.ok()["status"], "waiting_for_input");
    assert_eq!(scene.files("project"), [scene.path("project/new")]);
    let stored = scene.stored("new");
    assert!(!stored.contains(KEY) && !stored.contains(&announced(&server, "token:")));
}

#[tokio::test]
#[ignore = "needs bubblewrap and Node.js"]
async fn new_runs_work_in_the_servers_hosted_sandbox() {
    let (scene, cloud) = (Scene::new(CODER), Cloud::start(Service::E2b));
    let launch = serve(&scene, &["--sandbox", "e2b"]).args(&MODEL);
    let server =
        cloud.variables().into_iter().fold(launch, |it, (name, value)| it.env(name, value)).start();
    let body = json!({"run_id": "r", "prompt": writing("a")});
    let run = client(&server).post("runs?wait=true", body).await.ok();
    assert_eq!([&run["status"], &run["kept"][0]["provider"]], ["completed", "e2b"]);
}

#[tokio::test]
async fn after_a_kill_the_next_server_resumes_the_run_and_its_followers_go_on() {
    let scene = Scene::new(AGENTS);
    let charge = json!([{"name": "charge", "input": {"item": "tea", "gate": "never"}}]);
    let body = json!({"run_id": "r", "prompt": script(json!([{"calls": charge}, {"text": "ok"}]))});
    let server = serve(&scene, &MODEL).start();
    let api = client(&server);
    api.post("runs", body.clone()).await.refused(400, "invalid_request", "Builder, Clerk");
    api.post("runs", json!({"agent": "Clerk", "run_id": "r", "prompt": body["prompt"]})).await.ok();
    let seen =
        api.follow("r", 0).await.through("reply").await.pop().unwrap()["id"].as_u64().unwrap();
    scene.wait_for("ledger", "tea\n");
    drop(server);

    let server = serve(&scene, &[]).start();
    let mut events = client(&server).follow("r", seen).await.rest().await;
    events.retain(|event| event["id"].is_u64());
    assert_eq!(Vec::from_iter(events.iter().map(|it| &it["type"])), ["result", "reply", "stopped"]);
    assert_eq!((scene.read("ledger").as_str(), scene.requests()), ("tea\n", 2));
}

#[tokio::test]
async fn a_signal_lets_the_step_under_way_finish() {
    let scene = Scene::new(AGENTS);
    let charge = json!([{"name": "charge", "input": {"item": "tea", "gate": "gate"}}]);
    let prompt = script(json!([{"calls": charge}, {"text": "ok"}]));
    let server = serve(&scene, &MODEL).start();
    client(&server)
        .post("runs", json!({"agent": "Clerk", "run_id": "r", "prompt": prompt}))
        .await
        .ok();
    scene.wait_for("ledger", "tea\n");
    server.signal(Signal::INT);
    server.wait_until_it_says("finishing");
    scene.write("gate", "");
    server.exits(0);
    assert_eq!(super::scene::results(&scene.show("r")), ["charged tea"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_printed_address_opens_the_inspector() {
    let scene = Scene::new(CODER);
    let server = serve(&scene, &MODEL).start();
    browse("token", &announced(&server, "inspector:")).await;
}

#[tokio::test]
async fn a_thread_gets_no_variable_that_the_server_does_not_offer() {
    let scene = Scene::new(CODER).embedded();
    let old = scene.run("old", "hi").args(&["--env", "TOKEN", "--json"]).env("TOKEN", "mine");
    let thread = old.exits(0).json()["thread_id"].take();
    let server = serve(&scene, &["--env", "OFFERED=open"]).args(&MODEL).env("TOKEN", "its").start();
    let (api, prompt) = (client(&server), then_done([bash("echo \"<$OFFERED$TOKEN>\"")]));
    let continued = json!({"thread_id": thread, "prompt": prompt});
    api.post("runs", continued).await.refused(500, "setup", "log has the cause");
    server.wait_until_it_says("--env TOKEN");
    api.post("runs?wait=true", json!({"run_id": "new", "prompt": prompt})).await.ok();
    assert!(super::scene::results(&scene.show("new"))[0].contains("<open>"));
}
