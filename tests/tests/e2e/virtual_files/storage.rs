//! A table of documents, each of one tenant.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use zeitlich::RunContext;
use zeitlich::sandbox::{FileEntry, FileResolver};

#[derive(Clone, Default)]
pub struct Storage(Arc<Mutex<Table>>);

#[derive(Default)]
pub struct Table {
    rows: BTreeMap<String, Row>,
    made: usize,
    pub inline: Vec<FileEntry>,
    /// Each call of the resolver, such as `read a.md`.
    pub log: Vec<String>,
    /// The call that fails.
    pub failing: &'static str,
}

struct Row {
    tenant: String,
    path: String,
    bytes: Vec<u8>,
    version: u64,
}

impl Row {
    fn entry(&self, id: &str) -> FileEntry {
        FileEntry::new(id, &self.path, self.bytes.len() as u64)
            .modified(SystemTime::UNIX_EPOCH + Duration::from_secs(self.version))
            .metadata("version", self.version.to_string())
    }
}

impl Storage {
    pub fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap()
    }

    pub fn put(&self, tenant: &str, path: &str, bytes: impl AsRef<[u8]>) -> FileEntry {
        let mut table = self.table();
        table.made += 1;
        let (id, bytes) = (format!("{:06}", table.made), bytes.as_ref().to_vec());
        let row = Row { tenant: tenant.into(), path: path.into(), bytes, version: 1 };
        table.rows.entry(id.clone()).or_insert(row).entry(&id)
    }

    /// A tenant's files, each as `path=text`.
    pub fn of(&self, tenant: &str) -> Vec<String> {
        let table = self.table();
        let rows = table.rows.values().filter(|row| row.tenant == tenant);
        let mut all: Vec<_> =
            rows.map(|it| format!("{}={}", it.path, String::from_utf8_lossy(&it.bytes))).collect();
        all.sort();
        all
    }

    /// Logs a call and gives its tenant, which is empty outside a run.
    fn enter(&self, run: &RunContext, call: String) -> io::Result<String> {
        let mut table = self.table();
        if table.failing == call {
            return Err(io::Error::other("the database is down"));
        }
        table.log.push(call);
        Ok(run.context::<Option<String>>()?.unwrap_or_default())
    }

    fn check(&self, run: &RunContext, verb: &str, file: &FileEntry) -> io::Result<()> {
        let tenant = self.enter(run, format!("{verb} {}", file.path))?;
        let table = self.table();
        let row = &table.rows[&file.id];
        assert_eq!((&row.tenant, &row.entry(&file.id)), (&tenant, file));
        Ok(())
    }
}

impl FileResolver for Storage {
    async fn list(&self, run: &RunContext) -> io::Result<Vec<FileEntry>> {
        let (tenant, table) = (self.enter(run, "list".into())?, self.table());
        let rows = table.rows.iter().filter(|(_, row)| row.tenant == tenant);
        Ok(rows.map(|(id, row)| row.entry(id)).chain(table.inline.clone()).collect())
    }

    async fn read(&self, run: &RunContext, file: &FileEntry) -> io::Result<Vec<u8>> {
        self.check(run, "read", file)?;
        Ok(self.table().rows[&file.id].bytes.clone())
    }

    async fn write(&self, run: &RunContext, file: &FileEntry, new: &[u8]) -> io::Result<FileEntry> {
        self.check(run, "write", file)?;
        let mut table = self.table();
        let row = table.rows.get_mut(&file.id).unwrap();
        (row.bytes, row.version) = (new.to_vec(), row.version + 1);
        Ok(row.entry(&file.id))
    }

    async fn create(&self, run: &RunContext, path: &str, bytes: &[u8]) -> io::Result<FileEntry> {
        Ok(self.put(&self.enter(run, format!("create {path}"))?, path, bytes))
    }

    async fn remove(&self, run: &RunContext, file: &FileEntry) -> io::Result<()> {
        self.check(run, "delete", file)?;
        self.table().rows.remove(&file.id);
        Ok(())
    }
}
