//! Sign-ins, forms and visits on the command line.

use serde_json::json;
use zeitlich_tests::HeldPort;

use super::process::{Launch, ask, assert_has};
use super::scene::{CODER, Scene, results};
use super::steps::{call, then_done};
use crate::mcp::fake::{Fake, SECRET, booked};

fn scene_with(fake: &Fake, port: &HeldPort) -> Scene {
    let scene = Scene::new(CODER);
    let server = json!({"url": fake.url(), "oauth": {"redirectUri": format!("http://127.0.0.1:{port}/back")}});
    scene.write("mcp.json", json!({"mcpServers": {"fake": server}}).to_string());
    scene
}

fn calling(scene: &Scene, id: &str, tool: &str) -> Launch {
    scene.run(id, &then_done([call(tool, json!({}))])).args(&["--mcp", "mcp.json"])
}

/// Signs in at the address in `shown`, and follows the way back.
fn browse(fake: &Fake, shown: &str) {
    let url = shown.lines().find(|line| line.contains("/authorize?")).unwrap();
    let get = |url: &str| ask("curl", &["--silent", "--noproxy", "*", "--url", url]);
    let back = fake.sign_in(url, "ada");
    assert_has(&get(&back.replace("state=", "state=other")), &["No such sign-in"]);
    assert_has(&get(&back), &["You are signed in"]);
}

#[test]
fn a_sign_in_lists_the_tools_and_its_tokens_reach_no_run() {
    let (fake, port) = (Fake::guarded(), HeldPort::new());
    fake.state().guards_list = true;
    let scene = scene_with(&fake, &port);
    calling(&scene, "r", "whoami").exits(1).says(&["sign-in --mcp"]);
    let signing_in = scene.command(&["sign-in", "--mcp", "mcp.json"]).start();
    signing_in.wait_until_it_says("--address");
    browse(&fake, &signing_in.stderr());
    signing_in.exits(0).says(&["`fake` lists 5 tools"]);

    calling(&scene, "r", "whoami").exits(0);
    assert_eq!(results(&scene.show("r")), ["ada"]);
    let has_token =
        |file: &_| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(SECRET);
    let [file] = &Vec::from_iter(scene.files("").into_iter().filter(has_token))[..] else {
        panic!()
    };
    let above = file.ancestors().nth(2).unwrap().to_str().unwrap();
    let flags = ["--shell", "isolated", "--read-only", above];
    scene.run("peek", "hello").args(&flags).exits(1).says(&["could read the tokens"]);
}

#[test]
fn a_run_waits_for_a_sign_in_from_another_machine_or_at_the_terminal() {
    let (fake, port) = (Fake::guarded(), HeldPort::new());
    let scene = scene_with(&fake, &port);
    let waiting = calling(&scene, "r", "whoami").args(&["--json"]).exits(3).json();
    assert_eq!(waiting["pending"][0]["kind"], "sign_in");
    let back = fake.sign_in(waiting["pending"][0]["url"].as_str().unwrap(), "bob");
    scene.command(&["sign-in", "r", "--address", &back]).exits(0);
    assert_eq!(results(&scene.show("r")), ["bob"]);

    let mut terminal = calling(&scene, "more", "write").on_terminal();
    browse(&fake, &terminal.shows("--address"));
    terminal.exits(0);
    assert_eq!(results(&scene.show("more")), ["ada"]);
}

#[test]
fn a_form_is_filled_in_by_a_command_or_at_the_terminal() {
    let scene = scene_with(&Fake::start(), &HeldPort::new());
    calling(&scene, "r", "book").exits(3).says(&[
        "travels?",
        "name (string; required)",
        "answer r JSON",
    ]);
    scene.command(&["answer", "r", "Ada"]).exits(2).says(&["a JSON object"]);
    scene
        .command(&["answer", "r", r#"{"name": "Ada"}"#])
        .exits(3)
        .says(&["open https://pay.example/1"]);
    scene.command(&["approve", "r"]).exits(0);

    let mut terminal = calling(&scene, "typed", "book").on_terminal();
    for (seats, then) in [("many", "needs a whole number"), ("-", "pay.example")] {
        terminal.answers("why not] ", "y");
        terminal.answers("required): ", "Ada");
        terminal.answers("default 1): ", seats);
        terminal.shows(then);
    }
    terminal.answers("why not] ", "y");
    terminal.exits(0);
    let filled = json!({"action": "accept", "content": {"name": "Ada", "seats": 1}});
    for run in ["r", "typed"] {
        assert_eq!(
            booked(&results(&scene.show(run))[0]),
            json!({"a": filled, "b": {"action": "accept"}})
        );
    }
}
