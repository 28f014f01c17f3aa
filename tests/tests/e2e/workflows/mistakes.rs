//! What the macro cannot see stalls the run, and says why.

use futures_util::future::try_join_all;

use super::*;

async fn misbehave(flow: &Flow, how: &str) -> Result<(), FlowError> {
    match how {
        "twice" => flow.call("first", echo::with(1)).await.map(drop)?,
        "blank" => flow.sleep(" ", MOMENT).await?,
        "sleep" => tokio::time::sleep(DAY).await,
        "yield" => tokio::task::yield_now().await,
        "spin" => {
            std::future::poll_fn(|context| {
                context.waker().wake_by_ref();
                std::task::Poll::Pending
            })
            .await
        }
        "unlisted" => flow.call("pay", pay::with(1)).await.map(drop)?,
        "wide" => drop(try_join_all((0..2001).map(|it| flow.sleep(it.to_string(), DAY))).await?),
        _ => panic!("as planned"),
    }
    Ok(())
}

#[workflow]
async fn faulty(flow: &Flow, how: String) -> Result<(), FlowError> {
    flow.call("first", echo::with(1)).await?;
    misbehave(flow, &how).await
}

#[tokio::test]
async fn each_mistake_is_named_and_the_run_can_be_cancelled() {
    let desk = Desk::new();
    let runtime = desk.open::<faulty>().await;
    let cases = [
        ("twice", "two steps are named `first`"),
        ("blank", "cannot name a step"),
        ("sleep", "not a step of its flow"),
        ("yield", "not a step of its flow"),
        ("spin", "not a step of its flow"),
        ("unlisted", "list it in `#[workflow(tools = [...])]`"),
        ("wide", "2000 steps open at once"),
        ("panic", "panicked"),
    ];
    let try_one = async |(how, words): (&str, &str)| {
        let outcome = runtime.run::<faulty>(faulty::request(&how.to_owned())).await.unwrap();
        assert_has(&stall(&outcome, FailureKind::Program), words);
        assert_eq!(runtime.cancel(outcome.run_id).await.unwrap().exit, Exit::Cancelled);
    };
    futures_util::future::join_all(cases.map(try_one)).await;
}
