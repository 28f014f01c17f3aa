//! A job's output, in numbered files of which only the newest two are kept.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::sandbox::providers::script::JOB_LOG_PART as PART;

pub(super) struct Log {
    folder: PathBuf,
    length: u64,
}

impl Log {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, length: 0 }
    }

    /// A full disk loses output, and does not end the job.
    pub(super) fn append(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let number = self.length / PART;
            let room = (PART - self.length % PART) as usize;
            let file = File::options().append(true).create(true).open(part(&self.folder, number));
            let piece = &bytes[..room.min(bytes.len())];
            let Ok(written @ 1..) = file.and_then(|mut file| file.write(piece)) else { return };
            if room as u64 == PART && number >= 2 {
                _ = fs::remove_file(part(&self.folder, number - 2));
            }
            self.length += written as u64;
            bytes = &bytes[written..];
        }
    }
}

/// What is kept from the byte `from` on, and where that starts.
pub(super) fn read(folder: &Path, from: u64) -> io::Result<(u64, Vec<u8>)> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let numbers = names.filter_map(|name| name.to_str()?.strip_suffix(".log")?.parse::<u64>().ok());
    let start = from.max(numbers.min().unwrap_or_default().saturating_mul(PART));
    let mut output = Vec::new();
    // A third file is there for a moment only.
    for number in (start / PART..).take(3) {
        let skipped = if number == start / PART { start % PART } else { 0 };
        let mut file = match File::open(part(folder, number)) {
            Err(error) if error.kind() == ErrorKind::NotFound => break,
            file => file?,
        };
        file.seek(SeekFrom::Start(skipped))?;
        if skipped + (file.read_to_end(&mut output)? as u64) < PART {
            break;
        }
    }
    Ok((start, output))
}

fn part(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number}.log"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_gives_the_newest_bytes_at_their_places() {
        let folder = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut log = Log::new(folder.path().to_owned());
        let mut all = Vec::new();
        for length in [0, 1, PART - 1, 1, PART - 1, 3 * PART + 5, 700_000, 700_000] {
            let mut piece = vec![0; length as usize];
            random.fill(&mut piece);
            log.append(&piece);
            all.extend(piece);
            let end = all.len() as u64;
            for from in [0, end, random.u64(..=end), end.saturating_sub(PART)] {
                let (start, output) = read(folder.path(), from).unwrap();
                assert!(start == from || start > from && end - start >= PART);
                assert!(output == all[start as usize..] && output.len() as u64 <= 2 * PART);
            }
        }
    }
}
