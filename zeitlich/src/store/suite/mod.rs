//! What every store must do, checked on each from one body.

/// Makes a test on each store of each `async fn(Subject)`.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::store::suite::Subject;

            #[tokio::test]
            async fn sqlite() {
                super::$test(Subject::sqlite().await).await;
            }

            on_every_server!($test);
        }
    )*};
}

macro_rules! on_every_server {
    ($test:ident) => {
        #[cfg(feature = "postgres")]
        #[tokio::test]
        #[ignore = "needs PostgreSQL"]
        async fn postgres() {
            super::$test(Subject::postgres("POSTGRES").await).await;
        }

        #[cfg(feature = "postgres")]
        #[tokio::test]
        #[ignore = "needs PgBouncer"]
        async fn pgbouncer() {
            super::$test(Subject::postgres("PGBOUNCER").await).await;
        }

        #[cfg(feature = "redis")]
        #[tokio::test]
        #[ignore = "needs Redis"]
        async fn redis() {
            super::$test(Subject::redis().await).await;
        }

        #[cfg(feature = "redis")]
        #[tokio::test]
        #[ignore = "needs a Redis cluster"]
        async fn cluster() {
            super::$test(Subject::cluster().await).await;
        }

        #[cfg(feature = "s3")]
        #[tokio::test]
        #[ignore = "needs Redis and S3"]
        async fn archived() {
            super::$test(Subject::archived().await).await;
        }
    };
}

#[cfg(any(feature = "postgres", feature = "redis"))]
mod agreement;
mod checkpoints;
mod commits;
mod inbox;
mod ownership;
mod races;
pub(super) mod records;
mod runs;
#[cfg(feature = "schedules")]
mod schedules;
#[cfg(any(feature = "postgres", feature = "redis"))]
pub(super) mod servers;
#[cfg(feature = "temporal")]
mod step_locks;
mod subject;
mod threads;
mod waking;

pub(super) use subject::{Run, Subject};
