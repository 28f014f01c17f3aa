//! What each kind of caller may do.

use axum::extract::Request;
use axum::middleware::map_request;
use zeitlich::server::{Caller, Right};

use super::*;

async fn identify(mut request: Request) -> Request {
    let name = request.headers()["user"].to_str().unwrap().to_owned();
    let user = Caller::new().user(&name).context(&"the same for all");
    let caller = match name.as_str() {
        "nobody" => return request,
        "nameless" => Caller::new(),
        "by context" => Caller::new().context(&name),
        "reader" => user.may(Right::ReadAll),
        "approver" => user.may(Right::ReadAll).may(Right::Approve),
        "webhook" => user.may(Right::ReadAll).may(Right::Signal),
        "agent" => user.may(Right::ActOnAll),
        "operator" => user.operator(),
        _ => user,
    };
    request.extensions_mut().insert(caller);
    request
}

async fn desk(set: &Set) -> (Runtime, Site) {
    let runtime = set.stage.world.open(set.builder()).await;
    let app = Router::new().nest_service("/agents", Api::new(runtime.clone()));
    (runtime, Site::of(app.layer(map_request(identify))).await)
}

const CALLERS: [&str; 10] = [
    "nobody", "nameless", "", "stranger", "owner", "reader", "approver", "webhook", "agent",
    "operator",
];

#[tokio::test]
async fn every_route_against_every_kind_of_caller() {
    let set = Set::new();
    let (runtime, site) = desk(&set).await;
    let question = call("AskUserQuestion", json!({"questions": [{"question": "Which?"}]}));
    let (text, prompt) = (json!({"text": "x"}), json!({"prompt": script([])}));
    let ag_ui = |messages, resume| json!({"threadId": "RUN", "runId": "x", "messages": messages, "resume": resume});
    let resume =
        |item, payload| json!([{"interruptId": item, "status": "resolved", "payload": payload}]);
    // A letter for each caller: Unauthorised, Hidden, Forbidden, Taken, or `+` if the rights suffice.
    let table = [
        ("agents", Value::Null, "UUU+++++++"),
        ("runs", Value::Null, "UUU+++++++"),
        ("runs?parent=RUN", Value::Null, "UUUH++++++"),
        ("runs?before=RUN", Value::Null, "UUUH++++++"),
        ("runs/RUN", Value::Null, "UUUH++++++"),
        ("runs/RUN/messages", Value::Null, "UUUH++++++"),
        ("runs/RUN/timeline", Value::Null, "UUUH++++++"),
        ("runs/RUN/decisions", Value::Null, "UUUH++++++"),
        ("runs/RUN/jobs", Value::Null, "UUUH++++++"),
        ("runs/RUN/diff", Value::Null, "UUUHF+++++"),
        ("usage", Value::Null, "UUUFF+++++"),
        ("openapi.json", Value::Null, "UUU+++++++"),
        ("runs/RUN/events?after=999", Value::Null, "UUUH++++++"),
        ("runs", prompt.clone(), "UUU+++++++"),
        ("runs", json!({"prompt": "[]", "thread_id": "RUN"}), "UUUF+FFF++"),
        ("runs", json!({"prompt": "PROMPT", "thread_id": "RUN", "run_id": "RUN"}), "UUUT+TTT++"),
        ("runs/RUN/fork", prompt, "UUUH+FFF++"),
        ("runs/RUN/messages", text, "UUUH+FFF++"),
        ("runs/RUN/cancel", json!({}), "UUUH+FFF++"),
        ("runs/RUN/resume", json!({}), "UUUH+FFF++"),
        ("runs/RUN/approve", json!({"item": "APPROVAL"}), "UUUHFF+FF+"),
        ("runs/RUN/deny", json!({"item": "APPROVAL"}), "UUUHFF+FF+"),
        ("runs/RUN/answer", json!({"item": "QUESTION", "text": "x"}), "UUUH+F+F++"),
        ("runs/RUN/deny", json!({"item": "QUESTION"}), "UUUH+F+F++"),
        ("runs/RUN/signals/paid", json!({}), "UUUHFFF+F+"),
        (
            "ag-ui",
            ag_ui(json!([{"id": "m", "role": "user", "content": "x"}]), json!([])),
            "UUUF+FFF++",
        ),
        ("ag-ui", ag_ui(json!([]), json!([])), "UUUH++++++"),
        ("ag-ui", ag_ui(json!([]), resume("APPROVAL", json!({"approved": true}))), "UUUHFF+FF+"),
        ("ag-ui", ag_ui(json!([]), resume("QUESTION", json!("x"))), "UUUH+F+F++"),
    ];
    let document = site.api.with("user", "owner").get("openapi.json").await.ok();
    for path in document["paths"].as_object().unwrap().keys() {
        let path = path[1..].replace("{run}", "RUN").replace("{signal}", "paid");
        assert!(table.iter().any(|(route, ..)| route.split('?').next() == Some(&path)), "{path}");
    }
    let (acts, mut runs) = ([together([paying("x"), question])], 0..);
    for (route, body, expected) in table {
        let (mut found, mut run) = (String::new(), Value::Null);
        for caller in CALLERS {
            // A request that was let through may have changed the last one.
            if run.is_null() || found.ends_with('+') && !body.is_null() {
                let start = starting(&format!("r{}", runs.next().unwrap()), acts.clone());
                run = site.api.with("user", "owner").post("runs?wait=true", start).await.ok();
            }
            let (api, id) = (site.api.with("user", caller), &run["run_id"]);
            let path = route.replace("RUN", id.as_str().unwrap());
            let reply = if body.is_null() {
                api.get(&path).await
            } else {
                let mut body = body.to_string();
                let values = [
                    ("RUN", id.clone()),
                    ("PROMPT", script(acts.clone()).into()),
                    ("APPROVAL", item(&run, "approval")),
                    ("QUESTION", item(&run, "answer")),
                ];
                for (name, value) in values {
                    body = body.replace(&format!("\"{name}\""), &value.to_string());
                }
                let request = api.request(reqwest::Method::POST, &path);
                let response = request
                    .header("content-type", "application/json")
                    .body(body)
                    .send()
                    .await
                    .unwrap();
                Reply {
                    status: response.status().as_u16(),
                    body: response.text().await.unwrap().into(),
                }
            };
            let is_anothers = reply.body.to_string().contains("another's run has the id");
            found.push(match reply.status {
                401 => 'U',
                404 => 'H',
                403 => 'F',
                409 if is_anothers => 'T',
                500.. => panic!("{reply:?}"),
                _ => '+',
            });
        }
        assert_eq!(found, expected, "{route} {body}");
    }
    runtime.shut_down().await;
}

