//! Migrating a file of format 1.

use std::time::Duration;

use rusqlite::{Connection, params};
use tempfile::TempDir;

use super::{Sqlite, SqliteSettings};

const DAY: i64 = 86_400_000;
const STARTED: i64 = 20_000 * DAY;

fn connect(directory: &TempDir) -> Connection {
    Connection::open(directory.path().join("db")).unwrap()
}

fn format_1() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    connect(&directory).execute_batch(include_str!("format-1.sql")).unwrap();
    directory
}

/// The file, once the store has had it open.
async fn opened(directory: &TempDir) -> Connection {
    let settings = SqliteSettings {
        survive_power_cuts: false,
        lease: Duration::from_secs(30),
        read_only: false,
    };
    Sqlite::open(&directory.path().join("db"), settings).await.unwrap();
    connect(directory)
}

/// A line for each table, column and index.
fn layout(db: &Connection) -> Vec<String> {
    let sql = "
        SELECT concat_ws(' ', t.name, t.wr, t.strict, c.name, c.type, c.\"notnull\", c.dflt_value, c.pk)
            FROM pragma_table_list t, pragma_table_info(t.name) c WHERE t.schema = 'main'
        UNION SELECT concat_ws(' ', i.tbl_name, i.sql, c.seqno, c.name)
            FROM sqlite_schema i, pragma_index_info(i.name) c WHERE i.type = 'index'
        UNION SELECT 'format ' || user_version FROM pragma_user_version";
    let mut statement = db.prepare(sql).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_migrated_file_has_the_layout_of_a_new_one() {
    let (old, new) = (format_1(), tempfile::tempdir().unwrap());
    let before = layout(&connect(&old));
    let expected = layout(&opened(&new).await);
    assert_ne!(before, expected);
    assert_eq!(layout(&opened(&old).await), expected);
}

#[tokio::test]
async fn each_root_is_parked_as_it_was_and_loses_only_a_false_deadline() {
    let (soon, never) = (Some(STARTED + DAY), Some(STARTED + DAY + 30 * 365 * DAY));
    // The run, `waits` and `deadline` before, and `parked` and `wake_at` after.
    let roots = [
        ("waiting", 1, soon, 1, soon),
        ("waiting for ever", 1, never, 1, None),
        ("stalled", 0, soon, 2, soon),
        ("interrupted", 0, None, 0, None),
        ("interrupted as it woke", 1, None, 0, None),
    ];
    let directory = format_1();
    for (id, waits, deadline, ..) in roots {
        let sql = "INSERT INTO runs (namespace, id, root, thread, started_at, fence, waits, deadline, session)
                   VALUES ('', ?1, ?1, 1, ?2, 1, ?3, ?4, '{}')";
        connect(&directory).execute(sql, params![id, STARTED, waits, deadline]).unwrap();
    }

    let db = opened(&directory).await;
    for (id, _, _, parked, wake_at) in roots {
        let sql = "SELECT parked, wake_at FROM runs WHERE id = ?";
        let found = db.query_row(sql, [id], |row| <(i64, Option<i64>)>::try_from(row));
        assert_eq!(found.unwrap(), (parked, wake_at), "{id}");
    }
}
