//! A service that refuses what a thread holds.

use serde_json::{Value, json};
use zeitlich::message::{Content, Document, Media, Message};
use zeitlich::testing::conformance::{Dialect, Received, Refusal, Trouble};
use zeitlich::tool::ToolOutput;

use super::*;
use crate::models::fake::{Fake, events, status};
use crate::models::wire;

/// How the data of each kind starts, in base64.
const PICTURE: &str = "UElDVFVS";
const DAMAGED: &str = "REFNQUdF";
const PDF: &str = "JVBERi0";

/// Fetches something.
#[tool]
async fn fetch(what: String) -> ToolOutput {
    match what.as_str() {
        "picture" => ToolOutput::image(Media::new("image/png", "PICTURE")),
        "damaged" => ToolOutput::image(Media::new("image/png", "DAMAGED")),
        "both" => ToolOutput::image(Media::new("image/png", "PICTURE"))
            .with_image(Media::new("image/png", "DAMAGED")),
        "pdf" => ToolOutput::document(Document::pdf("a.pdf", "%PDF-%%EOF")),
        "long" => ToolOutput::text("word ".repeat(3000)),
        other => ToolOutput::text(other),
    }
}

agent! { Fetcher { system: "You fetch.", tools: [fetch] } }

/// What a service refuses besides what its fake does.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    Pictures,
    ManyPictures,
    Damaged,
    Documents,
    Thinking,
    Length,
    /// A result that no repair knows about.
    Taboo,
    /// Text that a filter refuses in any request.
    Filtered,
    Caching,
    PromptAfterResults,
    LongIds,
    /// What only an operator can mend: every request, from the first that shows a breakage.
    AfterBreakage,
    Everything,
    /// A bad moment, which is over when the connection is tested.
    ForAWhile,
}

use Rule::*;

impl Rule {
    fn refuses(self, request: &Received) -> bool {
        let (body, json) = (&request.body, request.json());
        let messages = json["messages"].as_array().map_or(&[][..], Vec::as_slice);
        let pictures = body.matches(PICTURE).count() + body.matches(DAMAGED).count();
        match self {
            Pictures => pictures > 0,
            ManyPictures => pictures > 2,
            Damaged => body.contains(DAMAGED),
            Documents => body.contains(PDF),
            Thinking => body.contains("Sealed"),
            Length => body.len() > 12_000,
            Taboo => body.contains("taboo") && !is_for_a_summary(request),
            Filtered => body.contains("filtered"),
            Caching => body.contains("cache_control") || body.contains("cachePoint"),
            PromptAfterResults => {
                messages.windows(2).any(|it| it[0]["role"] == "tool" && it[1]["role"] == "user")
            }
            LongIds => messages
                .iter()
                .any(|it| it["tool_call_id"].as_str().is_some_and(|id| id.len() != 9)),
            AfterBreakage => body.contains("breakage"),
            Everything => true,
            ForAWhile => body.contains("a moment"),
        }
    }
}

fn is_for_a_summary(request: &Received) -> bool {
    request.body.contains("You summarise")
}

/// No refusal has a word that a client knows.
#[derive(Clone)]
struct Picky {
    api: Api,
    rules: Arc<Mutex<Vec<Rule>>>,
    /// Whether each rule has its own words.
    tells_apart: bool,
    /// The requests for a turn that it has taken.
    taken: Arc<Mutex<Vec<String>>>,
    /// What the model fetches, the last first. With nothing left, it answers.
    plan: Arc<Mutex<Vec<&'static str>>>,
}

impl Dialect for Picky {
    fn stream(&self, request: &Received, _: &Script) -> Result<Vec<u8>, String> {
        let mut rules = self.rules.lock().unwrap();
        if let Some(rule) = rules.iter_mut().find(|rule| rule.refuses(request)) {
            *rule = if *rule == AfterBreakage { Everything } else { *rule };
            return Err(if self.tells_apart {
                format!("N{}", "o".repeat(*rule as usize + 1))
            } else {
                "No".into()
            });
        }
        let aside = self.api.stream(request, &Script::new().say("OK"))?;
        if is_for_a_summary(request) || request.body.contains("only tests the connection") {
            rules.retain(|rule| *rule != ForAWhile);
            return Ok(aside);
        }
        self.taken.lock().unwrap().push(request.body.clone());
        let script = Script::new().signed("Sealed");
        self.api.stream(
            request,
            &match self.plan.lock().unwrap().pop() {
                Some(what) => script.call("", "fetch", &[&json!({ "what": what }).to_string()]),
                None => script.say("Done."),
            },
        )
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        self.api.refuse(trouble).header("request-id", "req_7")
    }

    fn content_type(&self) -> &'static str {
        self.api.content_type()
    }
}

