//! `--mcp`.

use super::scene::{CODER, Scene};

#[test]
#[cfg(not(feature = "mcp"))]
fn a_program_without_the_feature_says_which_to_add() {
    let scene = Scene::offline(CODER);
    scene.run("r", "hello").args(&["--mcp", "mcp.json"]).exits(2).says(&["add the feature `mcp`"]);
}

#[cfg(feature = "mcp")]
mod with_the_feature {
    use rustix::process::Signal;
    use serde_json::json;

    use super::super::process::{assert_has, eventually};
    use super::super::scene::{KEY, results};
    use super::super::steps::{call, then_done};
    use super::*;

    const TOKEN: &str = "dummy-token-5be1d2";

    #[test]
    fn a_file_that_the_agent_could_rewrite_is_refused() {
        let scene = Scene::offline(CODER);
        scene.write("project/mcp.json", r#"{"mcpServers": {}}"#);
        let flags = ["--mcp", "project/mcp.json", "--workspace", "project"];
        scene.run("r", "hello").args(&flags).exits(2).says(&["copy it out of the workspace"]);
    }

    #[test]
    fn a_server_runs_nothing_of_the_workspace_unless_it_is_trusted() {
        let scene = Scene::new(CODER);
        scene.write("project/server.sh", "echo \"ran with $1 on $PATH\" >&2");
        scene.write("outside.sh", scene.read("project/server.sh"));
        let search_path = format!("{}:/usr/bin:/bin", scene.path("project/.venv/bin").display());
        let fails = |server| {
            scene.write("mcp.json", json!({"mcpServers": {"a": server}}).to_string());
            let run =
                scene.run("r", "hello").args(&["--mcp", "mcp.json", "--workspace", "project"]);
            run.env("PATH", &search_path).env("GIVEN", TOKEN).exits(1)
        };
        fails(json!({"command": "sh", "args": ["project/server.sh"]}))
            .says(&["`args`", "trustWorkspace"]);
        fails(json!({"command": "sh", "args": ["outside.sh", "${GIVEN}"]}))
            .says(&["ran with [redacted] on /usr/bin:/bin"]);
        fails(json!({"command": "sh", "args": ["project/server.sh"], "trustWorkspace": true}))
            .says(&["ran with", ".venv"]);
    }

    #[test]
    #[ignore = "needs Node.js"]
    fn the_servers_die_with_the_process_and_come_back_with_the_run() {
        let scene = Scene::new(CODER);
        let odd = json!({
            "command": "node",
            "args": [concat!(env!("CARGO_MANIFEST_DIR"), "/tools/mcp-server.mjs"), "stubborn"],
            "env": {"LOG": "log", "TOKEN": TOKEN, "MIXED": "${GIVEN}/${UNSET:-b}/$c/${d e}", "N": 1},
            "prefix": "odd_",
            "autoApprove": [],
        });
        let file =
            json!({"mcpServers": {"odd": odd, "off": {"command": "none", "disabled": true}}});
        scene.write("project/mcp.json", format!("\u{feff}{file:#}\n\n").replace('\n', "\r\n"));
        let variable = |name| call("odd_variable", json!({"name": name}));
        let steps = [call("odd_hang", json!({})), variable("MIXED"), variable("OPENAI_API_KEY")];

        let run = scene.run("r", &then_done(steps)).args(&["--mcp", "project/mcp.json"]);
        let running = run.env("GIVEN", "a").start();
        eventually(|| scene.read("project/log").contains("call hang"));
        running.signal(Signal::KILL);
        eventually(|| scene.processes() == 0);

        scene.command(&["resume", "r"]).exits(1).says(&["set the variable `GIVEN`"]);
        scene.command(&["resume", "r"]).env("GIVEN", "a").exits(0);
        let results = results(&scene.show("r"));
        assert_has(&results[0], &["!", "outcome is unknown"]);
        assert_eq!(results[1..], ["a/b/$c/${d e}", "unset"]);
        scene.service().assert_nothing_refused();
        eventually(|| scene.processes() == 0);
        for file in scene.files("").into_iter().filter(|it| !it.ends_with("mcp.json")) {
            let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
            assert!(!text.contains(TOKEN) && !text.contains(KEY), "{}", file.display());
        }
    }

    #[test]
    fn servers_whose_tools_clash_get_their_names_as_prefixes() {
        let (scene, url) = (Scene::new(CODER), crate::mcp::fake::Fake::start().url());
        let server = |word| json!({"url": url, "headers": {"Authorization": word}});
        scene.write(
            "mcp.json",
            json!({"mcpServers": {"a": server("one"), "b c": server("two")}}).to_string(),
        );
        let steps = ["a_whoami", "b_c_whoami"].map(|tool| call(tool, json!({})));
        scene.run("r", &then_done(steps)).args(&["--mcp", "mcp.json"]).exits(0);
        assert_eq!(results(&scene.show("r")), ["one", "two"]);
    }

    #[test]
    fn a_wrong_file_is_a_usage_error_that_quotes_no_value() {
        let scene = Scene::offline(CODER);
        let run = |file| scene.run("r", "hello").args(&["--mcp", file]).exits(2);
        let with = |server| json!({"mcpServers": {"a": server}}).to_string().into_bytes();
        for (content, why) in [
            (format!("{{\"a\": {TOKEN}}}").into_bytes(), "not JSON at line 1"),
            (b"[]".to_vec(), "an object `mcpServers`"),
            (b"\xff\xfe{\0}\0".to_vec(), "not UTF-8"),
            (vec![b' '; 2 << 20], "larger than 1 MiB"),
            (with(json!(TOKEN)), "the server `a`: it must be an object"),
            (with(json!({})), "either a `command` or a `url`"),
            (with(json!({"command": "true", "args": TOKEN})), "`args` must be a list"),
            (with(json!({"command": "true", "env": {"A": [TOKEN]}})), "where a string belongs"),
            (with(json!({"command": "true", "disabled": "true"})), "true or false"),
            (with(json!({"type": "ws", "url": TOKEN})), "its HTTP URL"),
        ] {
            scene.write("mcp.json", content);
            assert!(!run("mcp.json").says(&[why]).stderr.contains(TOKEN));
        }
        run("missing.json").says(&["name a JSON file"]);
        run("project").says(&["name a JSON file"]);
    }
}
