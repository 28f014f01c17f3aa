//! Which version of each file a thread has seen, so that a write does not undo another's change.
//!
//! It is stored in the results of calls. So it commits with them, readers need no order, and it
//! follows a thread that is forked or cut.

#![cfg_attr(not(feature = "tools"), expect(dead_code, reason = "only the file tools ask"))]

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::util::sync::lock;

/// What one call saw. It is a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Seen {
    /// The digests of files, by path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) read: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) written: BTreeMap<String, String>,
    /// [`Sight::since`], in the first result that has use for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) since: Option<SystemTime>,
}

impl Seen {
    pub(crate) fn is_empty(&self) -> bool {
        self.read.is_empty() && self.written.is_empty() && self.since.is_none()
    }

    pub(crate) fn digest(&self, path: &str) -> Option<&String> {
        self.written.get(path).or_else(|| self.read.get(path))
    }
}

/// Users cannot see it, so it makes no two results differ.
impl PartialEq for Seen {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

type Lookup = dyn Fn(&str) -> Option<String> + Send + Sync;

/// What a thread has seen, for one call to ask and add to.
pub(crate) struct Sight {
    /// The digest of a file as the thread last saw it before this call.
    pub(crate) earlier: Box<Lookup>,
    /// When the thread began to work on files that are somebody's own. One that has not changed
    /// since then is as the agent saw it, by whatever means.
    pub(crate) since: Option<SystemTime>,
    /// Whether the agent has the tool that reads files.
    pub(crate) can_read: bool,
    pub(crate) own: Mutex<Seen>,
}

impl Sight {
    pub(crate) fn last(&self, path: &str) -> Option<String> {
        let own = lock(&self.own).digest(path).cloned();
        own.or_else(|| (self.earlier)(path))
    }

    pub(crate) fn read(&self, path: String, digest: String) {
        let mut own = lock(&self.own);
        own.written.remove(&path);
        own.read.insert(path, digest);
    }

    pub(crate) fn wrote(&self, path: String, digest: String) {
        lock(&self.own).written.insert(path, digest);
    }
}
