//! Generated threads move among all the services, whose fakes judge every request.

use std::collections::BTreeSet;

use fastrand::Rng;
use zeitlich::message::{Document, Media};
use zeitlich::model::StopReason::{Finished, Refused, TokenLimit};
use zeitlich::testing::conformance::{Received, Trouble};
use zeitlich::{FailureKind, RetryPolicy};

use super::*;

/// Returns a picture and a document.
#[tool]
async fn look() -> ToolOutput {
    ToolOutput::image(Media::new("image/gif", "gif")).with_document(Document::text("a.txt", "A"))
}

/// Takes its turn back.
#[tool]
async fn undo(undone: &Resource<Arc<Mutex<Annals>>>) -> Result<(), ToolError> {
    undone.lock().unwrap().rewinds += 1;
    Err(ToolError::rewind("no"))
}

agent! {
    Roamer {
        system: "You roam.",
        tools: [add, now, purge, look, undo],
        model: |run| run.metadata("model").unwrap_or_default().to_owned(),
        compaction: Compaction::past_tokens(1700).keep(4),
        max_turns: 4,
    }
}

/// What the services have said, and what the test has come across.
#[derive(Default)]
struct Annals {
    random: Rng,
    /// Reply `n` says `Said{n}x`, and is signed `Seal{n}x`.
    replies: Vec<Written>,
    summaries: usize,
    rewinds: usize,
    moves: BTreeSet<String>,
    returned: usize,
    outdated: usize,
    faults: Vec<String>,
}

struct Written {
    author: Api,
    summary: Option<usize>,
    /// A refusal loses its calls, and may lose their signature with them.
    is_whole: bool,
}

fn numbers<'a>(body: &'a str, prefix: &'a str) -> impl Iterator<Item = usize> + 'a {
    body.split(prefix).skip(1).filter_map(|rest| rest.split_once('x')?.0.parse().ok())
}

impl Annals {
    fn answer(&mut self, api: Api, request: &Received) -> Script {
        let (body, summary) = (&request.body, numbers(&request.body, "Summary").next());
        let seals: BTreeSet<_> = numbers(body, "Seal").collect();
        if body.contains("You summarise") {
            self.faults
                .extend(seals.first().map(|n| format!("seal {n} is in a summary's request")));
            self.summaries += 1;
            return Script::new().signed("Unseen").say(format!("Summary{}x", self.summaries));
        }
        for n in numbers(body, "Said").chain(seals.iter().copied()).collect::<BTreeSet<_>>() {
            let Written { author, summary: then, is_whole } = self.replies[n];
            let is_outdated = author == api && api.binds_signatures() && then != summary;
            let is_due = author == api && !is_outdated;
            if seals.contains(&n) != is_due && (is_whole || !is_due) {
                self.faults.push(format!("seal {n} of {author:?} is wrong for {api:?} in {body}"));
            }
            self.moves.insert(format!("{author:?} to {api:?}"));
            self.returned += usize::from(is_due);
            self.outdated += usize::from(is_outdated);
        }
        self.generate(api, summary)
    }

    fn generate(&mut self, author: Api, summary: Option<usize>) -> Script {
        let (n, random) = (self.replies.len(), &mut self.random);
        let said = format!("Said{n}x");
        let mut script = Script::new().signed(format!("Seal{n}x"));
        let is_silent = random.usize(..3) == 0;
        if is_silent {
            let arguments = format!(r#"{{"filter":"{said}"}}"#);
            script = script.call("c1", "purge", &[&arguments]);
        } else {
            script = script.say(said).say([" ", "\n", " é"][random.usize(..3)]);
        }
        for _ in 0..random.usize(..4) {
            let (name, arguments) = [
                ("add", r#"{"a":1,"b":2}"#),
                ("add", r#"{"a":"#),
                ("now", ""),
                ("now", "{}"),
                ("look", "{}"),
                ("undo", "{}"),
                ("no such.tool", "{}"),
            ][random.usize(..7)];
            let id = ["", "c1", "a:b/é", &"long".repeat(20)][random.usize(..4)].to_owned();
            script = script.call(&id, name, &[arguments]);
        }
        let chance = random.usize(..20);
        self.replies.push(Written {
            author,
            summary,
            is_whole: chance != 0 || script.calls.is_empty(),
        });
        match chance {
            0 => script.ending(Some(Refused)),
            1 => script.ending(Some(TokenLimit)),
            2 => script.ending(None),
            3 => script.cut(40),
            4 => Trouble::Overload.into(),
            _ => script.ending(Some(Finished)),
        }
    }
}

#[tokio::test]
async fn a_thread_stays_valid_and_signatures_stay_with_their_authors() {
    let annals = Arc::new(Mutex::new(Annals { random: Rng::with_seed(5), ..Annals::default() }));
    let mut services = Vec::new();
    for &api in Api::ALL {
        let annals = Arc::clone(&annals);
        services.push(api.serve(move |request| annals.lock().unwrap().answer(api, request)).await);
    }
    let retry = RetryPolicy::new().attempts(30).waits(Duration::ZERO, Duration::ZERO);
    let mut builder =
        Runtime::builder().retry(retry).agent::<Roamer>().resource(Arc::clone(&annals));
    let client =
        |at: usize| Api::ALL[at % services.len()].client(services[at % services.len()].url());
    for at in 0..services.len() {
        builder =
            builder.named_model(&at.to_string(), Fallback::new(client(at)).or(client(at + 1)));
    }
    let world = World::new();
    let runtime = world.open(builder).await;

    let (mut random, mut threads) = (Rng::with_seed(6), vec!["t".to_owned()]);
    let mut model = 0;
    for round in 0..if zeitlich_tests::on_temporal() { 60 } else { 200 } {
        let thread = threads[threads.len() - 1 - random.usize(..threads.len().min(2))].clone();
        let length = runtime.thread(&*thread).await.map_or(0, |it| it.messages.len() as u32);
        let earlier = length.saturating_sub(random.u32(..12));
        if random.bool() {
            model = random.usize(..services.len());
        }
        let request = RunRequest::new("Go.").metadata("model", model.to_string());
        let request = if random.usize(..4) == 0 {
            request.image(Media::new("image/png", "png"))
        } else {
            request
        };
        let request = match random.usize(..6) {
            0 if length > 0 => {
                threads.push(format!("fork{round}"));
                request.fork_thread_at(&*thread, earlier).new_thread(format!("fork{round}"))
            }
            1 if length > 0 => {
                runtime.truncate_thread(&*thread, earlier).await.unwrap();
                request.thread(&*thread)
            }
            _ => request.thread(&*thread),
        };
        let exit = runtime.run::<Roamer>(request).await.unwrap().exit;
        assert_eq!(
            services.iter().flat_map(FakeService::refusals).next(),
            None,
            "in round {round}"
        );
        assert_eq!(annals.lock().unwrap().faults.first(), None, "in round {round}");
        let kind = exit.failure().map(|failure| failure.kind());
        assert!(
            matches!(kind, None | Some(FailureKind::Refused | FailureKind::TokenLimit)),
            "{exit:?}"
        );
    }

    let Annals { summaries, rewinds, moves, returned, outdated, .. } = &*annals.lock().unwrap();
    let met = [*summaries, *rewinds, *returned, *outdated, threads.len()];
    assert!(met.iter().all(|&count| count >= 3), "{met:?}");
    assert!(zeitlich_tests::on_temporal() || moves.len() == services.len().pow(2), "{moves:?}");
}
