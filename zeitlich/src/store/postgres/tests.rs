//! What only the store in PostgreSQL does.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::try_join_all;

use super::{EngineKind, Postgres, PostgresStore};
use crate::store::suite::servers::server;
use crate::store::suite::{Subject, records};
use crate::store::{Commit, Ownership, Write};
use crate::types::StoreErrorKind;

fn new_schema(name: &str) -> Postgres {
    Postgres::new(server(name)).schema(format!("s{}", crate::util::random::random()))
}

async fn open(options: &Postgres, engine: EngineKind) -> crate::store::Result<PostgresStore> {
    PostgresStore::open(options, engine, None).await
}

fn store(it: &Subject) -> &PostgresStore {
    &it.postgres.as_ref().unwrap().1
}

async fn run_sql(store: &PostgresStore, sql: &str) {
    let done = store.pool.script(&store.pool.connection().await.ok().unwrap(), sql).await;
    done.map_err(|fault| store.pool.explain(fault)).unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn eight_start_at_once_on_an_empty_database() {
    for options in [new_schema("POSTGRES"), new_schema("PGBOUNCER")] {
        assert_eq!(
            try_join_all((0..8).map(|_| open(&options, EngineKind::Embedded))).await.unwrap().len(),
            8
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_newer_format_and_another_program_s_tables_are_refused_unchanged() {
    let options = new_schema("POSTGRES");
    let first = open(&options, EngineKind::Embedded).await.unwrap();
    run_sql(&first, "UPDATE zeitlich.store SET format = 2, engine = 'embedded'").await;
    assert_eq!(
        open(&options, EngineKind::Temporal).await.err().unwrap().kind(),
        StoreErrorKind::TooNew
    );
    let sql = "SELECT engine || format FROM zeitlich.store";
    assert_eq!(
        first.pool.one(sql, &[], |row| row.text::<String>()).await.unwrap().unwrap(),
        "embedded2"
    );

    run_sql(&first, "DROP TABLE zeitlich.store").await;
    let error = open(&options, EngineKind::Embedded).await.err().unwrap();
    assert!(error.to_string().contains("another program's tables"), "{error}");
    assert!(first.pool.change(sql, &[]).await.is_err());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_engine_changes_only_while_no_run_is_open() {
    let it = Subject::postgres("POSTGRES").await;
    let (run, options) = (it.start("r", "t").await, &it.postgres.as_ref().unwrap().0);
    let error = open(options, EngineKind::Temporal).await.err().unwrap();
    assert!(error.to_string().contains("other engine"), "{error}");
    run.end().await;
    let other = open(options, EngineKind::Temporal).await.unwrap();
    it.try_continue("s", "t").await.unwrap();
    let sql = "SELECT zeitlich.claim('temporal')";
    let claim = async || other.pool.one(sql, &[], |row| row.get::<bool>()).await.unwrap().unwrap();
    assert!(!claim().await);

    run_sql(&other, "UPDATE zeitlich.runs SET ended_at = 1").await;
    assert!(claim().await);
    run_sql(&other, "UPDATE zeitlich.runs SET ended_at = NULL").await;
    let fence = it.run("s").await.unwrap().fence();
    assert_eq!(store(&it).take_over(&fence, None).await.unwrap_err(), error);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_stricter_isolation_is_refused() {
    let option = "options=-c%20default_transaction_isolation%3Dserializable";
    let options = Postgres::new(format!("{}?{option}", server("POSTGRES")));
    let error = open(&options, EngineKind::Embedded).await.err().unwrap();
    assert!(error.to_string().contains("ALTER ROLE"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_deleted_run_does_not_count_as_lost() {
    let it = Subject::postgres("POSTGRES").await;
    it.start("deleted", "t").await.end().await;
    it.start("lost", "u").await;
    let (store, sql) = (store(&it), "SELECT id FROM zeitlich.lost_runs");
    let delete = "SELECT zeitlich.delete_trees(namespace, ARRAY[key]) FROM zeitlich.runs WHERE id = 'deleted'";
    run_sql(store, &format!("{delete}; DELETE FROM zeitlich.runs")).await;
    store.known.check(&store.pool).await.unwrap();
    assert_eq!(store.pool.all(sql, &[], |row| row.text::<String>()).await.unwrap(), ["lost"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn any_character_can_be_in_a_name_a_message_and_an_answer() {
    let odd = "\0\u{1}\u{2}'\\u0000\"$1 zeitlich.x\n\u{fffe}🦀";
    let it = Subject::postgres("POSTGRES").await.within(odd);
    let run = it.start(odd, odd).await.say(&[odd]).await;
    assert!(run.commit(vec![Write::End { text: odd.to_owned(), left: None }]).await);
    it.fork(odd, 1, "copy", true).await;
    assert_eq!(it.texts("copy").await, [odd]);
    assert_eq!(it.run(odd).await.unwrap().text, odd);
    assert_eq!(it.threads("", 1).await, [odd]);
    assert_eq!(it.store.namespaces().await.unwrap(), [odd]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_request_that_arrives_after_later_ones_changes_nothing() {
    let it = Subject::postgres("POSTGRES").await;
    let mut run = it.start("r", "t").await;
    let writes = run.append(&["a"]);
    let late = Arc::new(records::commit(&run.record, &run.record.fence(), writes));
    assert!(it.store.commit(&late).await.unwrap());
    run.say(&["b"]).await;

    store(&it).requests.store(-1, Ordering::Relaxed);
    assert!(!it.store.commit(&late).await.unwrap());
    assert_eq!(it.run("r").await.unwrap().session.position(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lost_commit_is_sent_again_if_it_was_not_synced_and_marks_the_run_if_it_was() {
    let forget =
        "DELETE FROM zeitlich.messages; UPDATE zeitlich.runs SET commits = 0, last_commit = NULL";
    for may_sync_later in [true, false] {
        let it = Subject::postgres("POSTGRES").await;
        let mut run = it.start("r", "t").await;
        let writes = run.append(&["a"]);
        let first =
            Commit { may_sync_later, ..records::commit(&run.record, &run.record.fence(), writes) };
        assert!(it.store.commit(&first.into()).await.unwrap());
        run_sql(store(&it), forget).await;
        run.enqueue("meanwhile").await;

        let writes = run.append(&["b"]);
        run.read_inbox().await;
        assert_eq!(run.commit(writes).await, may_sync_later);
        assert_eq!(it.texts("t").await, ["a", "b"][..if may_sync_later { 2 } else { 0 }]);
        assert_eq!(it.run("r").await.unwrap().is_queued, !may_sync_later);
    }
}
