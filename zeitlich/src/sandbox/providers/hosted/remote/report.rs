//! Reads what `once.sh` says of a job.

use crate::sandbox::CommandOutput;
use crate::util::text::join_ends;

pub(super) struct Report<'a> {
    /// What is new of standard output and of standard error.
    pub(super) pieces: [&'a [u8]; 2],
    /// None while the job runs.
    pub(super) output: Option<CommandOutput>,
}

impl<'a> Report<'a> {
    /// `reply` is a line with the status and the sizes, and then the bytes that those count. `seen`
    /// is how much of each stream earlier reports had. None means that the job is lost.
    pub(super) fn read(reply: &'a [u8], seen: [usize; 2]) -> Option<Self> {
        let (line, mut bytes) = reply.split_at(reply.iter().position(|byte| *byte == b'\n')? + 1);
        let mut words = str::from_utf8(line).ok()?.split_ascii_whitespace();
        let status = words.next()?;
        let sizes: Vec<u64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
        let mut take = |size: u64| bytes.split_off(..usize::try_from(size).ok()?);
        match (status, &sizes[..]) {
            ("running", &[out, err]) => {
                Some(Self { pieces: [take(out)?, take(err)?], output: None })
            }
            (_, &[out_rest, err_rest, out_head, out_tail, err_head, err_tail]) => {
                let out = take(out_head.checked_add(out_tail)?)?;
                let err = take(err_head.checked_add(err_tail)?)?;
                let stdout = text(out, out_head, out_rest.saturating_sub(out_tail))?;
                let stderr = text(err, err_head, err_rest.saturating_sub(err_tail))?;
                let output = match status {
                    "stopped" => CommandOutput::timed_out(stdout, stderr),
                    code => CommandOutput::exited(code.parse().ok()?, stdout, stderr),
                };
                Some(Self {
                    pieces: [out.get(seen[0]..)?, err.get(seen[1]..)?],
                    output: Some(output),
                })
            }
            _ => None,
        }
    }
}

/// A stream of which `left_out` bytes are missing after the first `head` of `ends`.
fn text(ends: &[u8], head: u64, left_out: u64) -> Option<String> {
    if left_out == 0 {
        return Some(String::from_utf8_lossy(ends).into_owned());
    }
    let (start, end) = ends.split_at_checked(usize::try_from(head).ok()?)?;
    Some(join_ends(&String::from_utf8_lossy(start), left_out, &String::from_utf8_lossy(end)))
}
