//! `worker`, and the commands that are workers while they wait.

use rustix::process::Signal;
use serde_json::json;

use super::process::{assert_has, eventually};
use super::scene::{AGENTS, CODER, Scene, results};
use super::steps::{bash, charge_until, slow_charge, then_done};

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn a_signal_has_a_worker_finish_its_step_and_take_no_other() {
    for signal in [Signal::INT, Signal::TERM] {
        let scene = Scene::new(AGENTS).temporal();
        let worker = scene.worker().works();
        scene.start_plainly("r", "Clerk", then_done([slow_charge("tea")]));
        scene.wait_for("ledger", "tea\n");
        worker.signal(signal);
        worker.wait_until_it_says("finishing");
        scene.write("gate", "");
        worker.exits(0).says(&["has stopped"]);
        let shown = scene.show("r");
        assert_eq!(results(&shown), ["charged tea"]);
        assert_eq!((&shown["status"], scene.requests()), (&json!("running"), 1));

        assert_eq!(scene.done(&["resume", "--model", "anthropic:scripted"]).stdout, "done\n");
        assert_eq!((scene.read("ledger").as_str(), scene.requests()), ("tea\n", 2));
    }
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn a_second_signal_ends_a_worker_and_its_commands() {
    let scene = Scene::new(AGENTS).temporal();
    let worker = scene.worker().works();
    let command = format!("printf yes > '{}'; sleep 600", scene.path("started").display());
    scene.start_plainly("r", "Builder", then_done([bash(&command)]));
    scene.wait_for("started", "yes");
    worker.signal(Signal::TERM);
    worker.wait_until_it_says("finishing");
    worker.signal(Signal::INT);
    worker.exits(130);
    eventually(|| scene.processes() == 0);
    assert!(results(&scene.show("r")).is_empty());
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn run_leaves_the_steps_of_other_runs_to_a_worker() {
    let scene = Scene::new(AGENTS).temporal();
    let run = scene.run("own", &then_done([charge_until("own", "gate")]));
    let run = run.args(&["--agent", "Clerk"]).start();
    scene.wait_for("ledger", "own\n");
    let metadata = json!({"zeitlich.model": "openai:scripted"});
    let prompt = then_done([charge_until("other", "gate")]);
    scene.start_plainly("other", "Clerk", json!({"prompt": prompt, "metadata": metadata}));
    eventually(|| scene.workflow("describe", "other", &[]).contains("waiting for a worker"));
    scene.write("gate", "");
    assert_eq!(run.exits(0).stdout, "done\n");
    assert_eq!((&scene.show("other")["status"], scene.requests()), (&json!("running"), 2));

    let _worker = scene.worker().works();
    assert_eq!(results(&scene.at_rest("other")), ["charged other"]);
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn each_run_has_its_own_model_workspace_and_shell() {
    let scene = Scene::new(CODER).temporal();
    let worker = scene.command(&["worker", "--model", "anthropic:the-workers"]);
    let _worker = worker.args(&["--workspace", "project", "--shell", "host"]).works();
    scene.write("project/outside", "seen");
    for (run, model, shell) in [("a", Some("openai:a"), "host"), ("b", None, "virtual")] {
        let workspace = scene.path("project").join(run);
        std::fs::create_dir(&workspace).unwrap();
        let mut metadata = json!({"zeitlich.workspace": workspace, "zeitlich.shell": shell});
        model.inspect(|model| metadata["zeitlich.model"] = json!(model));
        let prompt = then_done([bash("echo made > file; cat ../outside")]);
        scene.start_plainly(run, "WorkspaceCoder", json!({"prompt": prompt, "metadata": metadata}));

        assert_eq!(results(&scene.at_rest(run))[0].contains("seen"), shell == "host");
        assert_eq!(scene.read(workspace.join("file")), "made\n");
        assert_eq!(scene.service().last_request()["model"], model.map_or("the-workers", |_| "a"));
    }
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn a_worker_finds_a_run_s_files_and_stalls_it_for_a_missing_key() {
    let mut scene = Scene::new(CODER).temporal();
    let later = json!({"fail": [401], "calls": bash("cat file")["calls"]});
    scene.run("r", &then_done([bash("echo kept > file"), later])).exits(5);
    scene.database = Some("elsewhere/runs.db");
    let wake = || scene.workflow("signal", "r", &["--name", "resume"]);

    let keyless = scene.command(&["worker", "--model", "openai:scripted"]);
    let keyless = keyless.env("ANTHROPIC_API_KEY", "").works();
    wake();
    eventually(|| scene.show("r")["error"].to_string().contains("set ANTHROPIC_API_KEY"));
    assert_eq!((&scene.show("r")["status"], scene.requests()), (&json!("stalled"), 2));
    keyless.signal(Signal::TERM);
    keyless.exits(0);

    let _worker = scene.command(&["worker"]).works();
    wake();
    eventually(|| scene.show("r")["status"] == "completed");
    assert_has(&results(&scene.show("r"))[1], &["exit code 0", "kept"]);
}

#[test]
#[ignore = "needs Temporal and Redis"]
fn a_model_that_is_unknown_or_not_named_is_never_replaced_in_silence() {
    let scene = Scene::offline(CODER).temporal();
    let keyless = scene.worker().env("ANTHROPIC_API_KEY", "");
    keyless.exits(1).says(&["set ANTHROPIC_API_KEY"]);
    let _worker = scene.command(&["worker", "--lease", "1s"]).works();
    for (run, metadata, words) in [
        ("none", json!({}), "start the workers with --model"),
        ("model", json!({"zeitlich.model": "acme:large"}), "write anthropic:NAME"),
        ("later", json!({"zeitlich.fence": "high"}), "unknown setting `zeitlich.fence`"),
        ("shell", json!({"zeitlich.shell": "zsh"}), "`zsh` is not a shell"),
    ] {
        scene.start_plainly(run, "Coder", json!({"prompt": "hi", "metadata": metadata}));
        let shown = scene.at_rest(run);
        assert_eq!(shown["status"], "failed");
        assert_has(shown["error"]["message"].as_str().unwrap(), &[words]);
    }
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn a_cancel_ends_a_command_on_a_worker_and_leaves_no_sandbox() {
    let scene = Scene::new(AGENTS).temporal();
    let _worker = scene.worker().works();
    for run in ["ours", "temporal's"] {
        let command = format!("sleep 600 & printf yes > \"{}\"; wait", scene.path(run).display());
        scene.start_plainly(run, "Builder", then_done([bash(&command)]));
        scene.wait_for(run, "yes");
        assert!(scene.processes() >= 3 && !scene.files("local").is_empty());
        match run {
            "ours" => drop(scene.done(&["cancel", run])),
            _ => drop(scene.workflow("cancel", run, &[])),
        }
        assert_eq!(scene.at_rest(run)["status"], "cancelled");
        assert!(scene.files("local").is_empty());
        eventually(|| scene.processes() == 1);
    }
    assert_eq!(scene.requests(), 2);
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn a_worker_gives_a_request_only_what_its_own_flags_offer() {
    let scene = Scene::new(CODER).temporal();
    let _worker = scene
        .worker()
        .args(&["--env", "OFFERED=open", "--env", "UNASKED=no", "--lease", "1s"])
        .works();
    let start = |run, access: serde_json::Value| {
        let metadata = json!({"zeitlich.access": access.to_string()});
        let prompt = then_done([bash("echo \"<$OFFERED$UNASKED$ANTHROPIC_API_KEY>\"")]);
        scene.start_plainly(run, "Coder", json!({"prompt": prompt, "metadata": metadata}));
        scene.at_rest(run)
    };
    let offered = start("offered", json!({"env": {"OFFERED": "flag"}}));
    assert_has(&results(&offered)[0], &["<open>"]);
    for (run, access, flag) in [
        ("key", json!({"env": {"ANTHROPIC_API_KEY": "environment"}}), "--env ANTHROPIC_API_KEY"),
        ("path", json!({"read_only": [scene.path("project")]}), "--read-only /"),
        ("network", json!({"internet": true}), "--internet"),
    ] {
        let refused = start(run, access);
        assert_has(refused["error"]["message"].as_str().unwrap(), &[flag, "start each worker"]);
        assert!(results(&refused).is_empty());
    }
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn a_worker_grants_no_directory_shell_or_server_that_its_flags_do_not_name() {
    let scene = Scene::new(CODER).temporal();
    let _worker = scene.worker().args(&["--workspace", "project", "--lease", "1s"]).works();
    let (project, touched) = (scene.path("project"), scene.path("touched"));
    std::os::unix::fs::symlink(scene.path(""), project.join("link")).unwrap();
    let server = json!({"mcpServers": {"s": {"command": "touch", "args": [touched]}}});
    scene.write("mcp.json", server.to_string());
    let cases = [
        (json!({"zeitlich.workspace": project, "zeitlich.shell": "host"}), "asks for --shell host"),
        (json!({"zeitlich.workspace": scene.path("")}), "asks for --workspace"),
        (json!({"zeitlich.workspace": project.join("..")}), "asks for --workspace"),
        (json!({"zeitlich.workspace": project.join("link")}), "asks for --workspace"),
        (json!({"zeitlich.workspace": project, "zeitlich.mcp": scene.path("mcp.json")}), "--mcp"),
        (json!({"zeitlich.workspace": project, "zeitlich.skills": project}), "asks for --skills"),
        (json!({}), "name a directory"),
    ];
    let prompt = then_done([bash(&format!("touch {}", touched.display()))]);
    for (run, (metadata, _)) in cases.iter().enumerate() {
        let request = json!({"prompt": prompt, "metadata": metadata});
        scene.start_plainly(&run.to_string(), "WorkspaceCoder", request);
    }
    for (run, (_, words)) in cases.iter().enumerate() {
        assert_has(&scene.at_rest(&run.to_string())["error"].to_string(), &[words]);
    }
    scene
        .command(&["run", "hi", "--continue", "--workspace", "project"])
        .exits(2)
        .says(&["--skills"]);
    assert!(!touched.exists() && scene.requests() == 0);
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn a_run_works_where_it_was_typed_whatever_other_workers_there_are() {
    let scene = Scene::new(CODER).temporal();
    // Neither has a model that answers.
    let silent = Scene::offline(CODER);
    let _flagless = scene.worker().served_by(&silent.url()).works();
    let flags = ["--workspace", "project", "--shell", "host", "--machine", "far"];
    let _far = scene.worker().args(&flags).served_by(&silent.url()).works();
    let prompt = then_done([0, 1, 2].map(|it| bash(&format!("echo {it} >> file"))));
    scene.run("r", &prompt).args(&flags[..4]).exits(0);
    assert_eq!((scene.read("project/file").as_str(), scene.requests()), ("0\n1\n2\n", 4));
}

#[test]
#[ignore = "needs Temporal, Redis and Node.js"]
fn resume_takes_a_variable_from_its_environment_only_for_a_run_that_it_names() {
    let scene = Scene::new(CODER).temporal();
    let later = json!({"fail": [401], "calls": bash("echo $TOKEN")["calls"]});
    let run = scene.run("r", &then_done([bash("true"), later])).args(&["--env", "TOKEN"]);
    run.env("TOKEN", "first").exits(5);
    scene.command(&["resume"]).env("TOKEN", "second").exits(2).says(&["`resume r`"]);
    scene.command(&["resume", "r"]).env("TOKEN", "third").exits(0).says(&["| third"]);
}
