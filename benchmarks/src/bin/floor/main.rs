//! The least that an agent loop can cost: a keep-alive client and the history in memory.
//!
//! `--sync` adds two commits a turn: the reply, then the tool's result. `--sync-once` leaves out
//! the second, and so stores less than any durable agent must.

mod chat;

use std::sync::{Arc, Mutex};

use chat::Chat;
use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::{Manager, Pool};
use harness::{Job, Result};
use rusqlite::Connection;

enum Store {
    None,
    Sqlite(Mutex<Connection>),
    Postgres { pool: Pool, insert: String },
}

impl Store {
    async fn open(job: &Job) -> Result<Self> {
        let Some(url) = &job.postgres else {
            let db = Connection::open(&job.database)?;
            db.execute_batch(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log(message TEXT)",
            )?;
            return Ok(Self::Sqlite(Mutex::new(db)));
        };
        let pool = Pool::builder(Manager::new(url.parse()?, NoTls)).max_size(10).build()?;
        let schema = job.schema();
        let create = format!("CREATE SCHEMA {schema} CREATE TABLE log (message text)");
        pool.get().await?.batch_execute(&create).await?;
        Ok(Self::Postgres { pool, insert: format!("INSERT INTO {schema}.log VALUES ($1)") })
    }

    async fn add(&self, message: String) -> Result<String> {
        match self {
            Self::None => {}
            Self::Sqlite(db) => {
                let db = db.lock().unwrap();
                db.prepare_cached("INSERT INTO log VALUES (?)")?.execute([&message])?;
            }
            Self::Postgres { pool, insert } => {
                let client = pool.get().await?;
                client.execute(&client.prepare_cached(insert).await?, &[&message]).await?;
            }
        }
        Ok(message)
    }
}

async fn run(
    chat: Chat,
    store: Arc<Store>,
    stores_results: bool,
    prompt: String,
) -> Result<String> {
    let mut history = store.add(chat::prompt(&prompt)).await?;
    loop {
        let reply = chat.reply(&history).await?;
        history.extend([",", &store.add(reply.to_string()).await?]);
        if let Some(answer) = chat::answer(&reply) {
            return Ok(answer);
        }
        let result = chat::call(&reply).to_string();
        history.extend([",", &if stores_results { store.add(result).await? } else { result }]);
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_args()?;
    let mode = std::env::args().nth(2);
    let stores_results = mode.as_deref() == Some("--sync");
    let store = Arc::new(if mode.is_some() { Store::open(&job).await? } else { Store::None });
    let chat = Chat::new(&job.url)?;
    job.measure(|prompt| run(chat.clone(), Arc::clone(&store), stores_results, prompt)).await
}