fn item(run: &Value, kind: &str) -> Value {
    run["pending"].as_array().unwrap().iter().find(|it| it["kind"] == kind).unwrap()["id"].clone()
}

#[tokio::test]
async fn a_caller_lists_and_continues_only_its_own_threads() {
    let set = Set::new();
    let (runtime, site) = desk(&set).await;
    let [ada, bob, staff] = ["ada", "by context", "operator"].map(|it| site.api.with("user", it));
    for (caller, id) in [(&ada, "a1"), (&bob, "b1"), (&ada, "a2"), (&bob, "b2")] {
        caller.post("runs?wait=true", starting(id, [ask("Helper", [])])).await.ok();
    }
    let on = |thread, id| json!({"prompt": script([]), "thread_id": thread, "run_id": id});
    staff.post("runs?wait=true", on("a1", "reply")).await.ok();
    let listed = async |caller: &Client, query: &str| {
        column(&caller.get(&format!("runs?{query}")).await.ok()["runs"], "run_id")
    };
    assert_eq!(listed(&ada, "").await, ["a2", "a1"]);
    assert_eq!(listed(&bob, "").await, ["b2", "b1"]);
    assert_eq!(ada.get("runs?limit=1").await.ok()["next"], "a2");
    assert_eq!(listed(&ada, "before=a2").await, ["a1"]);
    assert_eq!(listed(&ada, "thread_id=a1").await, ["reply", "a1"]);
    assert!(listed(&bob, "thread_id=a1").await.is_empty());

    let child = ada.get("runs?parent=a1").await.ok()["runs"][0].take();
    let path = format!(
        "runs/{}",
        percent_encoding::utf8_percent_encode(
            child["run_id"].as_str().unwrap(),
            percent_encoding::NON_ALPHANUMERIC
        )
    );
    assert_eq!([ada.get(&path).await.status, bob.get(&path).await.status], [200, 404]);
    ada.get("runs/reply/messages").await.ok();
    ada.post("runs/reply/fork", json!({"prompt": "[]"})).await.refused(
        403,
        "not_allowed",
        "ActOnAll",
    );
    assert_eq!(ada.post("runs?wait=true", on("a1", "a3")).await.status, 201);

    let of_child = child["thread_id"].as_str().unwrap();
    bob.post("runs", on(of_child, "b3")).await.refused(403, "not_allowed", "another's thread");
    let forged = json!({"prompt": "[]", "metadata": {"zeitlich.user": "ada"}});
    bob.post("runs", forged).await.refused(400, "invalid_request", "the server's to set");
    runtime.shut_down().await;
}

#[tokio::test]
async fn only_the_staff_read_who_decided_and_their_note() {
    let set = Set::new();
    let (runtime, site) = desk(&set).await;
    let [owner, approver] = ["owner", "approver"].map(|it| site.api.with("user", it));
    let run = owner.post("runs?wait=true", starting("r", [paying("ann")])).await.ok();
    let approval =
        json!({"item": item(&run, "approval"), "arguments": {"to": "bob"}, "note": "Suspicious."});
    approver.post("runs/r/approve?wait=true", approval).await.ok();
    for (caller, by, note) in
        [(&approver, json!("approver"), json!("Suspicious.")), (&owner, Value::Null, Value::Null)]
    {
        let decision = caller.get("runs/r/decisions").await.ok()["decisions"][0].take();
        assert_eq!((&decision["by"], &decision["note"]), (&by, &note));
        assert_eq!(
            (&decision["call_id"], &decision["arguments"]),
            (&run["pending"][0]["call_id"], &json!(r#"{"to":"bob"}"#))
        );
    }
    assert!(!owner.get("runs/r/messages").await.ok().to_string().contains("Suspicious"));
    runtime.shut_down().await;
}
