//! What runs cost, and budgets in money.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;
use zeitlich::model::{Fallback, Model, ModelError, Price, Reply, Request, StopReason};
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, Clock, ScriptedModel};
use zeitlich::{Embedded, Error, TenantBudget, Usage};
use zeitlich_tests::{World, builder};

use zeitlich::message::Part;

use crate::stage::Gate;

const SONNET: &str = "anthropic:claude-sonnet-4-5";
const DAY: Duration = Duration::from_secs(86_400);

/// Does nothing.
#[tool]
async fn idle() -> &'static str {
    "ok"
}

/// Pays for tokens of its own.
#[tool]
async fn translate() -> ToolOutput {
    ToolOutput::text("ok").with_usage(Usage::new(5, 5).with_cost_usd(0.25))
}

subagent! {
    /// Helps.
    Helper { system: "", model: "small" }
}

agent! { Alone { system: "", tools: [idle, translate] } }
agent! { Team { system: "", tools: [translate], subagents: [Helper] } }

fn usage([input, output, read, written]: [u64; 4]) -> Usage {
    let mut usage = Usage::new(input, output);
    (usage.cache_read_tokens, usage.cache_write_tokens) = (read, written);
    usage
}

/// Each reply costs a dollar at [`DOLLAR`]. It calls a tool until the thread has the prompt's number of turns.
fn spender(name: &str) -> ScriptedModel {
    let model = ScriptedModel::from_fn(|request| {
        let goes_on =
            request.messages.len() / 2 + 1 < request.messages[0].text().parse().unwrap_or(1);
        let answer = if goes_on { Answer::call("idle", json!({})) } else { Answer::text("Done.") };
        answer.usage(Usage::new(1000, 0))
    });
    model.named(name)
}

const DOLLAR: Price = Price::usd_per_million(1000.0, 0.0);

/// 2027-01-30 at noon.
fn noon() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_801_310_400)
}

#[tokio::test]
async fn each_reply_is_priced_alone_and_with_all_four_kinds_of_token() {
    let long = Usage::new(150_000, 1000);
    let answers = [
        Answer::text("a").usage(usage([1000, 500, 8000, 1000])),
        Answer::call("idle", json!({})).usage(long),
        Answer::text("b").usage(long),
        Answer::text("The service has counted nothing.").usage(Usage::default()),
    ];
    let (world, answers) = (World::new(), std::sync::Mutex::new(answers.into_iter()));
    let model =
        ScriptedModel::from_fn(move |_| answers.lock().unwrap().next().unwrap()).named(SONNET);
    let runtime = world.open(builder().model(model).agent::<Alone>()).await;
    for expected in [Some(0.01665), Some(0.93), None] {
        assert_eq!(runtime.run::<Alone>("Go.").await.unwrap().usage.cost_usd(), expected);
    }
}

struct Refuser;

impl Model for Refuser {
    fn name(&self) -> &str {
        "own:prim"
    }

    async fn reply(&self, _: Request<'_>) -> Result<Reply, ModelError> {
        Ok(Reply::new(Vec::new(), StopReason::Refused, Usage::new(2000, 0)))
    }
}

#[tokio::test]
async fn spending_is_listed_by_tenant_and_model_and_outlasts_its_threads() {
    let world = World::new();
    let first =
        Answer::subagent("Helper", "1").and_call("translate", json!({})).usage(Usage::new(3000, 0));
    let large = ScriptedModel::new([first, Answer::text("Done.").usage(Usage::new(1000, 0))])
        .named("own:large");
    let builder = builder()
        .model(large)
        .named_model("small", Fallback::new(Refuser).or(spender("own:small")));
    let builder = ["own:large", "own:small", "own:prim"]
        .into_iter()
        .fold(builder, |it, name| it.price(name, DOLLAR));
    let runtime = world.open(builder.agent::<Team>()).await;
    let outcome = runtime.run::<Team>("Go.").await.unwrap();
    assert_eq!(outcome.usage.cost_usd(), Some(7.25));
    runtime.delete_thread(&outcome.thread_id).await.unwrap();

    let mut by_model = std::collections::BTreeMap::<_, Usage>::new();
    for day in runtime.spending(..).await.unwrap() {
        *by_model.entry(day.model).or_default() += day.usage;
    }
    let costs = Vec::from_iter(
        by_model.iter().map(|(model, usage)| (model.as_str(), usage.cost_usd().unwrap())),
    );
    assert_eq!(costs, [("own:large", 4.0), ("own:prim", 2.0), ("own:small", 1.0), ("tools", 0.25)]);
    assert!(runtime.namespaces().await.unwrap().contains(&world.name));
    assert!(runtime.spending(..SystemTime::now() - 2 * DAY).await.unwrap().is_empty());
    assert!(
        runtime.namespace(&format!("{}-other", world.name)).spending(..).await.unwrap().is_empty()
    );
}

