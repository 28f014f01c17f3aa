//! The statements on what namespaces have spent.

use std::ops::RangeInclusive;

use rusqlite::{Connection, Result, Row, params};

use super::columns::Cached;
use crate::store::Commit;
use crate::types::{Day, Spending, Usage};

pub(super) fn add(db: &Connection, commit: &Commit, model: &str, usage: &Usage) -> Result<usize> {
    let sql = "INSERT INTO spending VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
               ON CONFLICT DO UPDATE SET input = input + ?4, output = output + ?5,
                   cache_write = cache_write + ?6, cache_read = cache_read + ?7, reasoning = reasoning + ?8,
                   nano_usd = nano_usd + ?9, priced = priced + ?10, uncounted = uncounted + ?11";
    let (day, n) = (Day::of(commit.at).0, usage.counts().map(u64::cast_signed));
    db.change(
        sql,
        params![commit.namespace(), day, model, n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7]],
    )
}

pub(super) fn read(
    db: &Connection,
    namespace: &str,
    days: &RangeInclusive<Day>,
) -> Result<Vec<Spending>> {
    let sql = "SELECT input, output, cache_write, cache_read, reasoning, nano_usd, priced, uncounted, day, model
               FROM spending WHERE namespace = ?1 AND day BETWEEN ?2 AND ?3";
    let spending = |row: &Row<'_>| {
        let mut counts = [0; 8];
        for (column, count) in counts.iter_mut().enumerate() {
            *count = row.get::<_, i64>(column)?.unsigned_abs();
        }
        Ok(Spending::new(Day(row.get(8)?), row.get(9)?, counts))
    };
    db.all(sql, params![namespace, days.start().0, days.end().0], spending)
}
