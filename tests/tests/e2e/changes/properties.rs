//! What holds for any series of commands.

use zeitlich::prelude::Local;

use super::{ByDefault, Contents, Project, done, files};
use crate::stage::{bash, play};

const PATHS: [&str; 7] = ["a", "b", "a/c", "a/c/d", "b/e", "'f g'", r#"$'h\xff"\n'"#];
const TEXTS: [&str; 7] =
    ["", r"\0\xff", r"1\n2\n", "1", r"1\r\n2\r3\r\n", r"caf\xe9\n", r"-- a\n\\ b\n"];

/// Commands that may fail, and that turn files, links and directories into each other.
fn commands(random: &mut fastrand::Rng) -> String {
    let command = |_| {
        let [path, other] = [(); 2].map(|()| PATHS[random.usize(..PATHS.len())]);
        let (text, line) = (TEXTS[random.usize(..TEXTS.len())], random.u8(1..30));
        match random.u8(..10) {
            0 => format!("rm -rf {path}"),
            1 => format!("rm -rf {path}; mkdir -p {path}"),
            2 => format!("rm -rf {path}; printf -- '{text}' > {path}"),
            3 => format!("printf -- '{text}' >> {path}"),
            4 => format!("rm -rf {path}; ln -s /nowhere/{line} {path}"),
            5 => format!("test -f {path} && chmod +x {path}"),
            6 => format!("mv {path} {other}"),
            7 => format!("seq 30 > {path}"),
            _ => format!("sed -i '{line}d; 3a x' {path}"),
        }
    };
    Vec::from_iter((0..8).map(command)).join("; ") + "; true"
}

fn without_directories(mut files: Contents) -> Contents {
    files.retain(|_, (mode, _)| *mode & 0o170_000 != 0o040_000);
    files
}

#[tokio::test]
async fn undo_gives_each_turns_files_and_both_git_and_apply_give_the_last() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let start = format!("set +e; {}", commands(&mut random));
        let turns = [(); 3].map(|()| commands(&mut random));
        let [project, plain, patched, source] = [(); 4].map(|()| Project::new(&start));
        let mut states = vec![plain.files()];
        for turn in &turns {
            plain.sh(&format!("set +e; {turn}"));
            states.push(plain.files());
        }
        let acts = turns.each_ref().map(|turn| bash(turn));
        let runtime = project.run(acts.clone()).await;

        let patch = runtime.diff("r").await.unwrap().patch();
        std::fs::write(patched.stage.world.path("patch"), &patch).unwrap();
        // A patch says nothing of empty directories.
        patched.sh("find . -mindepth 1 -type d -empty -delete; git apply --allow-empty ../patch");
        let [got, expected] = [files(&patched.directory), plain.files()].map(without_directories);
        assert_eq!(got, expected, "seed {seed}: {}", patch.escape_ascii());

        let request = play("copy", acts).sandbox_options(Local::copy_of(&source.directory));
        runtime.run::<ByDefault>(request).await.unwrap();
        assert_eq!(done(runtime.apply("copy").await)[1], "", "seed {seed}");
        assert_eq!(source.files(), plain.files(), "seed {seed}");

        for turn in (0..3).rev().filter(|turn| *turn == 0 || random.bool()) {
            assert_eq!(done(runtime.undo_after_turn("r", turn).await)[1], "", "seed {seed}");
            assert_eq!(project.files(), states[turn as usize], "seed {seed}, turn {turn}");
        }
    }
}
