//! `--read-only`, `--internet` and `--env`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::process::assert_has;
use super::scene::{AGENTS, CODER, Scene, results};
use super::steps::{bash, then_done};

const PLACES: [&[&str]; 3] = [&["--workspace", "project"], &["--copy", "project"], &[]];

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn a_lent_directory_and_the_network_hold_across_a_wait_and_a_thread() {
    for place in PLACES {
        let scene = Scene::new(CODER);
        fs::create_dir_all(scene.path("kit/bin")).unwrap();
        scene.write("kit/bin/greet", "#!/bin/sh\necho greetings\n");
        fs::set_permissions(scene.path("kit/bin/greet"), fs::Permissions::from_mode(0o755))
            .unwrap();
        let address = scene.url().replace("http://", "").replace(':', "/");
        let prompt = then_done([bash(&format!(
            "greet; touch '{}'; true 3<>/dev/tcp/{address} && echo connected",
            scene.path("kit/made").display()
        ))]);
        let has =
            |run| ["greetings", "connected"].map(|it| results(&scene.show(run))[0].contains(it));

        scene.run("without", &prompt).args(place).exits(0);
        assert_eq!(has("without"), [false, false]);
        let flags = ["--read-only", "kit", "--internet", "--ask"];
        scene.run("r", &prompt).args(place).args(&flags).exits(3).says(&["kit --internet"]);
        scene.done(&["approve", "r"]);
        scene.done(&["run", &prompt, "--thread", "r", "--id", "next", "--no-ask"]);
        assert_eq!([has("r"), has("next")], [[true, true]; 2]);
        scene.done(&["run", &prompt, "--thread", "r", "--id", "offline", "--no-internet"]);
        assert_eq!(has("offline"), [true, false]);
        assert!(!scene.path("kit/made").exists());
    }
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn access_stays_behind_when_a_thread_moves_to_another_workspace() {
    let scene = Scene::new(CODER);
    fs::create_dir(scene.path("other")).unwrap();
    scene
        .run("r", "hi")
        .args(&["--workspace", "project", "--env", "TOKEN=x", "--internet"])
        .exits(0);
    let moved = scene.done(&["run", "hi", "--thread", "r", "--workspace", "other"]);
    assert!(!moved.stderr.contains("commands have"), "{}", moved.stderr);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn variables_reach_commands_and_their_values_are_never_stored() {
    const GIVEN: &str = "GIVEN=given=91c4e7";
    for place in PLACES {
        let scene = Scene::new(CODER);
        let prompt = then_done([bash("echo \"<${#GIVEN} ${#TAKEN} ${#OTHER}>\"")]);
        let mut said = String::new();
        let mut command = |args: &[&str], status| {
            let launch = scene.command(args).env("TAKEN", "taken-5b02d8f").env("OTHER", "other");
            let ended = launch.env("GIVEN", "not for the agent").exits(status);
            said += &format!("{}{}", ended.stdout, ended.stderr);
            ended
        };
        let start = ["run", &prompt, "--id", "r", "--model", "anthropic:scripted", "--ask"];
        command(&[&start[..], place, &["--env", GIVEN, "--env", "TAKEN"]].concat(), 3);
        command(&["approve", "r"], 2).says(&["never stored", "--env GIVEN=VALUE"]);
        scene.command(&["resume", "r", "--env", GIVEN]).exits(2).says(&["`TAKEN`", "not set"]);
        command(&["approve", "r", "--env", GIVEN], 0).says(&["<12 13 0>"]);
        let next = ["run", &prompt, "--thread", "r", "--no-ask"];
        command(&next, 2).says(&["--env GIVEN=VALUE"]);
        command(&[&next[..], &["--env", GIVEN]].concat(), 0).says(&["<12 13 0>"]);
        command(&["show", "r", "--json"], 0);
        command(&["resume", "r"], 0);

        let everything = scene.stored("r") + &said + &scene.service().last_request().to_string();
        assert!(!everything.contains("91c4e7") && !everything.contains("5b02d8f"));
    }
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn a_command_that_lacks_a_program_or_the_network_names_the_flag() {
    let scene = Scene::new(CODER);
    let prompt =
        then_done([bash("absent-program"), bash("echo 'Could not resolve host' >&2; exit 6")]);
    let ended = scene.run("r", &prompt).args(&["--workspace", "project"]).exits(0);
    for (result, flag) in results(&scene.show("r")).iter().zip(["--read-only DIR", "--internet"]) {
        assert_has(result, &[flag]);
        assert_has(&ended.stderr, &[flag]);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_run_can_be_cancelled_without_its_variables() {
    let scene = Scene::new(CODER);
    scene.run("r", &then_done([bash("true")])).args(&["--ask", "--env", "TOKEN=x"]).exits(3);
    scene.done(&["cancel", "r"]).says(&["cancelled"]);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn a_copy_has_the_isolated_shell_and_so_have_its_thread_and_its_forks() {
    let scene = Scene::new(CODER);
    scene.write("outside", "seen");
    let outside = scene.path("outside");
    let prompt = then_done([bash(&format!("cat /proc/self/comm '{}'", outside.display()))]);
    scene.run("r", &prompt).args(&["--copy", "project"]).exits(0);
    scene.done(&["run", &prompt, "--thread", "r", "--id", "next"]);
    scene.done(&["fork", "r", &prompt, "--id", "fork"]);
    for run in ["r", "next", "fork"] {
        assert_has(&results(&scene.show(run))[0], &["<stdout>\ncat\n</stdout>"]);
    }
}

#[test]
fn flags_that_cannot_be_honoured_are_refused_without_quoting_a_value() {
    let scene = Scene::offline(CODER);
    for (flags, words) in [
        (&["--env", "MY-TOKEN=hunter2"][..], "cannot name a variable"),
        (&["--env", "=hunter2"], "cannot name a variable"),
        (&["--env", "UNSET"], "not set here"),
        (&["--read-only", "absent"], "--read-only absent"),
        (&["--internet", "--shell", "virtual"], "--shell isolated"),
        (&["--read-only", "project", "--shell", "host"], "--shell isolated"),
        (&["--env", "TOKEN=hunter2", "--sandbox", "e2b"], "on this machine"),
    ] {
        let refused = scene.run("r", "hi").args(flags).exits(2).says(&[words]);
        assert!(!refused.stderr.contains("hunter2"), "{}", refused.stderr);
    }
    let own = Scene::offline(AGENTS);
    own.command(&["run", "hi", "--internet"]).exits(2).says(&["built-in coding agent"]);
}
