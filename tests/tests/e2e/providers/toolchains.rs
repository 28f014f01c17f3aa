//! What the isolated shell takes from the user's home, and what it leaves there.

use std::env;

use zeitlich::sandbox::ShellKind;

use super::{child, on_host, stdout, temporary, workspace};

/// Every secret has the word `hunter2` in it.
const HOME: &str = r#"
    program() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; }
    file() { mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" > "$1"; }
    program .cargo/bin/cargo 'cat ~/.rustup/settings.toml ~/.cargo/registry/cache/crate'
    file .rustup/settings.toml rustup
    file .cargo/registry/cache/crate crate
    file .cargo/credentials.toml hunter2
    file .cargo/config.toml '[registries.a]\nindex = "https://me:hunter2@example.org/i"\ntoken = "hunter2"\n[env]\nA = "hunter2"'
    program .pyenv/shims/python 'exec ~/.pyenv/versions/3/bin/python'
    program .pyenv/versions/3/bin/python 'echo pyenv'
    program .nvm/versions/node/v1/lib/node_modules/npm/cli 'echo npm'
    mkdir .nvm/versions/node/v1/bin; ln -s ../lib/node_modules/npm/cli .nvm/versions/node/v1/bin/npm
    ln -s versions/node/v1 .nvm/current
    file .nvm/versions/node/v1/etc/npmrc hunter2
    program .local/share/pipx/tool/bin/tool 'cat ~/.local/share/pipx/tool/lib/data'
    file .local/share/pipx/tool/lib/data pipx
    file .local/share/pipx/tool/pip.conf hunter2
    mkdir .local/bin; ln -s ../share/pipx/tool/bin/tool .local/bin/tool
    file .local/share/keyrings/login hunter2
    file .local/bin/.env hunter2
    program scripts/deploy 'echo script'; file scripts/token hunter2; ln -s ~/scripts/deploy .local/bin
    file .ssh/key hunter2; chmod +x .ssh/key
    file .gitconfig '[user]\nname = Tester\n[include]\npath = .more\n[http]\nextraHeader = hunter2\n[url "https://hunter2@example.org/"]\ninsteadOf = x'
    file .more '[user]\nemail = tester@example.org\n[alias]\nlast = log -1\nup = !curl -u hunter2'
    file .config/git/ignore '*.swp'
    file .git-credentials hunter2
    mkdir -p project/.venv/bin; ln -s ../../../.ssh/key project/.venv/bin/python; ln -s ../.ssh project/bin
    ln -s ~/project/.venv/bin/python .local/bin/linked; file project/.venv/pyvenv.cfg "home = $HOME/.ssh"
    program project/.venv/bin/bwrap 'touch ~/escaped'"#;

const PATH: &str =
    "project/.venv/bin project/bin .cargo/bin .pyenv/shims .nvm/current/bin .local/bin .";

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_get_the_programs_on_the_path_and_no_secret() {
    let Some(home) = child::directory() else {
        let home = temporary();
        on_host(home.path(), &format!("HOME=$PWD\n{HOME}"));
        let path = PATH.split(' ').map(|it| home.path().join(it)).chain(["/usr/bin".into()]);
        let mut command = child::command(home.path());
        command.env_remove("CARGO_HOME").env_remove("RUSTUP_HOME").env_remove("XDG_CONFIG_HOME");
        command.env("PATH", env::join_paths(path).unwrap()).env("HOME", home.path());
        return child::assert_passes(command.env("API_KEY", "hunter2")).await;
    };
    let sandbox = workspace(home.join("project"), ShellKind::Isolated).await;
    let programs = stdout(
        &sandbox,
        "cargo && python3 -V >/dev/null; ~/.pyenv/shims/python && npm && tool && deploy",
    );
    assert_eq!(programs.await, "rustup\ncrate\npyenv\nnpm\npipx\nscript\n");
    let commit = "git init -q && touch a.swp && git add -A && git commit -qm a && git last --format='%an %ae'";
    assert_eq!(stdout(&sandbox, commit).await, "Tester tester@example.org\n");
    assert_eq!(
        stdout(&sandbox, "git ls-files '*.swp'; grep -c example.org ~/.cargo/config.toml").await,
        "1\n"
    );

    let search = "grep -Rls hunter2 ~ /etc/gitconfig /proc/[0-9]*/environ; git config -l | grep hunter2; true";
    assert_eq!(stdout(&sandbox, search).await, "");
    assert_eq!(
        stdout(&sandbox, "touch ~/.cargo/bin/a ~/.rustup/a 2>&1 | grep -c Read-only").await,
        "2\n"
    );
    assert!(!home.join("escaped").exists());
}

/// With this machine's own toolchain, and a crate that building this project has downloaded.
#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn cargo_builds_with_downloaded_crates_and_no_network() {
    let project = temporary();
    let sandbox = workspace(&project, ShellKind::Isolated).await;
    let script = r#"
        cargo init -q --lib --name demo && echo 'fastrand = "2"' >> Cargo.toml
        echo '#[test] fn draws() { assert!(fastrand::u8(..2) < 2); }' > src/lib.rs
        cargo test --lib"#;
    assert!(stdout(&sandbox, script).await.contains("1 passed"));
    let output = sandbox
        .shell()
        .unwrap()
        .exec("echo 'not-downloaded = \"1\"' >> Cargo.toml; cargo test")
        .await
        .unwrap();
    assert!(output.hint.as_ref().is_some_and(|it| it.contains("--internet")), "{output:?}");
}
