//! Prompts from stdin.

use super::process::Launch;
use super::scene::{AGENTS, Scene, messages};

fn run(scene: &Scene, stdin: impl AsRef<[u8]>) -> Launch {
    scene.command(&["run", "-", "--id", "r", "--agent", "Clerk"]).stdin(stdin)
}

#[test]
fn a_byte_order_mark_and_crlf_are_dropped() {
    let scene = Scene::offline(AGENTS);
    run(&scene, "\u{feff}Grüße\r\n\r\n$HOME `x`\r\n").exits(0);
    assert_eq!(messages(&scene.show("r"))[0]["text"], "Grüße\n\n$HOME `x`\n");
}

#[test]
fn what_is_no_prompt_is_refused_and_starts_no_run() {
    let scene = Scene::offline(AGENTS);
    for blank in ["", "\u{feff}", " \r\n\t\n"] {
        run(&scene, blank).exits(2).says(&["blank", "say what"]);
    }
    run(&scene, b"\xff\xfeh\0i\0").exits(2).says(&["cannot read the prompt", "UTF-8"]);
    // The part that is read would fit once its line ends are shortened.
    run(&scene, "line\r\n".repeat(6 << 20)).exits(2).says(&["too long", "32 MiB"]);
    scene.assert_no_run_is_stored();
}

#[test]
fn input_without_an_end_is_refused() {
    let scene = Scene::offline(AGENTS);
    let endless = scene.wrapped(&["sh", "-c", r#"yes | "$@" run - --agent Clerk"#, "sh"]);
    endless.exits(2).says(&["too long"]);
}
