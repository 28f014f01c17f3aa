//! The OpenAPI document, held against the server by Schemathesis.

use zeitlich::testing::{Answer, ScriptedModel};

use super::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Python with Schemathesis"]
async fn the_server_does_what_its_document_says() {
    let set = Set::new();
    let model = ScriptedModel::from_fn(|request| match request.messages {
        [only] if only.text() == "Go." => Answer::call("leave_mark", json!({"name": "a"}))
            .and_subagent("Helper", "Help.")
            .and_call("pay", json!({"to": "ann"})),
        _ => Answer::text("Done."),
    });
    let runtime = set.stage.world.open(set.builder().model(model)).await;
    for id in ["waiting", "ended"] {
        runtime.run::<Desk>(RunRequest::new("Go.").id(id)).await.unwrap();
    }
    let item = runtime.run_info("ended").await.unwrap().pending.remove(0);
    runtime.approve("ended", &item.id).await.unwrap().outcome().await.unwrap();
    let site = Site::serving(&runtime).await;

    let api = format!("{}/api", site.api.url);
    let mut judge = tokio::process::Command::new(std::env::var("ZEITLICH_TEST_PYTHON").unwrap());
    judge.args([
        "-m",
        "schemathesis.cli",
        "--config-file",
        concat!(env!("CARGO_MANIFEST_DIR"), "/tools/schemathesis.toml"),
    ]);
    judge.args(["run", &format!("{api}/openapi.json"), "--url", &api]);
    let done = judge
        .current_dir(set.stage.world.path(""))
        .env("NO_PROXY", "127.0.0.1")
        .output()
        .await
        .unwrap();
    let said = String::from_utf8_lossy(&done.stdout);
    assert!(
        done.status.success() && said.contains("Tested: 20"),
        "{said}{}",
        String::from_utf8_lossy(&done.stderr)
    );
}
