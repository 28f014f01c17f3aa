//! The files of the package's cold tier.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Reason, json};

const MAX_BYTES: u64 = 256 << 20;
const GZIP_START: &[u8] = b"\x1f\x8b";

#[derive(Deserialize)]
pub(super) struct Archive {
    pub(super) messages: Vec<String>,
    pub(super) state: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Versioned {
    v: u64,
}

pub(super) fn read(source: impl Read) -> Result<Archive, Reason> {
    let bytes = unpack(source).map_err(|error| format!("its archive cannot be read ({error})"))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("its archive takes over {} MiB when unpacked", MAX_BYTES >> 20));
    }
    let text = str::from_utf8(&bytes)
        .map_err(|error| format!("its archive is not UTF-8 ({error}); save it as that"))?;
    let text = text.trim_start_matches('\u{feff}');
    let foreign = |reason| format!("this is not an archive of the TypeScript package ({reason})");
    match json::parse(text).map_err(foreign)? {
        Versioned { v: 1 } => json::parse(text).map_err(foreign),
        Versioned { v } => Err(format!("its archive has version {v}, and only 1 can be read")),
    }
}

/// Reads one byte past the limit, at most. Names say little, since downloads often unpack a file.
fn unpack(mut source: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    let mut bytes = Vec::new();
    source.by_ref().take(GZIP_START.len() as u64).read_to_end(&mut start)?;
    let whole = start.as_slice().chain(source);
    if start == GZIP_START {
        MultiGzDecoder::new(whole).take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    } else {
        whole.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
