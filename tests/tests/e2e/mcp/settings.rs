//! Names, settings, and servers that cannot be used.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use serde_json::json;
use zeitlich::mcp::McpErrorKind::{self, Configuration, Unavailable};

use super::*;
use crate::stage::call;

const KEY: &str = "dummy-key-41c7e09b";

async fn refusal(server: McpServer, kind: McpErrorKind) -> String {
    assert!(!format!("{server:?}").contains(KEY));
    let error = server.connect().await.unwrap_err();
    assert!(error.kind() == kind && !error.to_string().contains(KEY), "{error}");
    error.to_string()
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn names_that_a_service_would_refuse_are_made_valid() {
    let odd = Odd::new();
    let server = odd.server().only(["files.read", "files_read", "2fa/check"]);
    let tools = server.connect().await.unwrap();
    let names: Vec<_> = tools.specs().map(|spec| spec.name()).collect();
    assert_eq!(names, ["_2fa_check", "files_read_601e4eb6", "files_read"]);
    let results = results_of(&tools, names.iter().map(|name| call(name, json!({})))).await;
    assert_eq!(results, ["slash", "dot", "underscore"]);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn names_that_clash_are_refused_until_one_has_a_prefix() {
    let (stage, first, second) = (Stage::new(), Odd::new(), Odd::new());
    let tools = first.server().connect().await.unwrap();
    let builder = stage.builder().agent::<User>().mcp::<User>(&tools);
    let clashing = builder.clone().mcp::<User>(&second.server().connect().await.unwrap());
    let error = stage.world.connect(clashing, true).await.unwrap_err().to_string();
    assert_has(&error, &["two tools named", "`prefix`"]);

    let apart = second.server().prefix("b_").connect().await.unwrap();
    let runtime = stage.world.open(builder.mcp::<User>(&apart)).await;
    runtime.run::<User>(play("r", [call("b_files_read", json!({}))])).await.unwrap();
    assert_eq!((first.logged("call").len(), second.logged("call").len()), (0, 1));
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_setting_for_a_tool_that_is_not_there_is_refused() {
    let odd = Odd::new();
    for server in [odd.server().only(["hung"]), odd.server().idempotent(["hung"])] {
        assert_has(&refusal(server, Configuration).await, &["no tool `hung`", "hang"]);
    }
}

#[tokio::test]
async fn wrong_settings_are_refused_before_anything_is_reached() {
    let port = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = || McpServer::url(format!("http://{}/{KEY}", port.local_addr().unwrap()));
    for (server, why) in [
        (McpServer::url(KEY), "`https://` URL"),
        (url().env("A", KEY), "give it headers"),
        (url().header("a", format!("{KEY}\nb")), "control character in its header `a`"),
        (url().header(format!("Bearer {KEY}"), ""), "name is not valid"),
        (McpServer::command("true").header("a", KEY), "give it variables"),
        (McpServer::command("true").prefix("a."), "needs a prefix of"),
        (McpServer::command("true").cwd("missing"), "cannot start in `missing`"),
    ] {
        assert_has(&refusal(server, Configuration).await, &[why]);
    }
}

#[tokio::test]
async fn a_program_that_does_not_start_says_why_without_its_keys() {
    let shell = |script| McpServer::command("sh").args(["-c", script]).env("KEY", KEY);
    let echo =
        |args: &[&str]| McpServer::command("sh").args(["-c", "echo \"$@\" >&2", "sh"]).args(args);
    for (server, why) in [
        (McpServer::command("no-such-program"), "is it installed?"),
        (shell("echo \"$KEY is revoked\" >&2"), "it said:\n[redacted] is revoked"),
        (
            echo(&["--api-key", KEY, "--root", "some/notes"]),
            "--api-key [redacted] --root some/notes",
        ),
        (echo(&[&format!("--token={KEY}")]), "--token=[redacted]"),
        (echo(&["--header", &format!("Authorization: Bearer {KEY}")]), "Bearer [redacted]"),
        (echo(&[&format!("postgres://ada:{KEY}@db/shop")]), "ada:[redacted]@db"),
        (shell("cat >/dev/null").connect_timeout(Duration::from_millis(50)), "within 50ms"),
    ] {
        assert_has(&refusal(server, Unavailable).await, &[why]);
    }
}

#[tokio::test]
async fn headers_reach_the_server_and_never_a_message() {
    let deny = async |headers: HeaderMap| {
        (StatusCode::UNAUTHORIZED, format!("{:?} is wrong", headers["authorization"].to_str()))
    };
    let port = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp?key={KEY}", port.local_addr().unwrap());
    tokio::spawn(axum::serve(port, axum::Router::new().fallback(deny)).into_future());
    let server = McpServer::url(url).header("Authorization", format!("Bearer {KEY}"));
    assert_has(&refusal(server, Unavailable).await, &["401", "[redacted]"]);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn each_namespace_has_a_process_of_its_own_unless_they_share() {
    for (is_shared, processes) in [(false, 2), (true, 1)] {
        let (stage, odd) =
            (Stage { world: zeitlich_tests::World::patient(), ..Stage::new() }, Odd::new());
        let server = if is_shared { odd.server().shared() } else { odd.server() };
        let runtime = open(&stage, &server.connect().await.unwrap()).await;
        for (tenant, run) in [("a", "1"), ("b", "2"), ("a", "3")] {
            let runtime = runtime.namespace(&format!("{}{tenant}", stage.world.name));
            runtime.run::<User>(play(run, [call("files_read", json!({}))])).await.unwrap();
        }
        assert_eq!((odd.logged("start").len(), odd.logged("call").len()), (processes, 3));
    }
}

#[tokio::test]
async fn no_setting_leads_into_a_workspace() {
    let root = tempfile::tempdir().unwrap();
    let [workspace, link] = ["my project", "link"].map(|name| root.path().join(name));
    std::fs::create_dir(&workspace).unwrap();
    std::os::unix::fs::symlink(&workspace, &link).unwrap();
    std::os::unix::fs::symlink("/bin/sh", workspace.join("sh")).unwrap();
    let shell = || McpServer::command("sh").cwd(root.path());
    for (server, setting) in [
        (McpServer::command(workspace.join("sh")), "`command`"),
        (shell().cwd(&link), "`cwd`"),
        (shell().args(["my project/not-yet.sh"]), "`args`"),
        (shell().args(["-c", "exec link/server --quiet"]), "`args`"),
        (shell().args([format!("--directory={}", link.display())]), "`args`"),
        (shell().env("PYTHONPATH", format!("/lib:{}", link.display())), "`env`"),
    ] {
        assert_has(&refusal(server.outside(&workspace), Configuration).await, &[setting]);
    }
    let beside = shell().args(["-c", "echo started >&2"]).outside(&workspace);
    assert_has(&refusal(beside, Unavailable).await, &["it said:\nstarted"]);
}
