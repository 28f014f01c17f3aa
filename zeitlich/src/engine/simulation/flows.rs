//! A workflow whose steps the dice choose, and that checks what it sees when it runs again.

use std::cell::RefCell;
use std::ops::Range;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::model::Call;
use super::tools::Kind;
use super::world::{Shared, World};
use crate::agent::code::Code;
use crate::agent::subagent_tool;
use crate::tool;
use crate::workflow::{Flow, FlowError};

pub(super) const SIGNAL: &str = "go";

thread_local! {
    /// For the workflow's function, which can capture nothing.
    pub(super) static PLAYING: RefCell<Shared> = RefCell::default();
}

/// Steps that a workflow takes side by side. Each has the number of a [`Call`].
#[derive(Clone, Debug)]
pub(super) struct Round {
    numbers: Range<usize>,
    steps: Vec<Step>,
    /// Without one they race, and the next number names the race.
    window: Option<usize>,
    handles_unknown: bool,
    /// What the code first got of them.
    seen: Option<String>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Tool(Kind),
    /// With its name and its prompt.
    Child(&'static str, &'static str),
    Sleep(Duration),
    Signal(Option<Duration>),
    Random,
}

pub(super) fn code() -> Code {
    Code::new::<bool, bool>(|flow, _| play(flow).boxed()).signal::<u64>(SIGNAL)
}

async fn play(flow: &Flow) -> Result<bool, FlowError> {
    let shared = PLAYING.with_borrow(Shared::clone);
    let run = shared.world().stored.find_run(flow.run().run_id()).unwrap();
    for number in 0.. {
        let Some(round) = shared.world().round(run, number) else { break };
        let steps = round.numbers.clone().zip(round.steps).map(|(number, step)| async move {
            match take(flow, format!("c{number}"), step).await {
                Err(error) if error.is_unknown() && !round.handles_unknown => Err(error),
                outcome => Ok(outcome),
            }
        });
        let seen = match round.window {
            Some(window) => format!("{:?}", flow.all(window, steps).await?),
            None => format!("{:?}", flow.race(format!("c{}", round.numbers.end), steps).await?),
        };
        shared.world().see(run, number, seen);
    }
    Ok(true)
}

fn take(flow: &Flow, name: String, step: Step) -> BoxFuture<'_, Result<Value, FlowError>> {
    Box::pin(async move {
        Ok(match step {
            Step::Tool(kind) => flow.call(name, tool::Call::__new(kind.name(), ())).await?,
            Step::Child(child, prompt) => {
                let task = ("subagent", child, ("prompt", prompt, ()));
                flow.call(name, tool::Call::__new(subagent_tool::NAME, task)).await?
            }
            Step::Sleep(wait) => flow.sleep(name, wait).await?.into(),
            Step::Signal(None) => flow.signal::<u64>(SIGNAL).named(name).await?.into(),
            Step::Signal(Some(wait)) => {
                flow.signal::<u64>(SIGNAL).named(name).within(wait).await?.into()
            }
            Step::Random => flow.random(name).await?.into(),
        })
    })
}

impl World {
    /// The first process that comes to a round chooses it.
    fn round(&mut self, run: usize, number: usize) -> Option<Round> {
        if let Some(known) = self.rounds.get(&(run, number)) {
            return known.clone();
        }
        let count = self.dice.u32(1..=4).min(self.calls_left);
        let round = (count > 0 && !self.one_in(8)).then(|| {
            self.calls_left -= count;
            let first = self.calls.len();
            let steps = Vec::from_iter((0..count).map(|_| self.choose_step(run)));
            let numbers = first..self.calls.len();
            self.add_call(run, None);
            let window = (!self.one_in(3)).then(|| self.dice.usize(1..=4));
            Round { numbers, steps, window, handles_unknown: self.dice.bool(), seen: None }
        });
        self.rounds.insert((run, number), round.clone());
        round
    }

    fn choose_step(&mut self, run: usize) -> Step {
        let shape = self.shape.clone();
        let node = shape.node(&self.stored.runs[run].record.input.context.agent);
        let step = match (self.dice.u8(..10), self.dice.choice(&node.children)) {
            (0..3, Some(&child)) => {
                Step::Child(shape.nodes[child].outline.name, shape.nodes[child].prompt())
            }
            (3, _) => Step::Sleep(self.millis(200..3000)),
            (4, _) => Step::Signal(None),
            (5, _) => Step::Signal(Some(self.millis(200..2000))),
            (6, _) => Step::Random,
            _ => Step::Tool(*self.dice.choice(Kind::of(node)).unwrap()),
        };
        self.add_call(run, if let Step::Tool(kind) = step { Some(kind) } else { None });
        step
    }

    /// The code decides when it begins, so it waits for no earlier one.
    fn add_call(&mut self, run: usize, kind: Option<Kind>) {
        let first = self.calls.len();
        self.calls.push(Call { run, made_at: self.now, first, kind, ..Call::default() });
    }

    fn see(&mut self, run: usize, number: usize, seen: String) {
        let round = self.rounds.get_mut(&(run, number)).unwrap().as_mut().unwrap();
        let (is_again, is_race) = (round.seen.is_some(), round.window.is_none());
        let is_same = *round.seen.get_or_insert_with(|| seen.clone()) == seen;
        self.check(is_same, "code that runs again sees what it saw");
        if is_again {
            self.meet(if is_race { "replayed-race" } else { "replayed-steps" });
        }
    }
}
