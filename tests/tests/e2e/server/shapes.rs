//! The JSON that clients are built on. Fields may be added here, and none removed or changed.

use std::collections::BTreeSet;

use super::*;

agent! {
    Archivist {
        system: "",
        tools: [leave_mark, pay, object],
        subagents: [Helper],
        sandbox: Lab { shutdown: snapshot },
    }
}

agent! { Lodger { system: "", tools: [leave_mark], sandbox: Lab { shutdown: pause } } }

/// The names and types in a value, with the names in order.
fn shape(value: &Value) -> String {
    let list = |parts: BTreeSet<String>| Vec::from_iter(parts).join(" ");
    match value {
        Value::Object(fields) if fields.contains_key("input_tokens") => "usage".to_owned(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, it)| format!("{name}:{}", shape(it)));
            format!("{{{}}}", list(fields.collect()))
        }
        Value::Array(items) => format!("[{}]", list(items.iter().map(shape).collect())),
        Value::String(_) => "s".to_owned(),
        Value::Number(_) => "n".to_owned(),
        Value::Bool(_) => "b".to_owned(),
        Value::Null => "null".to_owned(),
    }
}

/// The shapes of the items, each once and after its `label`, without the fields that all have.
fn shapes(items: &Value, label: &str, common: &[&str]) -> Vec<String> {
    let line = |item: &Value| {
        let mut fields = item.as_object().unwrap().clone();
        common.iter().for_each(|name| drop(fields.remove(*name).expect(name)));
        format!("{} {}", fields.remove(label).unwrap().as_str().unwrap(), shape(&fields.into()))
    };
    Vec::from_iter(BTreeSet::from_iter(items.as_array().unwrap().iter().map(line)))
}

#[tokio::test]
async fn runs_messages_and_events_keep_their_shapes() {
    let set = Set::new();
    let runtime = set.stage.world.open(set.builder().agent::<Archivist>().agent::<Lodger>()).await;
    let Site { ref api, .. } = Site::serving(&runtime).await;
    let acts = [call("object", json!({})), ask("Helper", []), paying("x"), Act::Fail];
    runtime.run::<Archivist>(play("r", acts)).await.unwrap();

    let run = api.get("runs/r").await.ok();
    assert_eq!(
        shape(&run),
        "{agent:s cost_usd:null error:null exit_reason:s forked_from:null handed_to:null is_workflow:b kept:[] metadata:{} parent:null \
         pending:[{agent:s arguments:s call_id:s deadline:null form:null id:s kind:s reason:null run_id:s tool:s url:null}] \
         positions:{from:n to:n} root:s run_id:s sandbox_id:s sent:[] started_at:s status:s text:s thread_id:s title:s turns:n \
         usage:usage worked_ms:n}"
    );
    assert_eq!(
        run["usage"],
        json!({"input_tokens": 50, "output_tokens": 25, "cache_read_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0})
    );
    let approval = json!({"item": run["pending"][0]["id"]});
    let run = api.post("runs/r/approve?wait=true", approval).await.ok();
    assert_eq!(shape(&run["error"]), "{code:s id:s message:s}");
    assert_eq!(
        shapes(&run["kept"], "kind", &["agent", "provider", "sandbox_id"]),
        ["snapshot {taken_at:s turn:null}"]
    );
    assert_eq!(
        shapes(&api.get("runs/r/messages").await.ok()["messages"], "role", &["position", "text"]),
        [
            "assistant {calls:[{arguments:s id:s name:s}] citations:[] cost_usd:null model:s response_id:null \
             served_model:null thinking:s usage:usage}",
            "tool {attachments:[] call_id:s is_error:b subagent:null}",
            "tool {attachments:[] call_id:s is_error:b subagent:{agent:s run_id:s thread_id:s}}",
            "user {attachments:[]}",
        ]
    );
    let events = &api.get("runs/r/timeline").await.ok()["events"];
    assert_eq!(
        shapes(events, "type", &["id", "run_id", "at", "took_ms"]),
        [
            "pending {}",
            "reply {cost_usd:null position:n turn:n usage:usage}",
            "result {position:n}",
            "rewound {position:n}",
            "sandbox {change:s provider:s sandbox_id:s}",
            "stopped {error:null exit_reason:s}",
            "stopped {error:{code:s id:s message:s} exit_reason:s}",
            "subagent {agent:s child_run_id:s position:n}",
            "user {position:n}",
        ]
    );

    runtime.run::<Lodger>(play("empty", [say("")]).max_turns(1)).await.unwrap();
    let kept = &api.get("runs/empty").await.ok()["kept"];
    assert_eq!(shapes(kept, "kind", &["agent", "provider", "sandbox_id"]), ["sandbox {paused:b}"]);
    let reply = api.follow("empty", 0).await.through("reply").await.pop().unwrap();
    assert_eq!([reply.get("position"), reply.get("message")], [Some(&Value::Null); 2]);
}