#[tokio::test]
async fn a_run_ends_at_its_cost_and_a_model_without_a_price_is_refused() {
    let world = World::new();
    let unpriced =
        builder().model(Fallback::new(spender(SONNET)).or(spender("own:x"))).agent::<Alone>();
    let runtime = world.open(unpriced).await;
    let refusal = runtime.run::<Alone>(RunRequest::new("9").max_cost_usd(2.5)).await;
    assert!(
        matches!(&refusal, Err(Error::Request(why)) if why.message().contains("`own:x` is unknown")),
        "{refusal:?}"
    );
    runtime.shut_down().await;

    let runtime =
        world.open(builder().model(spender("own:x")).price("own:x", DOLLAR).agent::<Alone>()).await;
    let lower = RunRequest::new("9").budget(Budget::new().cost_usd(2.0));
    for (request, turns) in
        [(RunRequest::new("9").max_cost_usd(2.5), 3), (lower.max_cost_usd(5.0), 2)]
    {
        let outcome = runtime.run::<Alone>(request).await.unwrap();
        assert_eq!((outcome.exit, outcome.turns), (Exit::Budget, turns));
    }
    let negative = builder().price("own:x", Price::usd_per_million(-1.0, f64::NAN));
    assert!(matches!(negative.embedded(Embedded::in_memory()).await, Err(Error::Setup(_))));
}

#[tokio::test]
async fn a_tenant_has_its_budget_for_each_day_and_month() {
    let (world, clock) = (World::new(), Clock::starting_at(noon()));
    let name = world.name.clone();
    let builder =
        builder().model(spender("own:x")).price("own:x", DOLLAR).clock(&clock).agent::<Alone>();
    let budget = TenantBudget::new().usd_per_day(3.0).usd_per_month(4.0);
    let runtime = world
        .open(
            builder.tenant_budget(move |it| if it == name { budget } else { TenantBudget::new() }),
        )
        .await;
    for (wait, turns) in [(0, 3), (0, 0), (1, 1), (1, 3)] {
        clock.advance(wait * DAY);
        let outcome = runtime.run::<Alone>("9").await.unwrap();
        assert_eq!((outcome.exit, outcome.turns), (Exit::Budget, turns));
    }
    let days = runtime.spending(noon() + DAY..).await.unwrap();
    assert_eq!(Vec::from_iter(days.iter().flat_map(|it| it.usage.cost_usd())), [1.0, 3.0]);
}

/// Never answers, once the gate has counted it.
struct Silent(Gate);

impl Model for Silent {
    fn name(&self) -> &str {
        "own:silent"
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        if request.messages.len() == 3 && request.tools.is_empty() {
            self.0.open();
            std::future::pending::<()>().await;
        }
        Ok(match request.tools {
            [] => Reply::new(
                vec![Part::Text("Half a summary".into())],
                StopReason::TokenLimit,
                Usage::new(1000, 0),
            ),
            _ => Reply::new(
                vec![Part::Text("word ".repeat(500))],
                StopReason::Finished,
                Usage::new(1000, 0),
            ),
        })
    }
}

agent! { Brief { system: "", tools: [idle], compaction: Compaction::past_tokens(10).keep(1) } }

#[tokio::test]
async fn what_a_cancelled_step_has_paid_is_counted() {
    let (world, gate) = (World::new(), Gate::default());
    let runtime = world
        .open(builder().model(Silent(gate.clone())).price("own:silent", DOLLAR).agent::<Brief>())
        .await;
    runtime.run::<Brief>(RunRequest::new("Go.").thread("t")).await.unwrap();
    runtime.start::<Brief>(RunRequest::new("More.").thread("t").id("r")).await.unwrap();
    zeitlich_tests::until(async || gate.is_open()).await;
    assert_eq!(runtime.cancel("r").await.unwrap().usage.cost_usd(), Some(1.0));
    let spent: Usage = runtime.spending(..).await.unwrap().iter().map(|it| it.usage).sum();
    assert_eq!(spent.cost_usd(), Some(2.0));
}

#[tokio::test]
#[ignore = "needs Python with genai-prices"]
async fn list_prices_agree_with_the_python_package() {
    let models = [
        ("anthropic", "anthropic", "claude-sonnet-4-5"),
        ("anthropic", "anthropic", "claude-haiku-4-5-20251001"),
        ("openai", "openai", "gpt-5"),
        ("openai-responses", "openai", "gpt-4o-mini"),
        ("azure", "azure", "gpt-4.1"),
        ("gemini", "google", "gemini-2.5-pro"),
        ("vertex", "google", "claude-sonnet-4-5"),
        ("bedrock", "aws", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        ("openai", "openai", "qwen3"),
    ];
    let (mut random, mut cases, clock) =
        (fastrand::Rng::with_seed(1), Vec::new(), Clock::starting_at(noon() - 76 * DAY));
    for (service, provider, name) in models {
        for _ in 0..6 {
            let counts = [0; 4].map(|_| random.u64(1..130_000));
            let model = ScriptedModel::new([Answer::text("a").usage(usage(counts))])
                .named(&format!("{service}:{name}"));
            let runtime = builder()
                .model(model)
                .clock(&clock)
                .agent::<Alone>()
                .embedded(Embedded::in_memory())
                .await
                .unwrap();
            cases.push(json!([
                provider,
                name,
                counts,
                runtime.run::<Alone>("Go.").await.unwrap().usage.cost_usd()
            ]));
        }
    }
    let mut judge = Command::new(std::env::var("ZEITLICH_TEST_PYTHON").unwrap());
    let mut judge = judge
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/check_prices.py"))
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    judge.stdin.take().unwrap().write_all(json!(cases).to_string().as_bytes()).unwrap();
    assert!(judge.wait().unwrap().success());
}
