//! Keeps a write from undoing a change that the agent has not seen.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use sha2::{Digest as _, Sha256};

use super::file::{self, MAX_FILE_BYTES};
use super::offload;
use super::page::quoted;
use super::root::Root;
use crate::sandbox::{Files, Metadata};
use crate::tool::ToolError;
use crate::types::seen::Sight;

/// Stores keep a run's start in whole milliseconds.
const ROUNDING: Duration = Duration::from_millis(1);

/// The versions of one file that the thread has seen. Outside a run there is no thread, and
/// nothing counts as changed.
pub(super) struct Versions {
    sight: Option<Arc<Sight>>,
    path: String,
    last: Option<String>,
}

impl Versions {
    pub(super) fn of(files: &Files, path: &str) -> Self {
        let path = Root::new(files.workspace(), path).path().to_owned();
        let sight = files.sight.clone();
        Self { last: sight.as_ref().and_then(|sight| sight.last(&path)), sight, path }
    }

    pub(super) fn was_seen(&self) -> bool {
        self.last.is_some()
    }

    /// Whether the file, which holds `bytes`, has a change that the thread has not seen.
    pub(super) fn is_unseen(&self, metadata: &Metadata, bytes: &[u8]) -> bool {
        self.last.as_ref().map_or_else(|| self.is_recent(metadata), |last| *last != digest(bytes))
    }

    fn is_recent(&self, metadata: &Metadata) -> bool {
        let since = self.sight.as_ref().and_then(|sight| sight.since);
        // `mv` and `cp -p` keep the time of modification.
        since.zip(metadata.touched.or(metadata.modified)).is_some_and(|(since, modified)| {
            modified.duration_since(since).is_ok_and(|later| later > ROUNDING)
        })
    }

    /// Notes that the model was shown the file, and tells whether it saw another version before.
    pub(super) fn read(self, bytes: &[u8]) -> bool {
        let Some(sight) = self.sight else { return false };
        let digest = digest(bytes);
        let has_changed = self.last.is_some_and(|last| last != digest);
        sight.read(self.path, digest);
        has_changed
    }

    /// Notes that the model knows what it wrote.
    pub(super) async fn wrote(self, bytes: Vec<u8>) -> Result<(), ToolError> {
        let Some(sight) = self.sight else { return Ok(()) };
        offload(move || sight.wrote(self.path, digest(&bytes))).await
    }

    /// Refuses to put `content` in the place of a change that the thread has not seen.
    pub(super) async fn allow_write(
        self,
        files: &Files,
        path: &str,
        metadata: &Metadata,
        content: &[u8],
    ) -> Result<Self, ToolError> {
        if !self.was_seen() && (metadata.size == 0 || !self.is_recent(metadata)) {
            return Ok(self);
        }
        let what = match self.last {
            Some(_) => "it has changed since you last read or wrote it; read it again",
            None => "it has changed during this conversation, and you have not read it; read it",
        };
        let refusal = ToolError::new(format_args!(
            "{} was not written: {what}, and keep that change in what you write",
            quoted(path)
        ));
        let failure = |error: io::Error| file::failure(files, "check", path, &error);
        let present = match file::read_known(files, path, metadata, MAX_FILE_BYTES).await {
            // A call that is run again after a crash finds its own write.
            Ok(present) if present == content => return Ok(self),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(self),
            present => present.map_err(failure)?,
        };
        let metadata = metadata.clone();
        offload(move || {
            if !self.is_unseen(&metadata, &present) {
                return Ok(self);
            }
            // This agent can only read with commands, which leave no record. It is told once.
            if self.sight.as_ref().is_some_and(|sight| !sight.can_read) {
                self.read(&present);
            }
            Err(refusal)
        })
        .await?
    }
}

fn digest(bytes: &[u8]) -> String {
    STANDARD_NO_PAD.encode(&Sha256::digest(bytes)[..16])
}
