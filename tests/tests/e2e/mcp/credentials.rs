//! Credentials for each tenant or user.

use std::sync::{Arc, Mutex};

use serde_json::json;
use zeitlich::FailureKind;
use zeitlich::mcp::Credentials;

use super::fake::{Fake, SECRET};
use super::*;
use crate::stage::call;

#[tokio::test]
#[ignore = "needs Node.js"]
async fn each_user_has_a_process_of_their_own_with_their_own_variables() {
    let (stage, odd) =
        (Stage { world: zeitlich_tests::World::patient(), ..Stage::new() }, Odd::new());
    let server = odd.server().per_user(|run| run.metadata("user").map(str::to_owned));
    let server = server.credentials(async |caller| {
        let tenant = caller.namespace().chars().last().unwrap_or('-');
        Ok(Credentials::new().env("WHO", format!("{tenant}/{}", caller.user().unwrap_or("-"))))
    });
    let runtime = open(&stage, &server.connect().await.unwrap()).await;
    let callers = [("a", "ada"), ("b", "ada"), ("a", "bob"), ("a", "ada")];
    for (number, (tenant, user)) in callers.into_iter().enumerate() {
        let (runtime, id) =
            (runtime.namespace(&format!("{}{tenant}", stage.world.name)), number.to_string());
        let request = play(&id, [call("variable", json!({"name": "WHO"}))]);
        runtime.run::<User>(request.metadata("user", user)).await.unwrap();
        assert_eq!(result_texts(&runtime, id).await, [format!("{tenant}/{user}")]);
    }
    runtime.run::<User>(play("r", [plain("files_read")])).await.unwrap();
    assert_has(&result_texts(&runtime, "r").await[0], &["!", "this run has none"]);
    // The one that listed the tools serves nobody else.
    assert_eq!(odd.logged("start").len(), 4);
}

#[tokio::test]
async fn refused_credentials_stall_the_run_until_they_are_mended_and_are_never_stored() {
    let (stage, fake) = (Stage::new(), Fake::guarded());
    let token = Arc::new(Mutex::new(format!("{SECRET}old")));
    let current = Arc::clone(&token);
    let server = fake.server().credentials(move |_| {
        std::future::ready(Ok(Credentials::new().bearer(current.lock().unwrap())))
    });
    let runtime = open(&stage, &server.connect().await.unwrap()).await;
    let stalled = runtime.run::<User>(play("r", [plain("whoami")])).await.unwrap();
    let Exit::Stalled(why) = stalled.exit else { panic!("{:?}", stalled.exit) };
    assert_eq!(why.kind(), FailureKind::Credentials);
    assert_has(&why.to_string(), &["401", "`[redacted]` will not do"]);

    *token.lock().unwrap() = format!("{SECRET}new");
    fake.state().guards_calls = false;
    runtime.resume("r").await.unwrap().outcome().await.unwrap();
    // The server echoes the header, and only the new token is known to be a key.
    assert_eq!(result_texts(&runtime, "r").await, ["Bearer [redacted]"]);
    assert_not_stored(&stage, &[SECRET]);
}
