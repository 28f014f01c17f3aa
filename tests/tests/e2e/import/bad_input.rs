use std::io::{self, Read};

use serde_json::json;
use zeitlich::Error;
use zeitlich::import::TypeScriptThread;

use super::{ADAPTERS, ARCHIVE, anthropic, read, stored};

#[track_caller]
fn assert_refused(result: Result<TypeScriptThread, Error>, says: &[&str]) {
    let Err(Error::Request(message)) = result else { panic!("{result:?}") };
    assert_eq!(message.kind(), zeitlich::RequestErrorKind::InvalidImport);
    assert!(
        says.iter().all(|part| message.message().contains(part)) && message.message().len() < 600,
        "{message}"
    );
}

#[test]
fn a_bad_message_is_named_with_its_cause() {
    let image = json!({ "type": "image", "source": { "media_type": "image/png", "data": "?" } });
    let bad = [
        ("{\"id\":".to_owned(), "EOF"),
        (json!("long ".repeat(9999)).to_string(), "expected a message"),
        (json!({ "id": "m" }).to_string(), "neither `message`"),
        (anthropic("robot", json!("")).to_string(), "message.role: unknown variant `robot`"),
        (anthropic("user", json!(7)).to_string(), "neither a string nor a list"),
        (anthropic("user", json!([{ "type": "text" }])).to_string(), "`text`"),
        (anthropic("user", json!([{ "type": "tool_result" }])).to_string(), "`tool_use_id`"),
        (anthropic("user", json!([image])).to_string(), "not base64"),
        (json!({ "content": { "role": "user", "parts": [7] } }).to_string(), "expected a part"),
        (json!({ "type": "ai", "data": {} }).to_string(), "`content`"),
    ];
    for (message, cause) in bad {
        let good = anthropic("user", json!("Hello")).to_string();
        assert_refused(read(&[good, message]), &["message 2 of 2", cause]);
    }
}

#[test]
fn a_bad_archive_is_refused_with_its_cause() {
    let bad: [(&[u8], _); 7] = [
        (b"", "not an archive"),
        (b"{}", "`v`"),
        (br#"{"v":2}"#, "version 2"),
        (br#"{"v":1,"messages":[{}]}"#, "messages[0]"),
        (br#"{"v":1,"messages":[],"state":{"tasks":[["1",{}]]}}"#, "its state: tasks[0]"),
        (b"\xff\xfe{\0", "UTF-8"),
        (&ARCHIVE[..ARCHIVE.len() - 1], "cannot be read"),
    ];
    for (archive, cause) in bad {
        assert_refused(TypeScriptThread::from_archive(archive), &[cause]);
    }
}

#[test]
fn what_could_be_stored_but_not_read_back_is_refused() {
    let deep = (0..101).fold(json!(0), |it, _| json!([it]));
    let gemini = json!({ "role": "model", "parts": [{ "text": "a" }, { "other": deep }] });
    let blocks = json!([{ "type": "text", "text": "a" }, { "type": "other", "data": deep }]);
    for message in [anthropic("assistant", blocks), json!({ "content": gemini })] {
        assert_refused(read(&[message]), &["message 1 of 1", "100 levels"]);
    }
    let task = json!({ "id": "1", "subject": "s", "status": "dropped" });
    for (state, cause) in [
        (json!({ "custom": { "a": deep } }), "100 levels"),
        (json!({ "tasks": [["1", task]] }), "unknown variant `dropped`"),
    ] {
        let archive = json!({ "v": 1, "messages": [], "state": state }).to_string();
        assert_refused(TypeScriptThread::from_archive(archive.as_bytes()), &["its state", cause]);
    }
}

#[test]
fn an_endless_archive_is_refused() {
    assert_refused(TypeScriptThread::from_archive(io::repeat(b' ')), &["256 MiB"]);

    // Gzip members may follow one another. This one holds 1 MiB of spaces.
    let member = include_bytes!("../../../fixtures/spaces.gz").repeat(257);
    assert_refused(
        TypeScriptThread::from_archive(member.as_slice().chain(io::repeat(0))),
        &["256 MiB"],
    );
}

#[test]
fn an_archive_may_be_saved_by_an_editor() {
    let archive = json!({ "v": 1, "messages": stored("anthropic") });
    let saved = format!("\u{feff}{archive:#}\n\n").replace('\n', "\r\n");
    assert_eq!(TypeScriptThread::from_archive(saved.as_bytes()).unwrap().messages().len(), 9);
}

#[test]
fn a_damaged_sample_is_read_or_refused_by_its_number() {
    let mut random = fastrand::Rng::with_seed(2);
    for adapter in ADAPTERS {
        let whole = stored(adapter);
        for _ in 0..300 {
            let (mut messages, number) = (whole.clone(), random.usize(..whole.len()));
            let mut letters: Vec<_> = messages[number].chars().collect();
            let at = random.usize(..letters.len());
            letters[at] = random.choice(['"', '\\', '{', ']', 'é', '0']).unwrap();
            messages[number] = letters.into_iter().collect();
            if let refused @ Err(_) = read(&messages) {
                assert_refused(refused, &[&format!("message {} of", number + 1)]);
            }
        }
    }
}
