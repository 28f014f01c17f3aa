//! A new version of the program takes over a run that waits.

use std::process::Command;
use std::time::Duration;

use zeitlich_tests::{World, on_temporal, server};

use super::*;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Old {
    visits: u32,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct New {
    visits: u32,
    label: Option<String>,
}

/// Changes the state.
#[tool]
async fn visit(state: &mut State<Old>) {
    state.visits += 1;
}

/// Changes the field that the new version added.
#[tool]
async fn label(name: String, state: &mut State<New>) {
    state.label = Some(name);
}

agent! { First { name: "Desk", system: "Old.", tools: [create, gated, visit], state: Old } }
agent! { Second { name: "Desk", system: "New.", tools: [create, gated, label], state: New } }

#[tokio::test]
async fn a_waiting_run_goes_on_with_a_new_prompt_tool_and_state_field() {
    let set = Set::new();
    let first = set.open::<First>().await;
    let calls = together([bare("visit"), with("create", "a"), with("gated", "b")]);
    let waiting = first.run::<First>(play("r", [calls, with("label", "c")])).await.unwrap();
    first.shut_down().await;

    let second = set.open::<Second>().await;
    assert_eq!(rest(second.approve("r", &waiting.pending[0].id)).await.exit, Exit::Completed);
    assert_eq!(set.ledger.lines(), ["a", "b"]);
    assert_eq!(set.stage.model.requests(), 3);
    let state: New = second.thread("r").await.unwrap().state().unwrap();
    assert_eq!(state, New { visits: 1, label: Some("c".to_owned()) });
}

/// The session of the run `r`, as it is stored.
struct StoredSession<'a>(&'a World);

impl StoredSession<'_> {
    fn read(&self) -> Value {
        let json = if on_temporal() {
            self.in_redis("HGET", None)
        } else {
            self.database().query_row("SELECT session FROM runs", [], |row| row.get(0)).unwrap()
        };
        serde_json::from_str(&json).unwrap()
    }

    fn write(&self, session: &Value) {
        let json = session.to_string();
        if on_temporal() {
            self.in_redis("HSET", Some(&json));
        } else {
            self.database().execute("UPDATE runs SET session = ?", [json]).unwrap();
        }
    }

    fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.0.path("test.db")).unwrap()
    }

    fn in_redis(&self, command: &str, value: Option<&str>) -> String {
        let key = format!("{{zeitlich:{}}}:run:r", self.0.name);
        let mut client = Command::new("redis-cli");
        client.args(["-e", "-u", &server("REDIS"), command, &key, "session"]).args(value);
        let output = client.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

/// An older worker must refuse the session from then on, or it would drop the newer fields.
#[tokio::test]
async fn a_commit_stamps_the_session_with_the_version_that_wrote_it() {
    let set = Set::new();
    let first = set.open::<First>().await;
    let acts = [with("gated", "a"), with("gated", "b")];
    let waiting = first.run::<First>(play("r", acts)).await.unwrap();
    first.shut_down().await;

    let stored = StoredSession(&set.stage.world);
    let mut session = stored.read();
    let newest = std::mem::replace(&mut session["plan"]["version"], json!(1));
    assert!(newest.as_u64().unwrap() > 1);
    stored.write(&session);

    let second = set.open::<First>().await;
    assert_eq!(rest(second.approve("r", &waiting.pending[0].id)).await.exit, Exit::WaitingForInput);
    assert_eq!(stored.read()["plan"]["version"], newest);
}

subagent! {
    /// Works below the desk.
    Junior { system: "", tools: [wait_at_gate, create] }
}

agent! { Busy { system: "", tools: [wait_at_gate, create], subagents: [Junior] } }

#[tokio::test]
async fn a_drain_finishes_the_steps_under_way_and_leaves_the_rest() {
    let set = Set::new();
    let old = set.open::<Busy>().await;
    let acts =
        [together([wait(), ask("Junior", [wait(), with("create", "a")])]), with("create", "b")];
    old.start::<Busy>(play("r", acts)).await.unwrap();
    set.stage.gate.reached_by(2).await;

    let mut drained = std::pin::pin!(old.drain());
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut drained).await.is_err());
    set.stage.gate.open();
    drained.await;
    assert_eq!((set.stage.model.requests(), set.ledger.lines().len()), (2, 0));

    let new = set.open::<Busy>().await;
    assert_eq!(rest(new.resume("r")).await.exit, Exit::Completed);
    assert_eq!(result_texts(&new, "r").await, ["passed", "done", "b"]);
    assert_eq!((set.stage.gate.arrivals(), set.stage.model.requests()), (2, 6));
}

#[tokio::test]
async fn a_process_that_is_older_than_a_session_leaves_it_alone() {
    let set = Set::new();
    let (world, builder) = (&set.stage.world, || set.builder().agent::<Busy>());
    let is_at_gate = async || set.stage.gate.arrivals() == 1;
    world.crash::<Busy>(builder(), play("r", [wait(), with("create", "a")]), is_at_gate).await;
    set.stage.gate.open();
    let stored = StoredSession(world);
    let (session, mut newer) = (stored.read(), stored.read());
    newer["plan"]["version"] = json!(999);
    stored.write(&newer);

    let older = world.open(builder()).await;
    let _recovery = older.recover();
    assert!(older.resume("r").await.unwrap_err().to_string().contains("upgrade"));
    // On Temporal the step is offered again once its worker is missed.
    tokio::time::sleep(if on_temporal() {
        3 * world.heartbeat
    } else {
        Duration::from_millis(300)
    })
    .await;
    assert_eq!((stored.read(), set.stage.gate.arrivals()), (newer, 1));

    // Stands in for the arrival of a newer worker.
    stored.write(&session);
    until(async || {
        let _ = older.resume("r").await;
        set.ledger.lines() == ["a"]
    })
    .await;
}
