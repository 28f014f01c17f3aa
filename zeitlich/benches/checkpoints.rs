//! What `Local`'s checkpoints cost beside git, on one tree. `docs/benchmarks.md` has the method.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use zeitlich::sandbox::{
    Local, Restore, SandboxOptions, SandboxProvider, SandboxRequest, Snapshot,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FILES: usize = 50_000;
const ROUNDS: usize = 3;
const CHANGES: usize = 7;

#[derive(Default)]
struct Samples {
    add: Vec<f64>,
    first: Vec<f64>,
    first_bytes: Vec<f64>,
    status: Vec<f64>,
    later: Vec<f64>,
    later_bytes: Vec<f64>,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let mut samples = Samples::default();
    for _ in 0..ROUNDS {
        let top = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        round(top.path(), &mut samples).await?;
    }
    let Samples { add, first, first_bytes, status, later, later_bytes } = samples;
    println!("| | ms | git's ms | Ratio | Target | KB stored |\n|---|--:|--:|--:|--:|--:|");
    let mut is_met = true;
    for (name, own, git, target, bytes) in [
        ("The first, beside `git add -A`", first, add, 1.5, first_bytes),
        ("One changed file, beside `git status`", later, status, 2.0, later_bytes),
    ] {
        let (own, git, kb) = (median(own) * 1e3, median(git) * 1e3, median(bytes) / 1e3);
        let ratio = own / git;
        println!("| {name} | {own:.0} | {git:.0} | {ratio:.2} | at most {target} | {kb:.0} |");
        is_met &= ratio <= target;
    }
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn round(top: &Path, samples: &mut Samples) -> Result<()> {
    let (root, request) = (top.join("root"), || SandboxRequest::new(SandboxOptions::new()));
    let local = Local::new(&root);
    let id = local.create(&request()).await?.id().clone();
    let tree = local.path(&id);
    fill(&tree)?;
    let git = |arguments: &[&str]| -> Result<(f64, String)> {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]);
        git.args(arguments).current_dir(&tree).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.env("GIT_DIR", top.join("git")).env("GIT_WORK_TREE", &tree);
        let began = Instant::now();
        let printed = output(&mut git)?;
        Ok((began.elapsed().as_secs_f64(), printed))
    };
    let stored = || -> Result<f64> {
        let mut du = Command::new("du");
        let printed = output(du.args(["-skc", "objects", "snapshots"]).current_dir(&root))?;
        Ok(printed.split_whitespace().nth_back(1).ok_or("no total")?.parse::<f64>()? * 1024.0)
    };

    git(&["init", "-q"])?;
    settle()?;
    samples.add.push(git(&["add", "-A"])?.0);
    git(&["commit", "-qm", "all"])?;
    settle()?;
    let began = Instant::now();
    let mut snapshot = local.snapshot(&id, &request()).await?;
    samples.first.push(began.elapsed().as_secs_f64());
    samples.first_bytes.push(stored()?);

    for change in 1..=CHANGES {
        let (path, before) = (name(change * 7000), stored()?);
        File::options().append(true).open(tree.join(&path))?.write_all(b"changed\n")?;
        settle()?;
        let (took, changed) = git(&["status", "--porcelain"])?;
        assert_eq!(changed.lines().count(), change);
        samples.status.push(took);
        let began = Instant::now();
        snapshot = local.snapshot(&id, &request()).await?;
        samples.later.push(began.elapsed().as_secs_f64());
        samples.later_bytes.push(stored()? - before);
    }
    let restored = local.path(local.restore(&snapshot, &request()).await?.id());
    output(Command::new("diff").arg("-r").args([&tree, &restored])).map(drop)
}

fn name(number: usize) -> String {
    format!("package{}/module{}/file{number}.js", number / 500, number / 20)
}

/// Writes files of words, most of them small, each with a content of its own.
fn fill(tree: &Path) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let word = |_| String::from_iter((0..random.u8(2..10)).map(|_| random.lowercase()));
    let words: Vec<_> = (0..500).map(word).collect();
    for number in 0..FILES {
        let (path, length) = (tree.join(name(number)), 200 << random.u8(..7));
        let mut text = format!("// {number}\n");
        while text.len() < length {
            text += &words[random.usize(..words.len())];
            text.push(if random.u8(..8) == 0 { '\n' } else { ' ' });
        }
        fs::create_dir_all(path.parent().ok_or("no parent")?)?;
        fs::write(path, text)?;
    }
    Ok(())
}

/// Keeps one contender's writes out of the other's time, and lets the files' times grow old enough
/// for both to trust them.
fn settle() -> Result<()> {
    output(&mut Command::new("sync"))?;
    std::thread::sleep(Duration::from_millis(1100));
    Ok(())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {output:?}").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
