//! Steps side by side.
//!
//! These take their iterators at once and return boxes. A closure that lived across an await would
//! keep the compiler from seeing that the workflow is `Send`.

use std::future::poll_fn;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, TryFutureExt};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Flow;
use crate::agent::ledger::own;
use crate::types::{FailureKind, FlowError};

/// A wider window is narrowed to this, which leaves room for the steps beside it.
const MAX_WINDOW: usize = 1000;

/// Which of two steps has won a [race](Flow::either), with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Either<A, B> {
    /// The first one.
    First(A),
    /// The second one.
    Second(B),
}

impl Flow {
    /// Takes steps, or `async` blocks of steps, `window` at a time. The next begins as soon as any
    /// has ended. The values are in the order of `steps`.
    ///
    /// # Errors
    ///
    /// After an error no more begin, and those that have begun run to their end. The error is then
    /// the first unknown outcome, or else the first in the order of `steps`.
    pub fn all<'a, T: Send + 'a, F>(
        &self,
        window: usize,
        steps: impl IntoIterator<Item = F>,
    ) -> BoxFuture<'a, Result<Vec<T>, FlowError>>
    where
        F: Future<Output = Result<T, FlowError>> + Send + 'a,
    {
        let mut waiting = Vec::from_iter(steps).into_iter().enumerate();
        Box::pin(async move {
            let (mut values, mut errors) = (Vec::new(), Vec::new());
            let first = waiting.by_ref().take(window.clamp(1, MAX_WINDOW));
            let mut begun = FuturesUnordered::from_iter(first.map(numbered));
            while let Some((at, outcome)) = begun.next().await {
                match outcome {
                    Ok(value) => values.push((at, value)),
                    Err(error) => errors.push((at, error)),
                }
                if errors.is_empty() {
                    begun.extend(waiting.next().map(numbered));
                }
            }
            values.sort_unstable_by_key(|(at, _)| *at);
            match errors.into_iter().min_by_key(|(at, error)| (!error.is_unknown(), *at)) {
                Some((_, error)) => Err(error),
                None => Ok(values.into_iter().map(|(_, value)| value).collect()),
            }
        })
    }

    /// Takes steps, or `async` blocks of steps, all at once. Gives the index and the value of the
    /// first to end, which is stored under `name`. The others are cancelled, with their sandboxes.
    ///
    /// # Errors
    ///
    /// If the first to end has failed, or there is no step.
    pub fn race<'a, T: Send + 'a, F>(
        &'a self,
        name: impl AsRef<str>,
        steps: impl IntoIterator<Item = F>,
    ) -> BoxFuture<'a, Result<(usize, T), FlowError>>
    where
        F: Future<Output = Result<T, FlowError>> + Send + 'a,
    {
        let name = name.as_ref().to_owned();
        let winner = self.winner(&name);
        let has_lost = move |at: usize| winner.is_some_and(|winner| winner != at as u64);
        let runners = steps.into_iter().enumerate().map(|(at, step)| {
            let mut step = Box::pin(step);
            let runner = poll_fn(move |context| match has_lost(at) {
                true => self.ledger.as_loser(|| step.poll_unpin(context)),
                false => step.poll_unpin(context),
            });
            numbered((at, runner))
        });
        let mut begun = FuturesUnordered::from_iter(runners);
        Box::pin(async move {
            if begun.is_empty() {
                return Err(FlowError::new(format_args!("the race `{name}` has no steps")));
            }
            while let Some((at, outcome)) = begun.next().await {
                if !has_lost(at) {
                    drop(begun);
                    self.own::<IgnoredAny>(&name, own::RACE, json!({"winner": at})).await?;
                    return outcome.map(|value| (at, value));
                }
            }
            let why = format!(
                "the race `{name}` no longer has the step that won it; go back to the earlier build"
            );
            self.ledger.refuse(FailureKind::Misfit, why);
            std::future::pending().await
        })
    }

    /// A [`race`](Self::race) of two steps with different types.
    pub fn either<'a, A: Send + 'a, B: Send + 'a>(
        &'a self,
        name: impl AsRef<str>,
        first: impl Future<Output = Result<A, FlowError>> + Send + 'a,
        second: impl Future<Output = Result<B, FlowError>> + Send + 'a,
    ) -> BoxFuture<'a, Result<Either<A, B>, FlowError>> {
        let steps = [first.map_ok(Either::First).boxed(), second.map_ok(Either::Second).boxed()];
        self.race(name, steps).map_ok(|(_, value)| value).boxed()
    }

    fn winner(&self, race: &str) -> Option<u64> {
        let stored = self.ledger.stored(race).filter(|call| call.name == own::RACE)?;
        serde_json::from_str::<Value>(stored.arguments()).ok()?["winner"].as_u64()
    }
}

async fn numbered<F: Future>((at, step): (usize, F)) -> (usize, F::Output) {
    (at, step.await)
}
