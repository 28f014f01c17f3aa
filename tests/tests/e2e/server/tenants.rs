//! Mounting the API behind an application's own authentication.

use axum::extract::Request;
use axum::middleware::map_request;
use zeitlich::server::Caller;

use super::*;

/// Stands for real authentication.
async fn identify(mut request: Request) -> Request {
    if let Some(tenant) = request.headers().get("tenant") {
        let tenant = tenant.to_str().unwrap().to_owned();
        let caller = Caller::new().tenant(&tenant).context(&"trusted").metadata("user", "real");
        request.extensions_mut().insert(caller);
    }
    request
}

async fn site(api: Api) -> Site {
    let mut site =
        Site::of(Router::new().nest_service("/{app}", api).layer(map_request(identify))).await;
    site.api.url += "-of-mine";
    site
}

#[tokio::test]
async fn a_tenant_reaches_nothing_of_another() {
    let set = Set::new();
    let runtime = set.stage.world.open(set.builder()).await;
    let Site { ref api, .. } = site(Api::per_tenant(runtime.clone())).await;
    let [own, other] =
        ["a", "b"].map(|it| api.with("tenant", &format!("{}{it}", set.stage.world.name)));
    let run = own.post("runs?wait=true", starting("r", [paying("x")])).await.ok();

    assert_eq!(other.get("runs").await.ok()["runs"], json!([]));
    for path in ["runs/r", "runs/r/messages", "runs/r/timeline", "runs/r/events", "runs?parent=r"] {
        other.get(path).await.refused(404, "unknown_run", "`r`");
        api.get(path).await.refused(401, "no_tenant", "`Caller`");
        api.with("tenant", "").get(path).await.refused(401, "no_tenant", "`Caller`");
    }
    let item = &run["pending"][0]["id"];
    for (action, body) in [
        ("approve", json!({"item": item})),
        ("deny", json!({"item": item})),
        ("answer", json!({"item": item, "text": "x"})),
        ("messages", json!({"text": "x"})),
        ("fork", json!({"prompt": "x"})),
        ("cancel", json!({})),
        ("resume", json!({})),
    ] {
        other.post(&format!("runs/r/{action}"), body).await.refused(404, "unknown_run", "`r`");
    }
    assert_eq!(other.post("runs?wait=true", starting("r", [])).await.ok()["positions"]["from"], 0);
    assert_eq!(own.get("runs/r").await.ok(), run);
    let namespaces = runtime.namespaces().await.unwrap();
    assert!(
        ["a", "b"]
            .iter()
            .all(|it| namespaces.contains(&format!("{0}\u{1f}{0}{it}", set.stage.world.name)))
    );

    let unscoped = site(Api::builder(runtime).show_causes().build()).await;
    unscoped.api.with("tenant", "a").get("runs").await.refused(500, "setup", "per_tenant");
}

#[tokio::test]
async fn a_body_cannot_forge_what_the_middleware_says() {
    let set = Set::new();
    let site = site(Api::per_tenant(set.stage.world.open(set.builder()).await)).await;
    let api = site.api.with("tenant", &set.stage.world.name);
    let mut body = starting("r", [call("whoami", json!({}))]);
    body["metadata"] = json!({"user": "forged"});
    api.post("runs?wait=true", body.clone()).await.ok();
    assert_eq!(api.texts("r", "tool").await, [r#"Some("trusted") Some("real")"#]);
    body["context"] = json!("forged");
    api.post("runs", body).await.refused(400, "invalid_request", "unknown field `context`");
}

#[tokio::test]
async fn the_interrupted_runs_of_every_tenant_go_on() {
    let set = Set::new();
    let (world, gate) = (&set.stage.world, &set.stage.gate);
    let request = play("r", [wait()]).context(&"trusted");
    world.crash::<Desk>(set.builder(), request, async || gate.arrivals() > 0).await;
    gate.open();
    let site = site(Api::per_tenant(world.open(set.builder()).await.any_namespace(""))).await;
    site.api.with("tenant", &world.name).once("r", "completed").await;
}

#[tokio::test]
async fn no_name_leads_out_of_a_namespace() {
    let set = Set::new();
    let outer = set.stage.world.open(set.builder()).await;
    let (name, top) = (&set.stage.world.name, outer.any_namespace(""));
    let views = [
        outer.clone(),
        outer.namespace(""),
        outer.namespace(name),
        outer.namespace("").namespace(name),
    ];
    for (number, view) in views.iter().enumerate() {
        view.run::<Desk>(play(name, [say(&number.to_string())])).await.unwrap();
    }
    let posing = [
        top.clone(),
        top.namespace("").namespace(name),
        top.namespace(&format!("{name}\u{1f}{name}")),
    ];
    for view in posing {
        assert!(view.run_info(name).await.is_err());
    }
    let mut texts = Vec::new();
    for full in top.namespaces().await.unwrap().iter().filter(|it| it.starts_with(name)) {
        texts.push(top.any_namespace(full).run_info(name).await.unwrap().text);
    }
    assert_eq!(texts, ["0", "1", "3", "2"]);
}
