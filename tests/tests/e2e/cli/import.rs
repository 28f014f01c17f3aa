//! `import`.

use serde_json::json;
use zeitlich_tests::script;

use super::process::assert_has;
use super::scene::{CODER, Scene};

const ARCHIVE: &[u8] = include_bytes!("../../../fixtures/typescript-archive.json.gz");

#[test]
#[ignore = "needs Node.js"]
fn an_archive_is_imported_under_its_name_and_continued() {
    let scene = Scene::new(CODER);
    scene.write("old.v2.json.gz", ARCHIVE);
    scene.done(&["import", "old.v2.json.gz"]).prints(&["`old.v2`"]);
    scene.command(&["import", "old.v2.json.gz"]).exits(1).says(&["already exists"]);
    let copy = scene.done(&["import", "old.v2.json.gz", "--as", "copy", "--json"]).json();
    assert_eq!(copy, json!({ "thread_id": "copy", "messages": 9, "omissions": [] }));

    let run = scene.run("r", &script(json!([{ "text": "Onward" }])));
    run.args(&["--thread", "old.v2"]).exits(0).prints(&["Onward"]);
    assert_has(&scene.service().last_request().to_string(), &["All done.", "signature"]);
    scene.service().assert_nothing_refused();
}

#[test]
fn a_bad_source_is_named_and_makes_no_database() {
    let scene = Scene::offline(CODER);
    scene.write("bad.json", r#"{"v":1,"messages":["{}"]}"#);
    let sources = [
        ("bad.json", "message 1 of 1"),
        ("missing.json", "missing.json"),
        ("project", "cannot be read"),
        ("s3://bucket/t.json.gz", "download"),
        ("redis://:secret@127.0.0.1", "--thread"),
    ];
    for (source, says) in sources {
        let refused = scene.command(&["import", source]).exits(2).says(&[says]);
        assert!(!refused.stderr.contains("secret") && !scene.path("runs.db").exists());
    }
}
