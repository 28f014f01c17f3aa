//! The least that an agent loop can cost: a keep-alive client and the history in memory.
//!
//! `--sync` adds two commits a turn: the reply, then the tool's result. `--sync-once` leaves out
//! the second, and so stores less than any durable agent must. `--like-zeitlich` streams its replies,
//! makes both commits on a thread, and syncs only the first.

mod chat;
mod stream;
mod writer;

use std::sync::{Arc, Mutex};

use chat::Chat;
use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::{Manager, Pool};
use harness::{Job, Result};
use rusqlite::Connection;
use writer::Writer;

const INSERT: &str = "INSERT INTO log VALUES (?)";

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Bare,
    Sync,
    SyncOnce,
    LikeZeitlich,
}

enum Store {
    None,
    Sqlite(Mutex<Connection>),
    SqliteOnThread(Writer),
    Postgres { pool: Pool, insert: String },
}

impl Store {
    async fn open(job: &Job, mode: Mode) -> Result<Self> {
        if mode == Mode::Bare {
            return Ok(Self::None);
        }
        let Some(url) = &job.postgres else {
            let db = Connection::open(&job.database)?;
            db.execute_batch(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log(message TEXT)",
            )?;
            return Ok(match mode {
                Mode::LikeZeitlich => Self::SqliteOnThread(Writer::start(db, &job.database)?),
                _ => Self::Sqlite(Mutex::new(db)),
            });
        };
        let pool = Pool::builder(Manager::new(url.parse()?, NoTls)).max_size(10).build()?;
        let schema = job.schema();
        let create = format!("CREATE SCHEMA {schema} CREATE TABLE log (message text)");
        pool.get().await?.batch_execute(&create).await?;
        Ok(Self::Postgres { pool, insert: format!("INSERT INTO {schema}.log VALUES ($1)") })
    }

    async fn add(&self, message: String, needs_sync: bool) -> Result<String> {
        match self {
            Self::None => {}
            Self::Sqlite(db) => {
                let db = db.lock().unwrap();
                db.prepare_cached(INSERT)?.execute([&message])?;
            }
            Self::SqliteOnThread(writer) => return writer.add(message, needs_sync).await,
            Self::Postgres { pool, insert } => {
                let client = pool.get().await?;
                client.execute(&client.prepare_cached(insert).await?, &[&message]).await?;
            }
        }
        Ok(message)
    }
}

async fn run(chat: Chat, store: Arc<Store>, mode: Mode, prompt: String) -> Result<String> {
    let mut history = store.add(chat::prompt(&prompt), true).await?;
    loop {
        let reply = match mode {
            Mode::LikeZeitlich => Box::pin(stream::reply(&chat, &history)).await?,
            _ => chat.reply(&history).await?,
        };
        history.extend([",", &store.add(reply.to_string(), true).await?]);
        if let Some(answer) = chat::answer(&reply) {
            return Ok(answer);
        }
        let result = chat::call(&reply).to_string();
        let result = if mode == Mode::SyncOnce { result } else { store.add(result, false).await? };
        history.extend([",", &result]);
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_args()?;
    let mode = match std::env::args().nth(2).as_deref() {
        None => Mode::Bare,
        Some("--sync") => Mode::Sync,
        Some("--sync-once") => Mode::SyncOnce,
        Some("--like-zeitlich") => Mode::LikeZeitlich,
        Some(other) => return Err(format!("there is no mode `{other}`").into()),
    };
    let store = Arc::new(Store::open(&job, mode).await?);
    let chat = Chat::new(&job.url)?;
    job.measure(|prompt| run(chat.clone(), Arc::clone(&store), mode, prompt)).await
}
