//! The statements on journals.

use rusqlite::{Connection, Result, params};

use super::columns::{Cached, Json, json};
use crate::store::RunKey;
use crate::types::RunId;
use crate::types::journal::Entry;

pub(super) fn append(
    db: &Connection,
    namespace: &str,
    root: &RunId,
    entry: &Entry,
) -> Result<usize> {
    db.change(
        "INSERT INTO journal
         SELECT 1 + coalesce((SELECT max(key) FROM journal
                 WHERE key BETWEEN runs.key << 32 AND (runs.key << 32) + 0xffffffff), runs.key << 32), ?3
         FROM runs WHERE namespace = ?1 AND id = ?2",
        params![namespace, root.as_str(), json(entry)?],
    )
}

pub(super) fn read(db: &Connection, root: &RunKey, after: u32, limit: u32) -> Result<Vec<Entry>> {
    db.all(
        "SELECT entry FROM runs JOIN journal
             ON journal.key > (runs.key << 32) + ?3 AND journal.key <= (runs.key << 32) + 0xffffffff
         WHERE namespace = ?1 AND id = ?2 ORDER BY journal.key LIMIT ?4",
        params![root.namespace, root.id.as_str(), after, limit],
        |row| Ok(row.get::<_, Json<_>>(0)?.0),
    )
}