struct Scene {
    picky: Picky,
    service: FakeService,
    runtime: Runtime,
    _world: World,
}

impl Scene {
    async fn new(api: Api, rules: &[Rule], tells_apart: bool) -> Self {
        let rules = Arc::new(Mutex::new(rules.to_vec()));
        let picky = Picky { api, rules, tells_apart, taken: Arc::default(), plan: Arc::default() };
        let service = FakeService::start(picky.clone(), |_| Script::new()).await.unwrap();
        let world = World::new();
        let builder = zeitlich_tests::builder().agent::<Fetcher>().model(api.client(service.url()));
        Self { runtime: world.open(builder).await, picky, service, _world: world }
    }

    async fn run(&self, request: RunRequest, plan: &[&'static str]) -> Outcome {
        *self.picky.plan.lock().unwrap() = plan.iter().rev().copied().collect();
        self.runtime.run::<Fetcher>(request.thread("t")).await.unwrap()
    }

    /// Gives the last request.
    async fn completes(&self, plan: &[&'static str]) -> String {
        let outcome = self.run(RunRequest::new("Go."), plan).await;
        assert_eq!(
            outcome.exit,
            Exit::Completed,
            "{:?} {:?}",
            self.picky.api,
            self.service.refusals()
        );
        self.picky.taken.lock().unwrap().pop().unwrap()
    }
}

#[tokio::test]
async fn only_what_is_refused_is_left_out_and_the_choice_stays_with_the_thread() {
    for &api in Api::ALL {
        let scene = Scene::new(api, &[Damaged], false).await;
        let sent = scene.completes(&["picture", "damaged", "pdf"]).await;
        assert_eq!(
            [PICTURE, DAMAGED, PDF].map(|it| sent.contains(it)),
            [true, false, true],
            "{api:?}"
        );
        assert_eq!(sent.matches("refused a request with this picture").count(), 1);

        let refusals = scene.service.refusals().len();
        scene.completes(&["picture"]).await;
        assert_eq!(scene.service.refusals().len(), refusals, "{api:?}");
        let Message::Tool(result) = &scene.runtime.thread("t").await.unwrap().messages[4] else {
            panic!()
        };
        assert_eq!(result.content, [Content::Image(Media::new("image/png", "DAMAGED"))]);
    }
}

#[tokio::test]
async fn at_a_limit_on_their_number_the_model_still_sees_its_newest_picture() {
    for &api in Api::ALL {
        let scene = Scene::new(api, &[ManyPictures], false).await;
        let attached = RunRequest::new("Go.").document(Document::pdf("a.pdf", "%PDF-%%EOF"));
        scene.run(attached, &[]).await;
        let sent = scene.completes(&["picture"; 5]).await;
        assert_eq!([PICTURE, PDF].map(|it| sent.matches(it).count()), [1, 1], "{api:?}");
        assert!(sent.rfind(PICTURE) > sent.rfind("left out, since"));
    }
}

#[tokio::test]
async fn the_block_that_anthropic_points_to_goes_alone() {
    use zeitlich_tests::Dialect::Anthropic;

    let (fake, world) = (Fake::start().await, World::new());
    let calls = wire::call(Anthropic, 0, "a", "fetch", &[r#"{"what": "both"}"#]);
    let details = json!({ "error_code": "media_processing_failed", "paths": ["messages.2.content.0.content.1"] });
    fake.answer(events(wire::whole(Anthropic, &[calls])));
    fake.answer(status(
        400,
        &[],
        json!({ "error": { "message": "?", "details": details } }).to_string(),
    ));
    fake.answer(events(wire::hello(Anthropic)));
    let builder =
        zeitlich_tests::builder().agent::<Fetcher>().model(Api::Anthropic.client(&fake.url));
    assert_eq!(world.open(builder).await.run::<Fetcher>("Go.").await.unwrap().text, "Hello");
    assert_eq!([PICTURE, DAMAGED].map(|it| fake.last().text.contains(it)), [true, false]);
}

#[tokio::test]
async fn what_no_repair_reaches_is_summarised() {
    for (rule, what) in [(Length, "long"), (Taboo, "taboo"), (Filtered, "filtered")] {
        let scene = Scene::new(Api::Chat, &[rule], false).await;
        let sent: Value = serde_json::from_str(&scene.completes(&[what]).await).unwrap();
        assert!(
            sent["messages"][1]["content"].as_str().unwrap().contains("ask for less at a time")
        );
    }
}

#[tokio::test]
async fn a_refusal_that_passes_costs_no_summary() {
    let scene = Scene::new(Api::Chat, &[ForAWhile], false).await;
    assert!(scene.completes(&["a moment"]).await.contains("a moment"));
    assert!(!scene.service.take_requests().iter().any(is_for_a_summary));
}

#[tokio::test]
async fn a_prompt_that_a_filter_refuses_fails_its_run_and_not_its_thread() {
    for earlier_runs in 0..2 {
        let scene = Scene::new(Api::Chat, &[Filtered], false).await;
        for _ in 0..earlier_runs {
            scene.completes(&["plain"]).await;
        }
        assert!(matches!(scene.run(RunRequest::new("filtered"), &[]).await.exit, Exit::Failed(_)));
        assert!(!scene.service.take_requests().iter().any(is_for_a_summary));
        assert!(scene.completes(&[]).await.contains("The rest is left out"));
    }
}

#[tokio::test]
async fn a_rate_limit_in_mid_repair_does_not_start_it_over() {
    use zeitlich_tests::Dialect::OpenAi;

    let (fake, world) = (Fake::start().await, World::new());
    fake.answer(status(400, &[], "No"));
    fake.answer(status(429, &[("retry-after-ms", "1")], "Later"));
    fake.answer(events(wire::hello(OpenAi)));
    let builder = zeitlich_tests::builder().agent::<Fetcher>().model(Api::Chat.client(&fake.url));
    let request = RunRequest::new("Go.").image(Media::new("image/png", "PICTURE"));
    assert_eq!(world.open(builder).await.run::<Fetcher>(request).await.unwrap().text, "Hello");
    assert!(fake.seen().iter().map(|it| it.text.contains(PICTURE)).eq([true, false, false]));
}

#[tokio::test]
async fn what_is_still_refused_stalls_with_its_cause_and_costs_no_summary() {
    for &api in Api::ALL {
        let scene = Scene::new(api, &[AfterBreakage], false).await;
        let stalled =
            scene.run(RunRequest::new("Go.").id("r"), &["picture", "pdf", "breakage"]).await;
        assert!(
            matches!(&stalled.exit, Exit::Stalled(why) if why.to_string().contains("No (request req_7)")),
            "{}",
            stalled.exit
        );
        let requests = scene.service.take_requests();
        assert!(
            requests.len() < 25 && !requests.iter().any(is_for_a_summary),
            "{}",
            requests.len()
        );

        scene.picky.rules.lock().unwrap().clear();
        assert_eq!(scene.runtime.resume("r").await.unwrap().outcome().await.unwrap().text, "Done.");
        let sent = scene.picky.taken.lock().unwrap().pop().unwrap();
        assert_eq!([PICTURE, PDF, "Sealed"].map(|it| sent.contains(it)), [true; 3], "{api:?}");
    }
}

#[tokio::test]
async fn any_thread_with_any_refusals_completes_or_stalls_and_goes_on() {
    let all = [
        Pictures,
        ManyPictures,
        Damaged,
        Documents,
        Thinking,
        Length,
        Taboo,
        Filtered,
        Caching,
        PromptAfterResults,
        LongIds,
    ];
    let things =
        ["picture", "damaged", "both", "pdf", "long", "taboo", "filtered", "breakage", "plain"];
    let seeds = std::env::var("ZEITLICH_REPAIR_SEEDS").map_or(20, |it| it.parse().unwrap());
    for seed in 0..seeds {
        let mut dice = fastrand::Rng::with_seed(seed);
        let scene = Scene::new(Api::ALL[seed as usize % Api::ALL.len()], &[], dice.bool()).await;
        for round in 0..3 {
            let mut rules = Vec::from_iter(all.into_iter().filter(|_| dice.u8(..3) == 0));
            rules.extend((round == 0).then_some(AfterBreakage));
            let plan = Vec::from_iter((0..dice.usize(..5)).map(|_| dice.choice(things).unwrap()));
            scene.picky.rules.lock().unwrap().clone_from(&rules);
            let before = scene.runtime.thread("t").await.map(|it| it.messages).unwrap_or_default();
            // A run that ends on a result leaves the next prompt right after it.
            let request = RunRequest::new("Go.").max_turns(dice.u32(2..8));
            let Outcome { mut exit, run_id, .. } = scene.run(request, &plan).await;
            if scene.picky.rules.lock().unwrap().pop_if(|rule| *rule == Everything).is_some() {
                assert!(matches!(exit, Exit::Stalled(_)), "seed {seed}: {exit}");
                exit = scene.runtime.resume(run_id).await.unwrap().outcome().await.unwrap().exit;
            }
            assert!(
                matches!(exit, Exit::Completed | Exit::MaxTurns),
                "seed {seed}: {rules:?} {plan:?}: {exit}"
            );
            assert!(scene.runtime.thread("t").await.unwrap().messages.starts_with(&before));
        }
    }
}
