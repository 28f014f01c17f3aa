//! Whatever is imported can be read back and continued.

use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich_tests::{Fuzzer, World, builder};

use super::*;

agent! { Heir { system: "", tools: [TaskCreate] } }

fn state() -> Value {
    let task = json!({"id": "1", "subject": "s", "status": "pending", "metadata": {"k": "v"}});
    json!({"tasks": [["1", task]], "custom": {"n": 4}})
}

#[tokio::test]
async fn a_damaged_thread_is_refused_or_goes_on() {
    let model = ScriptedModel::from_fn(|request| match request.messages.last().unwrap().text() {
        text if text == "Plan." => {
            Answer::call("TaskCreate", json!({"subject": "s", "description": "d"}))
        }
        _ => Answer::text("Done."),
    });
    let (world, samples) = (World::new(), ADAPTERS.map(stored));
    let runtime = world.open(builder().agent::<Heir>().model(model)).await;
    let mut accepted = 0;
    for mut fuzzer in Fuzzer::rounds(60) {
        let (mut messages, mut state) = (fuzzer.pick(&samples).clone(), state());
        match messages.get_mut(fuzzer.usize(..12)) {
            Some(message) => *message = fuzzer.json_text(&serde_json::from_str(message).unwrap()),
            None => state = fuzzer.json(&state),
        }
        let archive = json!({"v": 1, "messages": messages, "state": state}).to_string();
        let Ok(thread) = TypeScriptThread::from_archive(archive.as_bytes()) else { continue };

        accepted += 1;
        let id = accepted.to_string();
        runtime.import_thread(&*id, &thread).await.unwrap();
        let outcome = runtime.run::<Heir>(RunRequest::new("Plan.").continue_thread(&*id)).await;
        assert_eq!(outcome.unwrap().exit, Exit::Completed);
        assert!(runtime.thread(&*id).await.unwrap().messages.starts_with(thread.messages()));
    }
    assert!(accepted > 15, "{accepted}");
}

#[test]
fn a_damaged_archive_is_read_or_refused_briefly() {
    let plain = json!({"v": 1, "messages": stored("langChain"), "state": state()}).to_string();
    let mut accepted = 0;
    for mut fuzzer in Fuzzer::rounds(500) {
        let valid = *fuzzer.pick(&[ARCHIVE, plain.as_bytes()]);
        match TypeScriptThread::from_archive(&fuzzer.bytes(valid)[..]) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(error.to_string().len() < 600, "{error}"),
        }
    }
    assert!(accepted > 10, "{accepted}");
}
