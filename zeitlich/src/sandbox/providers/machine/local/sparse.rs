//! Reading and copying files without their holes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use sha2::{Digest as _, Sha256};
use tokio_util::sync::CancellationToken;

use super::entry::Digest;
use super::walk::check_not_stopped;

const BLOCK: usize = 4096;
const BUFFER: u64 = 256 << 10;

/// Copies a file into an empty one, where each block of zeros becomes a hole.
pub(super) fn copy(from: &File, to: &File) -> io::Result<()> {
    let length = runs(from, |offset, bytes| write_at(to, offset, bytes))?;
    to.set_len(length)
}

/// The digest of a file, which does not depend on which of its zeros are holes. `copy` is written
/// from the same bytes, so the two agree even if the file is changing.
pub(super) fn digest(
    file: &File,
    copy: Option<&File>,
    stop: &CancellationToken,
) -> io::Result<Digest> {
    let mut hasher = Sha256::new_with_prefix("blocks");
    let length = runs(file, |offset, bytes| {
        check_not_stopped(stop)?;
        for (offset, block) in (offset..).step_by(BLOCK).zip(bytes.chunks(BLOCK)) {
            hasher.update(offset.to_le_bytes());
            hasher.update(block);
        }
        copy.map_or(Ok(()), |copy| write_at(copy, offset, bytes))
    })?;
    copy.map(|copy| copy.set_len(length)).transpose()?;
    Ok(Digest(hasher.chain_update(length.to_le_bytes()).finalize().into()))
}

fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// Visits the runs of blocks that are not all zeros, and gives the file's length. What is appended
/// meanwhile is left out, so a log that keeps growing has an end too.
fn runs(mut file: &File, mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<u64> {
    let length = file.metadata()?.len();
    let mut offset = 0;
    let mut buffer = Vec::with_capacity(length.min(BUFFER) as usize);
    let is_zeros = |block: &[u8]| block == &[0; BLOCK][..block.len()];
    while offset < length
        && let Some(data) = next_data(file, offset).filter(|data| *data < length)
    {
        offset = file.seek(SeekFrom::Start(data - data % BLOCK as u64))?;
        buffer.clear();
        let wanted = BUFFER.min(length - offset);
        let read = file.take(wanted).read_to_end(&mut buffer)?;
        let mut start = 0;
        for (at, block) in (0..).step_by(BLOCK).zip(buffer.chunks(BLOCK)) {
            if is_zeros(block) {
                if start < at {
                    visit(offset + start as u64, &buffer[start..at])?;
                }
                start = at + block.len();
            }
        }
        if start < read {
            visit(offset + start as u64, &buffer[start..])?;
        }
        offset += read as u64;
        if (read as u64) < wanted {
            return Ok(offset);
        }
    }
    Ok(length)
}

/// The first place from `offset` on that may not be in a hole.
#[cfg(any(target_os = "linux", target_os = "freebsd", target_vendor = "apple"))]
fn next_data(file: &File, offset: u64) -> Option<u64> {
    match rustix::fs::seek(file, rustix::fs::SeekFrom::Data(offset)) {
        Err(rustix::io::Errno::NXIO) => None,
        found => Some(found.unwrap_or(offset)),
    }
}

#[cfg(not(any(target_os = "linux", target_os = "freebsd", target_vendor = "apple")))]
fn next_data(_: &File, offset: u64) -> Option<u64> {
    Some(offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_change_neither_a_copy_nor_a_digest() {
        let mut random = fastrand::Rng::with_seed(1);
        let stop = CancellationToken::new();
        for _ in 0..20 {
            let [holed, full, copied] = [(); 3].map(|()| tempfile::tempfile().unwrap());
            let mut bytes = vec![0; random.usize(1..700_000)];
            holed.set_len(bytes.len() as u64).unwrap();
            for _ in 0..random.u8(..5) {
                let start = random.usize(..bytes.len());
                let end = bytes.len().min(start + random.usize(..20_000));
                bytes[start..end].fill(random.u8(..));
                write_at(&holed, start as u64, &bytes[start..end]).unwrap();
            }
            write_at(&full, 0, &bytes).unwrap();
            let of_holed = digest(&holed, Some(&copied), &stop).unwrap();
            assert_eq!(of_holed, digest(&full, None, &stop).unwrap());

            let mut read = Vec::new();
            (&copied).rewind().and_then(|()| (&copied).read_to_end(&mut read)).unwrap();
            assert!(read == bytes);
            full.set_len(bytes.len() as u64 + 1).unwrap();
            assert_ne!(of_holed, digest(&full, None, &stop).unwrap());
        }
    }
}
