//! The schema's name, and the SQL that creates it.

use std::borrow::Cow;

use crate::store::Result;
use crate::types::StoreError;
use crate::types::StoreErrorKind::Configuration;

/// The name that the statements are written with.
pub(super) const DEFAULT: &str = "zeitlich";
/// The first makes format 1, the next leads to format 2, and so on. Each stores its format. A
/// released one never changes.
pub(super) const MIGRATIONS: [&str; 1] = [concat!(
    include_str!("tables.sql"),
    "\n",
    include_str!("threads.sql"),
    "\n",
    include_str!("drivers.sql"),
    "\n",
    include_str!("runs.sql"),
    "\n",
    include_str!("polls.sql"),
)];

pub(super) fn check_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if is_plain && (1..64).contains(&name.len()) && !name.starts_with("pg_") {
        return Ok(());
    }
    let message = format!(
        "{name:?} cannot name the schema; use up to 63 of `a` to `z`, digits and `_`, without `pg_` in front"
    );
    Err(StoreError::new(Configuration, message))
}

pub(super) fn qualified<'a>(sql: &'a str, schema: &str) -> Cow<'a, str> {
    match schema {
        DEFAULT => sql.into(),
        other => sql.replace("zeitlich.", &format!("\"{other}\".")).into(),
    }
}

/// What an administrator runs for a role that may not create tables.
pub(super) fn script(schema: &str, role: &str) -> Result<String> {
    check_name(schema)?;
    let (tables, role) = (MIGRATIONS.concat(), role.replace('"', "\"\""));
    Ok(format!(
        "BEGIN;\nCREATE SCHEMA IF NOT EXISTS \"{schema}\";\n\n\
         DO $set_up$ BEGIN IF NOT EXISTS (\n    \
             SELECT FROM pg_attribute WHERE attrelid = to_regclass('\"{schema}\".store') AND attname = 'only_row'\n\
         ) THEN\n\n{}\nEND IF; END $set_up$;\n\n\
         GRANT USAGE ON SCHEMA \"{schema}\" TO \"{role}\";\n\
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA \"{schema}\" TO \"{role}\";\n\
         GRANT USAGE ON ALL SEQUENCES IN SCHEMA \"{schema}\" TO \"{role}\";\n\
         GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA \"{schema}\" TO \"{role}\";\nCOMMIT;\n",
        qualified(&tables, schema)
    ))
}
