//! A power cut at every sync of a program, which keeps only what was synced.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{child, on_host, temporary};

type Verdict = Result<(), Box<dyn std::error::Error>>;

macro_rules! ensure {
    ($holds:expr, $($otherwise:tt)+) => {
        if !$holds {
            return Err(format!($($otherwise)+).into());
        }
    };
}

mod files;
mod told;

/// What has happened in the world, which no power cut takes back.
struct Ledger(PathBuf);

impl Ledger {
    fn add(&self, line: &str) -> io::Result<()> {
        File::options().append(true).open(&self.0)?.write_all(format!("{line}\n").as_bytes())
    }

    /// Any sync makes a cut.
    fn add_and_cut(&self, line: &str) -> io::Result<()> {
        self.add(line).and_then(|()| File::open(self.0.with_file_name(""))?.sync_all())
    }

    fn count(&self, line: &str) -> usize {
        fs::read_to_string(&self.0).unwrap().lines().filter(|it| *it == line).count()
    }
}

/// Runs this test in a child, and gives the first thing that `check` finds broken after a cut.
/// The syncs of the paths that match `without` are left out.
async fn cut(
    seed: &str,
    without: &str,
    check: impl AsyncFn(&Path) -> Verdict,
) -> Result<(), String> {
    // Only the syncs of the traced run matter, and in memory the others cost nothing.
    let top = tempfile::tempdir_in("/dev/shm").unwrap();
    let (top, cuts) = (top.path(), temporary());
    on_host(top, &format!("mkdir disk; touch ledger; {seed}"));
    let tool = concat!(env!("CARGO_MANIFEST_DIR"), "/tools/cut_power.py");
    let paths = [top.join("disk"), top.join("ledger"), cuts.path().to_owned()];
    let [disk, ledger, saved] = paths.each_ref().map(|it| it.to_str().unwrap());
    let without = format!("--without={without}");
    let tracer = ["env", "python3", tool, disk, ledger, saved, &without, "--"];
    child::assert_passes(&mut child::wrapped(&tracer, top)).await;

    let count = cuts.path().read_dir().unwrap().count();
    assert!(count > 20, "only {count} cuts");
    for cut in 0..count {
        on_host(
            top,
            &format!("rm -r disk; cd {saved}/{cut:04}; cp -a disk {disk}; cp witness {ledger}"),
        );
        check(top).await.map_err(|broken| format!("cut {cut} of {count}: {broken}"))?;
    }
    Ok(())
}
