//! Connections, and one request on one of them.
//!
//! A request is one unnamed statement, and leaves nothing on its connection. So it works behind a
//! pooler in transaction mode.

use std::pin::pin;
use std::time::Duration;

use deadpool_postgres::{Manager, Object, PoolError};
use futures_util::StreamExt;
use tokio::time::{Instant, timeout};
use tokio_postgres::Client;

use super::errors::{Fault, error};
use super::url::Target;
use super::values::{Parameter, Row, damaged};
use super::{Postgres, schema};
use crate::types::{StoreError, StoreErrorKind};

type Result<T, E = StoreError> = std::result::Result<T, E>;

/// How often a request is made at once again, before its caller hears of the fault.
const REPEATS: usize = 3;
/// How many times the usual time a request gets that may touch any number of rows.
const LONG: u32 = 40;
/// A request gets a second more for so many bytes.
const BYTES_A_SECOND: usize = 1 << 20;

pub(super) type Parameters<'a> = &'a [&'a dyn Parameter];

/// What a request may do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    /// It gives the same answer if it is made again.
    Repeatable,
    /// The same, and it may take minutes.
    Long,
    /// It is not made again once it may have arrived. It may take minutes.
    Once,
    /// It is not made again either, and is small.
    Disposable,
}

pub(super) struct Pool {
    connections: deadpool_postgres::Pool,
    pub(super) target: Target,
    pub(super) schema: String,
    timeout: Duration,
}

impl Pool {
    pub(super) fn new(options: &Postgres) -> Result<Self> {
        schema::check_name(&options.schema)?;
        let target = Target::of(&options.url)?;
        let manager = Manager::new(target.config.clone(), target.tls.0.clone());
        let connections =
            deadpool_postgres::Pool::builder(manager).max_size(options.connections).build();
        Ok(Self {
            connections: connections.map_err(damaged)?,
            target,
            schema: options.schema.clone(),
            timeout: options.timeout,
        })
    }

    pub(super) fn error(
        &self,
        kind: StoreErrorKind,
        problem: impl std::fmt::Display,
    ) -> StoreError {
        error(kind, &self.target.name, problem)
    }

    pub(super) fn explain(&self, fault: Fault) -> StoreError {
        fault.explain(&self.target.name)
    }

    pub(super) async fn all<T>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.request(Work::Repeatable, sql, parameters)
            .await?
            .into_iter()
            .map(|mut row| read(&mut row))
            .collect()
    }

    pub(super) async fn one<T>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, parameters, read).await?.pop())
    }

    /// For a statement that always gives one row.
    pub(super) async fn call(
        &self,
        work: Work,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Row> {
        self.request(work, sql, parameters)
            .await?
            .pop()
            .ok_or_else(|| damaged("an answer is empty"))
    }

    pub(super) async fn change(&self, sql: &str, parameters: Parameters<'_>) -> Result<()> {
        self.request(Work::Repeatable, sql, parameters).await.map(drop)
    }

    pub(super) async fn request(
        &self,
        work: Work,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>> {
        self.try_request(work, sql, parameters).await.map_err(|fault| self.explain(fault))
    }

    pub(super) async fn try_request(
        &self,
        work: Work,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, Fault> {
        let mut repeats = 0..REPEATS;
        loop {
            let connection = self.connection().await?;
            let fault = match self.send(&connection, work, sql, parameters).await {
                Ok(rows) => return Ok(rows),
                Err(fault) => fault,
            };
            let is_refusal = fault.is_conflict() || fault.code() == "25006";
            let is_repeatable = matches!(work, Work::Repeatable | Work::Long);
            let may_repeat = is_refusal || is_repeatable && fault.is_of_connection();
            if fault.is_of_connection() {
                self.discard(connection, &fault);
            }
            if !may_repeat || matches!(fault, Fault::Silence) || repeats.next().is_none() {
                return Err(fault);
            }
        }
    }

    /// The time allowed starts anew with each row.
    pub(super) async fn send(
        &self,
        client: &Client,
        work: Work,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, Fault> {
        let values = Vec::from_iter(parameters.iter().map(|it| it.value()));
        let bytes: usize = values.iter().map(|it| it.bytes).sum();
        let allowed = self.timeout * if matches!(work, Work::Long | Work::Once) { LONG } else { 1 }
            + Duration::from_secs((bytes / BYTES_A_SECOND) as u64);
        let typed = Vec::from_iter(values.into_iter().map(|it| (it.sql, it.kind)));
        let sql = schema::qualified(sql, &self.schema);
        let answer = timeout(allowed, client.query_typed_raw(&sql, typed)).await;
        let mut answer = pin!(answer.map_err(|_| Fault::Silence)?.map_err(Fault::Server)?);
        let mut rows = Vec::new();
        while let Some(row) = timeout(allowed, answer.next()).await.map_err(|_| Fault::Silence)? {
            rows.push(Row::new(row.map_err(Fault::Server)?));
        }
        Ok(rows)
    }

    /// Runs several statements as one transaction.
    pub(super) async fn script(&self, client: &Client, sql: &str) -> Result<(), Fault> {
        let done = timeout(
            self.timeout * LONG,
            client.batch_execute(&schema::qualified(sql, &self.schema)),
        )
        .await;
        done.map_err(|_| Fault::Silence)?.map_err(Fault::Server)
    }

    pub(super) async fn connection(&self) -> Result<Object, Fault> {
        let deadline = Instant::now() + self.timeout;
        loop {
            let fault = match tokio::time::timeout_at(deadline, self.connections.get()).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(PoolError::Backend(error))) => Fault::Server(error),
                Ok(Err(_)) | Err(_) => Fault::Silence,
            };
            // The server has no more connections, and one of those that are open will come free.
            let pause = Duration::from_millis(fastrand::u64(10..100));
            if fault.code() != "53300"
                || self.connections.status().size == 0
                || Instant::now() + pause * 2 > deadline
            {
                return Err(fault);
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// The idle connections go too, since they lead to the same server.
    fn discard(&self, connection: Object, fault: &Fault) {
        let connection = Object::take(connection);
        drop(self.connections.retain(|_, _| false));
        // The server would go on waiting for a lock, and so keep the connection.
        if matches!(fault, Fault::Silence) {
            let (request, tls, allowed) =
                (connection.cancel_token(), self.target.tls.0.clone(), self.timeout);
            tokio::spawn(async move {
                let _ = timeout(allowed, request.cancel_query(tls)).await;
                drop(connection);
            });
        }
    }
}
