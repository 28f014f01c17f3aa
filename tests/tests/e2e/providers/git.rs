//! Git in the isolated shell, and what a command or a tool must not leave for the user's git.

use std::fs;
use std::path::Path;

use zeitlich::sandbox::{
    JobState, Local, Sandbox, SandboxManager, SandboxOptions, SandboxProvider, SandboxRequest,
    ShellKind,
};

use super::{on_host, stdout, temporary, workspace};

/// A repository `main` with one commit, a directory `part` and the user's name.
const REPOSITORY: &str = "
    git init -q -b trunk main && cd main
    git config user.name Tester && git config user.email tester@example.org
    mkdir part && echo one > part/file && echo top > top && echo .env > .gitignore
    git add -A && git commit -qm first && echo hunter2 > .env && cd ..";

const COMMIT: &str = "echo new > new && git add -A . && git commit -qm second && git status -s";

async fn fails(sandbox: &Sandbox, script: &str) -> bool {
    sandbox.shell().unwrap().exec(script).await.unwrap().exit_code != 0
}

/// Whether the user's git finds a program to run in a checkout.
fn is_armed(checkout: &Path) -> bool {
    let script = "set +e; git config core.fsmonitor; ls \"$(git rev-parse --git-path hooks)\" | grep -x pre-commit; true";
    !on_host(checkout, script).is_empty()
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commits_work_in_each_kind_of_checkout_and_arm_none() {
    let name = "git -C $0 config user.name Tester; git -C $0 config user.email tester@example.org";
    let submodule = "git init -q outer; git -C outer -c protocol.file.allow=always submodule -q add ../main sub";
    for (making, directory) in [
        ("", "main"),
        ("git -C main config commit.gpgsign true", "main"),
        ("rm -r main/.git/hooks", "main"),
        ("", "main/part"),
        ("git -C main worktree add -q ../linked", "linked"),
        ("git -C main worktree add -q ../linked", "main"),
        ("git clone -q --shared main shared", "shared"),
        ("git clone -q --separate-git-dir apart.git main apart", "apart"),
        (submodule, "outer/sub"),
    ] {
        let top = temporary();
        on_host(top.path(), &format!("{REPOSITORY}\n{making}\n{}", name.replace("$0", directory)));
        let checkout = top.path().join(directory);
        let sandbox = workspace(&checkout, ShellKind::Isolated).await;
        assert_eq!(stdout(&sandbox, COMMIT).await, "", "{directory}");
        stdout(&sandbox, "git switch -qc other && git stash list && git gc -q && git switch -q -")
            .await;
        let last = on_host(&checkout, "git show --format='%an %s' --name-status --relative");
        assert_eq!(last, "Tester second\n\nA\tnew\n", "{directory}");

        let hooks = "$(git rev-parse --git-path hooks)";
        for script in ["git config core.fsmonitor true", &format!("touch {hooks}/pre-commit")] {
            assert!(fails(&sandbox, script).await, "{script} in {directory}");
        }
        assert!(fails(&sandbox, "mv $(git rev-parse --show-toplevel)/.git aside").await);
        assert!(!is_armed(&checkout), "{directory}");
        assert!(directory == "main" || fails(&sandbox, "grep hunter2 ../.env ../main/.env").await);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_in_a_copy_commit_to_the_copy() {
    let linked = "git -C main worktree add -q ../linked";
    let submodule = "git clone -q main lib; git -C linked -c protocol.file.allow=always submodule -q add ../lib a/sub";
    for directory in ["main", "linked"] {
        let top = temporary();
        on_host(top.path(), &format!("{REPOSITORY}\n{linked}\n{submodule}"));
        let (source, local) = (top.path().join(directory), Local::new(top.path().join("root")));
        let request = SandboxRequest::new(Local::copy_of(&source));
        let sandbox = local.shell(ShellKind::Isolated).create(&request).await.unwrap();
        assert_eq!(stdout(&sandbox, COMMIT).await, "", "{directory}");
        assert_eq!(stdout(&sandbox, "git log --format=%s").await, "second\nfirst\n");
        assert_eq!(on_host(&source, "git log --all --format=%s"), "first\n");
        // A virtual environment's files name the original.
        let original = source.canonicalize().unwrap();
        assert_eq!(stdout(&sandbox, &format!("cat {}/new", original.display())).await, "new\n");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_leave_no_program_for_the_users_git_by_a_detour() {
    let arm = "git config core.fsmonitor true; touch .git/hooks/pre-commit";
    let second_git_dir =
        "cp -r .git x; git config -f x/config core.fsmonitor true; echo ../x > .git/commondir";
    let hooks_path = "git config core.hooksPath .husky/_";
    for (making, script, checked) in [
        ("", second_git_dir, "."),
        (
            "git config extensions.worktreeConfig true",
            "git config --worktree core.fsmonitor true",
            ".",
        ),
        ("git config include.path ../more", "git config -f more core.fsmonitor true", "."),
        (hooks_path, "mkdir -p .husky/_; touch .husky/_/pre-commit", "."),
        (
            &format!("{hooks_path}; mkdir -p .husky/_"),
            "mv .husky old; mkdir -p .husky/_; touch .husky/_/pre-commit",
            ".",
        ),
        ("git init -q inner", &format!("cd inner; {arm}"), "inner"),
        (
            "git init -q a/inner",
            &format!("mv a b; git init -q a/inner; cd a/inner; {arm}"),
            "a/inner",
        ),
        ("", &format!("git init -q inner; cd inner; {arm}"), "inner"),
        ("echo .envrc >> .gitignore", "echo a > .envrc", "."),
        ("rm -rf .git", &format!("git init -q; {arm}"), "."),
        (
            "git worktree add -q ../w",
            "echo ../../../x > .git/worktrees/w/commondir; git worktree prune",
            "../w",
        ),
    ] {
        let top = temporary();
        on_host(top.path(), &format!("{REPOSITORY}\ncd main\n{making}"));
        let checkout = top.path().join("main");
        let sandbox = workspace(&checkout, ShellKind::Isolated).await;
        let output = sandbox.shell().unwrap().exec(script).await.unwrap();
        assert!(output.hint.is_some(), "{script}: {output:?}");
        on_host(&checkout.join(checked), "git status");
        assert!(!is_armed(&checkout.join(checked)), "{script}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_can_set_up_and_remove_their_own_repositories() {
    let top = temporary();
    on_host(top.path(), REPOSITORY);
    let sandbox = workspace(top.path().join("main"), ShellKind::Isolated).await;
    for script in [
        "git clone -q . clone && git worktree add -q linked",
        "cd clone && git config user.name 'A \"B\"' && git remote add other ../x",
        "test \"$(git -C clone config user.name)\" = 'A \"B\"' && git -C linked status",
        "rm -rf clone && git worktree remove linked",
    ] {
        let output = sandbox.shell().unwrap().exec(script).await.unwrap();
        assert_eq!((output.exit_code, &output.hint), (0, &None), "{script}: {output:?}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_get_no_repository_that_is_not_the_workspaces() {
    let top = temporary();
    on_host(top.path(), &format!("{REPOSITORY}\nmkdir plain main/data"));
    let git_dir = top.path().join("main/.git").display().to_string();
    let sandbox = workspace(top.path().join("main/data"), ShellKind::Isolated).await;
    assert!(fails(&sandbox, "test -e ../top || test -e ../.git").await);

    let sandbox = workspace(top.path().join("plain"), ShellKind::Isolated).await;
    sandbox
        .jobs()
        .unwrap()
        .start("a", format!("echo 'gitdir: {git_dir}' > .git; sleep 99"))
        .await
        .unwrap();
    stdout(&sandbox, "until test -s .git; do sleep 0.1; done").await;
    assert!(fails(&sandbox, &format!("test -e {git_dir}")).await);
    sandbox.jobs().unwrap().stop("a").await.unwrap();
    assert!(!top.path().join("plain/.git").exists());
}

#[tokio::test]
async fn file_operations_and_the_virtual_shell_leave_hooks_and_settings_alone() {
    let top = temporary();
    let making =
        "cd main; git config core.hooksPath hooks; echo .vscode >> .gitignore; ln -s .git alias";
    on_host(top.path(), &format!("{REPOSITORY}\n{making}"));
    let checkout = top.path().join("main");
    let sandbox = workspace(&checkout, ShellKind::Virtual).await;
    let mut files = sandbox.files().unwrap();
    for path in [
        ".git/config",
        "alias/hooks/a",
        ".git/commondir",
        "hooks/pre-commit",
        ".vscode/tasks.json",
        "part/.git",
    ] {
        let error = files.write(path, "x").await.unwrap_err();
        assert!(error.to_string().contains("read-only"), "{path}: {error}");
        assert!(fails(&sandbox, &format!("echo x > {path}")).await, "{path}");
    }
    for script in [
        "mv .git old",
        "rm -r .git",
        "mv part hooks",
        "mkdir d; mv part d/.git",
        "ln -s part hooks",
    ] {
        assert!(fails(&sandbox, script).await, "{script}");
    }
    assert_eq!(on_host(&checkout, "git log --format=%s"), "first\n");
    files.write(".mcp.json", "shows in a diff").await.unwrap();
    assert!(files.read_to_string(".git/config").await.unwrap().contains("hooksPath"));
}

#[tokio::test]
async fn the_programs_initial_files_may_be_gits() {
    let root = temporary();
    let local = Local::new(root.path());
    let options = SandboxOptions::new().file(".git/config", "[core]\n");
    let sandbox = SandboxManager::new(local.clone()).create(options).await.unwrap().unwrap();
    assert_eq!(fs::read(local.path(sandbox.id()).join(".git/config")).unwrap(), b"[core]\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_in_a_subdirectory_see_what_git_tracks_and_no_secret() {
    let top = temporary();
    let making = "cd main; mkdir other keys node_modules; echo tracked > a.local; git add a.local
        printf '*.local\\nkeys\\nnode_modules\\n' >> .gitignore; echo token > other/.gitignore
        git add -A; git commit -qm second; git remote add origin https://me:hunter2@example.org/a
        echo hunter2 | tee other/token > keys/key; echo needed > node_modules/a";
    on_host(top.path(), &format!("{REPOSITORY}\n{making}"));
    let sandbox = workspace(top.path().join("main/part"), ShellKind::Isolated).await;
    let script =
        "git status -s; grep -rl hunter2 ..; cat ../node_modules/a; git remote get-url origin";
    assert_eq!(stdout(&sandbox, script).await, "needed\nhttps://example.org/a\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_work_in_the_users_inner_repositories_and_keep_their_hooks() {
    let top = temporary();
    let making = "cd main; echo inner >> .gitignore; git worktree add -q linked; git init -q inner
        git -C inner config core.sshCommand mine; echo mine > inner/.git/hooks/pre-push";
    on_host(top.path(), &format!("{REPOSITORY}\n{making}"));
    let checkout = top.path().join("main");
    let sandbox = workspace(&checkout, ShellKind::Isolated).await;
    stdout(&sandbox, &format!("cd linked && {COMMIT}")).await;
    stdout(
        &sandbox,
        "cd inner; chmod -R u+w .; git remote add a b; git config core.fsmonitor true",
    )
    .await;
    let kept = on_host(
        &checkout.join("inner"),
        "git config core.sshCommand; git remote; cat .git/hooks/pre-push",
    );
    assert_eq!((&*kept, is_armed(&checkout.join("inner"))), ("mine\na\nmine\n", false));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_jobs_end_when_the_users_change_lifts_a_mount() {
    let top = temporary();
    on_host(top.path(), REPOSITORY);
    let sandbox = workspace(top.path().join("main"), ShellKind::Isolated).await;
    let jobs = sandbox.jobs().unwrap();
    jobs.start("a", "touch begun; sleep 600").await.unwrap();
    stdout(&sandbox, "until test -e begun; do sleep 0.1; done").await;
    on_host(&top.path().join("main"), "git config alias.mine '!true'");
    zeitlich_tests::until(async || jobs.read("a", 0).await.unwrap().state == JobState::Exited(137))
        .await;
    assert_eq!(on_host(&top.path().join("main"), "git config alias.mine"), "!true\n");
}
