//! A program that uses zeitlich's default features, and three other libraries that link SQLite.
#![cfg(test)]

use diesel::sql_types::Text;
use diesel::{Connection as _, RunQueryDsl};
use sea_orm::{ConnectionTrait, DbBackend, Statement};
use zeitlich::Usage;
use zeitlich::message::Part;
use zeitlich::model::{Model, ModelError, Reply, Request, StopReason};
use zeitlich::prelude::*;

struct Greeting;

impl Model for Greeting {
    fn name(&self) -> &str {
        "greeting"
    }

    async fn reply(&self, _: Request<'_>) -> Result<Reply, ModelError> {
        let parts = vec![Part::Text("Hello.".to_owned())];
        Ok(Reply::new(parts, StopReason::Finished, Usage::new(1, 1)))
    }
}

agent! { Greeter { system: "" } }

#[tokio::test]
async fn each_library_reads_the_file_that_a_run_wrote() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("runs.db");
    let runtime = Runtime::builder().agent::<Greeter>().model(Greeting).embedded(&path).await?;
    assert_eq!(runtime.run::<Greeter>(RunRequest::new("Hi.").id("r")).await?.text, "Hello.");
    let url = format!("sqlite://{}", path.display());

    let pool = sqlx::SqlitePool::connect(&url).await?;
    let id: String = sqlx::query_scalar("SELECT id FROM runs").fetch_one(&pool).await?;
    assert_eq!(id, "r");

    let query = diesel::select(diesel::dsl::sql::<Text>("(SELECT id FROM runs)"));
    assert_eq!(query.get_result::<String>(&mut diesel::SqliteConnection::establish(&url)?)?, "r");

    let query = Statement::from_string(DbBackend::Sqlite, "SELECT id FROM runs");
    let row =
        sea_orm::Database::connect(&url).await?.query_one_raw(query).await?.ok_or("no row")?;
    assert_eq!(row.try_get::<String>("", "id")?, "r");
    Ok(())
}
