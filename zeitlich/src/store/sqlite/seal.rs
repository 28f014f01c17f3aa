//! Triggers that stop every process from changing a database whose runs have moved elsewhere.

use rusqlite::{Connection, Result};

pub(super) const REFUSAL: &str = "moved";

fn triggers() -> impl Iterator<Item = (String, String)> {
    let of_table = |table| {
        ["INSERT", "UPDATE", "DELETE"]
            .map(|it| (format!("moved_{table}_{it}"), format!("{it} ON {table}")))
    };
    ["runs", "threads", "kept", "snapshots"].into_iter().flat_map(of_table)
}

#[cfg(feature = "postgres")]
pub(super) fn add(db: &Connection) -> Result<()> {
    triggers().try_for_each(|(name, change)| {
        db.execute_batch(&format!(
            "CREATE TRIGGER IF NOT EXISTS {name} BEFORE {change} BEGIN SELECT raise(ABORT, '{REFUSAL}'); END"
        ))
    })
}

pub(super) fn remove(db: &Connection) -> Result<()> {
    triggers().try_for_each(|(name, _)| db.execute_batch(&format!("DROP TRIGGER IF EXISTS {name}")))
}
